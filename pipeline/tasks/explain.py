"""`explain`: why a cell changed."""

import contextlib

from pipeline import api
from pipeline.model.errors import InputError
from pipeline.model.flags import one, switch
from pipeline.tasks.common.flags import HostFlags, QueueFlags, RunFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ExplainFlags(RunFlags, HostFlags, QueueFlags):
    case: str | None = one(
        "Only this case, or digest of a query log (default: the most clearly changed cell)."
    )
    engine: str | None = one("Only this engine.")
    threads: str | None = one("Only this thread count.", "N")
    rate: str | None = one("Only this rate.", "N")
    candidate: str | None = one("Only this variant, by its name, against the baseline.", "NAME")
    all: bool = switch("Explain every changed cell, and not just the clearest.")
    rounds: str | None = one(
        "Rounds for waits, and as many under perf; 0 for none (default: 3, and 3 to 8).", "N"
    )
    time: str | None = one("A variant's time in each of those rounds (default: 1.5s under perf).")
    format: str | None = one("table (the default), markdown, json, or svg for the flame graph.")
    output: str | None = one("Write the explanation to this file.", "FILE")


@task(ExplainFlags)
def explain(asked: ExplainFlags, terminal: Terminal) -> None:
    """Rank what differs between two variants in a changed cell."""
    from pipeline.results import folder as runs
    from pipeline.tasks.common.explain_output import ExplainOutput

    output = ExplainOutput(asked.json, asked.format, asked.output, terminal)
    if asked.all and output.format == "svg":
        raise InputError("An SVG file holds one flame graph.", "Leave --all out.")
    names = ("case", "engine", "threads", "rate", "candidate", "all", "rounds", "time", "no_queue")
    run, given = asked.run or "last", {name: getattr(asked, name) for name in names}
    with contextlib.suppress(InputError):  # the call names a wrong flag first, and then this
        run = runs.find(run).name
    made = api.explain(run, **given, progress=terminal)
    output.explained(runs.find(run), made)
