"""`compare`: stored runs against each other."""

from dataclasses import replace

from pipeline import api
from pipeline.model.flags import many, one
from pipeline.tasks.common.flags import OutputFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class CompareFlags(OutputFlags):
    run: tuple[str, ...] = many(
        "A run's id, a unique prefix, or `last`. The first holds the baseline."
    )
    margin: str | None = one(
        "Changes within this many percent are `same` (default: the run's).", "PERCENT"
    )


@task(CompareFlags)
def compare(asked: CompareFlags, terminal: Terminal) -> int:
    """Compare the variants of one run, or of separate runs."""
    from pipeline.experiment import loader
    from pipeline.tasks.common.output import Output

    output = Output(asked, terminal)
    runs = [api.load(name).record for name in asked.run or ["last"]]
    if asked.margin is not None:
        margin = loader.load({"margin": asked.margin}).margin
        runs = [replace(run, stopping=replace(run.stopping, margin_pct=margin)) for run in runs]
    if len(runs) == len(runs[0].variants) == 1:
        terminal.warn("This run has one variant. A second --run gives it something to compare.")
    return output.stored(runs)
