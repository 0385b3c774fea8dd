"""`bench`: from flags to a report."""

from pipeline import api
from pipeline.tasks.common.flags import BenchFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


@task(BenchFlags)
def bench(asked: BenchFlags, terminal: Terminal) -> int:
    """Benchmark one server, or compare several."""
    from pipeline.runner import preview
    from pipeline.tasks.common.output import Output

    output = Output(asked, terminal)
    plan = api.plan(asked.to_plan())
    output.check_suites([cell.suite for cell in plan.cells])
    if asked.plan:
        for note in (*plan.notes, *plan.stopping_notes(), *plan.bundle_notes()):
            terminal.note(note)
        output.planned(found := preview.preview(plan), preview.describe(found))
        return 0
    return output.of(lambda: api.bench(plan, no_queue=asked.no_queue, progress=terminal))
