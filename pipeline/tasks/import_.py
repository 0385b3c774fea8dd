"""`import`: other tools' results, or a bundle, as a run."""

from pipeline.model.flags import many, one
from pipeline.tasks.common.flags import OutputFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ImportFlags(OutputFlags):
    path: tuple[str, ...] = many("A file, folder or quoted pattern of results, or a bundle.")
    label: tuple[str, ...] = many("The variant's name: one for each --path, or one for all.")
    baseline: str | None = one("The variant to compare the others with (default: the first).")


@task(ImportFlags)
def import_(asked: ImportFlags, terminal: Terminal) -> int:
    """Store results of sysbench, sql-bench or super-smack, or a CSV of timings, as a run."""
    from pipeline.tasks.common.output import Output
    from pipeline.workflows.importer import imported_runs

    output = Output(asked, terminal)
    if restored := imported_runs.restore(asked.path, bool(asked.label or asked.baseline), terminal):
        return output.stored(restored)
    run = imported_runs.import_results(
        asked.path, asked.label, asked.baseline, terminal, asked.allow_different_work
    )
    return output.stored([run]) or int(run.status != "complete")
