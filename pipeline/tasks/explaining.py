"""The tasks that say why a cell changed. They import late, to keep `--list` quick."""

from dataclasses import dataclass

from pipeline.tasks import flags
from pipeline.tasks.flags import one, switch
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal


@dataclass(frozen=True)
class Explain(flags.Hosted, flags.Queued):
    run: str | None = one("A run's id, a unique prefix of it, or `last` (the default).")
    case: str | None = one("Only this case (default: the most clearly changed cell).")
    engine: str | None = one("Only this engine.")
    threads: str | None = one("Only this thread count.", "N")
    candidate: str | None = one("Only this variant, by its name, against the baseline.", "NAME")
    all: bool = switch("Explain every changed cell, and not just the clearest.")
    rounds: str | None = one(
        "Rounds under perf; 0 for none (default: 3 to 8, as fit in 45 s).", "N"
    )
    time: str | None = one("A variant's time in each of those rounds (default: 1.5s).")
    format: str | None = one("table (the default), markdown, json, or svg for the flame graph.")
    output: str | None = one("Write the explanation to this file.", "FILE")


@task(Explain)
def explain(asked: Explain, terminal: Terminal) -> None:
    """Rank what differs between two variants in a changed cell."""
    from pipeline.experiment import loader
    from pipeline.model.errors import InputError
    from pipeline.results import folder as runs
    from pipeline.tasks.explained import Explained
    from pipeline.workflows import explain
    from pipeline.workflows.explain import measurements

    output = Explained(asked.json, asked.format, asked.output, terminal)
    if asked.all and output.format == "svg":
        raise InputError("An SVG file holds one flame graph.", "Leave --all out.")
    rounds = 0 if asked.rounds == "0" else loader.load({"rounds": asked.rounds}).rounds
    if rounds == 1:
        raise InputError("--rounds: one round cannot show the noise.", "Give 2 or more, or 0.")
    effort = measurements.PerfRounds(rounds, loader.load({"time": asked.time}).time)
    choice = explain.CellChoice(asked.case, asked.engine, asked.threads, asked.candidate, asked.all)
    folder = runs.find(asked.run or "last")
    output.explained(
        folder, explain.explain(folder, terminal, choice, effort, skip_queue=asked.no_queue)
    )
