"""The tasks that say since which commit. They import late, to keep `--list` quick."""

import re
from dataclasses import dataclass

from pipeline.model.errors import InputError
from pipeline.tasks import flags
from pipeline.tasks.flags import many, one, switch
from pipeline.tasks.measuring import experiment_of
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal


@dataclass(frozen=True)
class Tracing(flags.Bench):
    rev: tuple[str, ...] = many("Not for this task, which chooses the revisions itself.")
    server: tuple[str, ...] = many("Not for this task, which builds its servers.")
    patch: tuple[str, ...] = many("A patch to apply to every commit, such as a build fix.", "FILE")

    def check(self) -> None:
        """Refuse what is wrong on any machine, so that --host need not connect first."""
        if self.rev or self.server:
            raise InputError(
                f"{'--rev' if self.rev else '--server'} has no place here: commits are compared.",
                "Leave it out; --source names their repository.",
            )


@dataclass(frozen=True)
class Bisect(Tracing):
    good: str | None = one("A revision from before the change, slowdown or gain.", "[SOURCE@]REV")
    bad: str | None = one("A later revision that has the change.", "[SOURCE@]REV")
    budget: str | None = one("The most time to spend measuring one step (default: 10m).", "TIME")

    def check(self) -> None:
        super().check()
        if not self.good or not self.bad:
            raise InputError("bisect needs both ends.", "Give --good OLD and --bad NEW.")


@dataclass(frozen=True)
class History(Tracing):
    range: str | None = one("The commits after A, up to B.", "A..B")
    every: str | None = one("Measure only every Nth commit, counted from A, and the last.", "N")
    tags: bool = switch("Measure only the commits that have a tag.")
    reference: str | None = one("The revision that all are measured against (default: A).", "REV")
    retry: bool = switch("Try again the commits that did not build or run before.")
    rounds: str | None = one("The rounds for each commit (default: 10).", "N")
    budget: str | None = one(
        "In place of --rounds: measure each commit until decided, for at most this long.", "TIME"
    )

    def ends(self) -> tuple[str, str]:
        # A source's path may hold two dots as well.
        found = re.fullmatch(r"(.*[^.])\.\.([^./].*)", self.range or "")
        if not found:
            raise InputError("history needs a range of two revisions.", "Give --range OLD..NEW.")
        return found[1], found[2]

    def check(self) -> None:
        super().check()
        self.ends()
        if self.every is not None and not re.fullmatch(r"[1-9][0-9]{0,8}", self.every):
            raise InputError(f"--every: '{self.every}' is not a whole number above 0.")


@task(Bisect)
def bisect(asked: Bisect, terminal: Terminal) -> int:
    """Find the commit behind a change in one cell."""
    from pipeline.tasks.traced import Traced

    asked.check()
    output, experiment = Traced(asked, terminal), experiment_of(asked)
    ends = {"good": str(asked.good), "bad": str(asked.bad)}
    return (output.plan_bisect if asked.plan else output.run_bisect)(experiment, ends)


@task(History)
def history(asked: History, terminal: Terminal) -> int:
    """Measure a range of commits against one reference, and mark where it changes."""
    from pipeline.tasks.traced import Traced
    from pipeline.workflows.commits.history import CommitChoice

    asked.check()
    start, end = asked.ends()
    reference = start if asked.reference is None else asked.reference
    choice = CommitChoice(start, end, reference, int(asked.every or 1), asked.tags, asked.retry)
    output, experiment = Traced(asked, terminal), experiment_of(asked)
    return (output.plan_history if asked.plan else output.run_history)(experiment, choice)


def carry_on(asked: flags.Resume, terminal: Terminal) -> int | None:
    """Finish the bisection or history that the run is a part of. None if there is no such thing."""
    from pipeline.results import folder, series_log

    if not (log := series_log.unfinished(folder.find(asked.run or "last").name)):
        return None
    from pipeline.tasks.traced import Traced

    return Traced(asked, terminal).resume(log, asked.budget)
