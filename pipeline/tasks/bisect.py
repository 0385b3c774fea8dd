"""`bisect`: the commit behind a change."""

import math

from pipeline import api
from pipeline.model.errors import InputError
from pipeline.model.flags import one
from pipeline.model.units import counted
from pipeline.system import cache_lock
from pipeline.tasks.common.flags import SeriesFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class BisectFlags(SeriesFlags):
    good: str | None = one(
        "A revision from before the change, slowdown or gain, or a release such as "
        "conda:mysql-server=8.0.19.",
        "[SOURCE@]REV",
    )
    bad: str | None = one("A later revision or release that has the change.", "[SOURCE@]REV")
    budget: str | None = one("The most time to spend measuring one step (default: 10m).", "TIME")

    def revs(self) -> tuple[str, str]:
        if not ((self.good and self.bad) or self.server or self.experiment):
            remedy = "Give --good OLD and --bad NEW, or list the servers with --server."
            raise InputError("bisect needs both ends.", remedy)
        return self.good or "", self.bad or ""


@task(BisectFlags)
def bisect(asked: BisectFlags, terminal: Terminal) -> int:
    """Find the commit or release behind a change in one cell."""
    from pipeline.tasks.common.series_output import SeriesOutput
    from pipeline.workflows.commits.bisect import prepare

    plan, (good, bad), skip = asked.to_plan(), asked.revs(), asked.no_queue
    output = SeriesOutput(asked, terminal, plan.experiment.fail_on_regression)
    if not asked.plan:
        return output.of(
            lambda: api.bisect(plan, good=good, bad=bad, no_queue=skip, progress=terminal)
        )
    for note in plan.bundle_notes():
        terminal.note(note)
    with cache_lock.using():
        series, line = prepare(plan, good, bad, terminal)
    (cell,), steps = series.cells, math.ceil(math.log2(len(line) - 1))
    output.planned(
        {"commits": [commit.id for commit in line], "cell": vars(cell), "steps": steps},
        f"{counted(len(line) - 1, series.noun)} after {line[0].label}, up to {line[-1].label}.\n"
        f"{cell.case}, {counted(cell.threads, 'thread')}: the ends, about "
        f"{counted(steps, 'step')} and a confirmation, with about {steps + 2} "
        f"{'servers' if series.releases else 'builds'}.",
    )
    return 0
