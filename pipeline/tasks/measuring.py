"""The tasks that measure and report. They import late, to keep `--list` quick."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline.tasks import flags
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal

if TYPE_CHECKING:
    from pipeline.model.experiment import Experiment


def experiment_of(asked: flags.Bench) -> "Experiment":
    from pipeline.experiment import loader

    given = flags.given(asked, flags.Experiment)
    if asked.fail_on_regression:
        given["fail_on_regression"] = True
    return loader.load(given, asked.experiment, asked.full)


@task(flags.Bench)
def bench(asked: flags.Bench, terminal: Terminal) -> int:
    """Benchmark one server, or compare several."""
    from pipeline.experiment import plan
    from pipeline.runner import bench, preview
    from pipeline.tasks.output import Output

    output = Output(asked, terminal)
    planned = plan.make(experiment_of(asked))
    output.check_suites([workload.suite for workload in planned.workloads])
    for note in planned.notes:
        terminal.note(note)
    if asked.plan:
        found = preview.preview(planned)
        output.planned(found, preview.describe(found))
        return 0
    return output.measured(bench.bench(planned, terminal, skip_queue=asked.no_queue))


@task(flags.Resume)
def resume(asked: flags.Resume, terminal: Terminal) -> int:
    """Continue an interrupted run, or give an undecided one more time."""
    from pipeline.experiment import loader
    from pipeline.runner import bench
    from pipeline.tasks import tracing
    from pipeline.tasks.output import Output

    if (status := tracing.carry_on(asked, terminal)) is not None:
        return status
    output = Output(asked, terminal)
    budget = loader.load({"budget": asked.budget}).budget
    run = bench.resume(asked.run or "last", budget, terminal, skip_queue=asked.no_queue)
    return output.measured(run)


@task(flags.Show)
def show(asked: flags.Show, terminal: Terminal) -> int:
    """Print a stored run."""
    from pipeline.results import folder
    from pipeline.tasks.output import Output

    return Output(asked, terminal).stored([folder.read(folder.find(asked.run or "last")).run()])


@task(flags.Compare)
def compare(asked: flags.Compare, terminal: Terminal) -> int:
    """Compare the variants of one run, or of separate runs."""
    from pipeline.experiment import loader
    from pipeline.results import folder
    from pipeline.tasks.output import Output

    output = Output(asked, terminal)
    runs = [folder.read(folder.find(name)).run() for name in asked.run or ["last"]]
    if asked.margin is not None:
        margin = loader.load({"margin": asked.margin}).margin
        runs = [replace(run, stopping=replace(run.stopping, margin_pct=margin)) for run in runs]
    if len(runs) == len(runs[0].variants) == 1:
        terminal.warn("This run has one variant. A second --run gives it something to compare.")
    return output.stored(runs)


@task(flags.Runs)
def runs(asked: flags.Runs, terminal: Terminal) -> None:
    """List the stored runs."""
    from pipeline.model.errors import InputError
    from pipeline.workflows import run_list

    limit = "50" if asked.limit is None else asked.limit
    if not limit.isdecimal() or not int(limit):
        raise InputError(f"--limit: '{limit}' is not a whole number above 0.")
    rows, total = run_list.newest(int(limit))
    terminal.answer(asked.json, {"runs": rows, "total": total}, run_list.describe(rows, total))
