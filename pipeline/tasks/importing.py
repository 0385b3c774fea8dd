"""The tasks that take in users' own files. They import late, to keep `--list` quick."""

from dataclasses import dataclass

from pipeline.tasks import flags
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal


@dataclass(frozen=True)
class Import(flags.Report):
    path: tuple[str, ...] = flags.many("A file, folder or quoted pattern of results, or a bundle.")
    label: tuple[str, ...] = flags.many("The variant's name: one for each --path, or one for all.")
    baseline: str | None = flags.one("The variant to compare the others with (default: the first).")


@dataclass(frozen=True)
class Convert(flags.Json):
    path: tuple[str, ...] = flags.many("A file, folder or quoted pattern of old configuration.")
    label: tuple[str, ...] = flags.many("The name of the new files, for each --path.")


@task(Convert)
def convert(asked: Convert, terminal: Terminal) -> None:
    """Turn the old sql-bench runner's Perl files into a profile and an experiment."""
    from pipeline.workflows.importer import converter

    done = converter.convert(asked.path, asked.label)
    document = {
        "profiles": done.written("build_profiles"),
        "experiments": done.written("experiments"),
        "templates": done.written("server_templates"),
        "not_carried_over": done.not_carried_over,
        "notes": done.notes,
    }
    terminal.answer(asked.json, document, converter.describe(done))


def _import(asked: Import, terminal: Terminal) -> int:
    """Store results of sysbench, sql-bench or super-smack, or a CSV of timings, as a run."""
    from pipeline.tasks.output import Output
    from pipeline.workflows.importer import imported_runs

    output = Output(asked, terminal)
    if restored := imported_runs.restore(asked.path, bool(asked.label or asked.baseline), terminal):
        return output.stored(restored)
    run = imported_runs.import_results(asked.path, asked.label, asked.baseline, terminal)
    return output.stored([run]) or int(run.status != "complete")


# The task takes its function's name, and Python has a use for this one.
_import.__name__ = "import"
import_ = task(Import)(_import)
