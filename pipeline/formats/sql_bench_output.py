"""What one sql-bench test prints: a timing for each operation, and one for the whole test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.model.sample import ESTIMATED, WRONG

_NUMBER = r"\d+(?:\.\d+)?"
_TIMES = (
    rf"\s*(?P<seconds>{_NUMBER}) wallclock secs "
    rf"\(\s*(?P<user>{_NUMBER}) usr\s+(?P<system>{_NUMBER}) sys"
)
# The lines that run-all-tests counts as operations. It leaves out those with no colon.
_OPERATION = re.compile(
    r"(?P<estimated>estimated )?time (?:to|for) (?P<name>[^\s:(]+)\s*"
    rf"\((?P<count>{_NUMBER})(?::[\d.]*)*\)[^:]*:{_TIMES}",
    re.IGNORECASE,
)
_TOTAL = re.compile(rf"(?P<estimated>estimated )?total time:{_TIMES}", re.IGNORECASE)
_LEFT_OUT = re.compile(r"^Test (skipped|aborted).*", re.IGNORECASE | re.MULTILINE)


class Unfinished(ValueError):
    """The output is not that of a test that ran to its end."""


class SkippedTest(Unfinished):
    """The test found that it does not apply to the server. The message is its own."""


@dataclass(frozen=True)
class Timing:
    seconds: float = 0
    count: float = 0
    # The client's CPU time.
    user: float = 0
    system: float = 0
    marks: frozenset[str] = frozenset()

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(
            self.seconds + other.seconds,
            self.count + other.count,
            self.user + other.user,
            self.system + other.system,
            self.marks | other.marks,
        )


@dataclass(frozen=True)
class SqlBenchReport:
    total: Timing
    operations: dict[str, Timing]


def parse(text: str) -> SqlBenchReport:
    """An operation that is timed more than once is summed."""
    if left_out := _LEFT_OUT.search(text):
        raise SkippedTest(left_out[0].strip())
    lines = text.strip().splitlines()
    if not (total := _TOTAL.match(lines[-1] if lines else "")):
        raise Unfinished("it did not end with its total time")
    operations: dict[str, Timing] = {}
    warned, ever_warned = False, False
    for line in lines:
        if line.startswith("Warning"):
            warned = ever_warned = True
        elif found := _OPERATION.match(line):
            timing = replace(_timing(found, wrong=warned), count=float(found["count"]))
            operations[found["name"]] = operations.get(found["name"], Timing()) + timing
            warned = False
    every = sum(operations.values(), Timing())
    return SqlBenchReport(
        _timing(total, wrong=ever_warned) + Timing(count=every.count, marks=every.marks), operations
    )


def _timing(found: re.Match[str], *, wrong: bool) -> Timing:
    marks = {ESTIMATED: found["estimated"], WRONG: wrong}
    return Timing(
        seconds=float(found["seconds"]),
        user=float(found["user"]),
        system=float(found["system"]),
        marks=frozenset(mark for mark, applies in marks.items() if applies),
    )


def mean(reports: Sequence[SqlBenchReport]) -> SqlBenchReport:
    """The figures for one of several repetitions."""
    names = reports[0].operations.keys()
    if any(report.operations.keys() != names for report in reports):
        raise Unfinished("its repetitions did not run the same operations")
    return SqlBenchReport(
        _mean([report.total for report in reports]),
        {name: _mean([report.operations[name] for report in reports]) for name in names},
    )


def _mean(timings: Sequence[Timing]) -> Timing:
    every, n = sum(timings, Timing()), len(timings)
    return Timing(every.seconds / n, every.count / n, every.user / n, every.system / n, every.marks)
