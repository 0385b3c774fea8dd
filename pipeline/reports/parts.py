"""The parts of a case, which are sql-bench's operations and a barrel's query types, as tables."""

from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.analysis import Analysis, Comparison, Figures
from pipeline.analysis.result import DigestComparison
from pipeline.model.run import Run
from pipeline.model.sample import DIFFERENT_COUNT
from pipeline.model.units import counted
from pipeline.reports import withheld
from pipeline.reports.phrases import CellNames, amount, grouped, heading, in_words, level


@dataclass(frozen=True)
class Row:
    # The baseline's figures, and then the candidate's if there is one.
    sides: tuple[Figures, ...]
    comparison: Comparison | None

    @property
    def counts(self) -> list[float]:
        """How often each side did it. A transaction sends several queries."""
        each = (f.metrics.get("transactions", f.metrics.get("queries")) for f in self.sides)
        return [count for count in each if count is not None]

    @property
    def count(self) -> float | None:
        return next(iter(self.counts), None)

    @property
    def entries(self) -> list[str]:
        known = [amount(count, "queries") for count in self.counts]
        differ = any(DIFFERENT_COUNT in f.marks for f in self.sides)
        # In a timed mix, each variant does as many as it can.
        differ |= self.sides[0].metric != "seconds" and len(set(known)) > 1
        count = " / ".join(known if differ else known[:1]) or "-"
        return [count, *map(level, self.sides)]


@dataclass(frozen=True)
class Table:
    title: str
    noun: str
    # Of a row's entries.
    headings: list[str]
    rows: list[Row]

    @property
    def compares(self) -> bool:
        return len(self.rows[0].sides) > 1


def short(part: Figures | Comparison) -> str:
    """Its name beneath that of its test."""
    return part.case.removeprefix(f"{part.within}/")


def noun(parts: Iterable[Figures | Comparison]) -> str:
    parts = list(parts)
    if all(isinstance(part, DigestComparison) for part in parts):
        return "digest"
    return "query type" if all("smack" in part.suite for part in parts) else "operation"


def baselines(run: Run, analysis: Analysis) -> dict[str, str]:
    """Each candidate's baseline. Repeats that stand side by side have one for each run."""
    own = {c.candidate: c.baseline for c in analysis.comparisons}
    others = (v.name for v in run.variants[1:] if v.name not in own.values())
    return {name: own.get(name, run.variants[0].name) for name in others}


def tables(run: Run, analysis: Analysis) -> list[Table]:
    """One for each candidate and deciding metric, so that each stays narrow."""
    names = [variant.name for variant in run.variants]
    comparisons = {(c.cell, c.candidate, c.metric): c for c in analysis.comparisons}
    found = []
    for metric, parts in grouped(
        (f for f in analysis.figures if f.within and f.execution not in run.replays),
        lambda f: f.metric,
    ).items():
        cells, what = grouped(parts, lambda f: f.cell), noun(parts)
        for pair in [[old, new] for new, old in baselines(run, analysis).items()] or [names]:
            rows = [
                Row(sides, comparisons.get((cell, pair[-1], metric)))
                for cell, own in cells.items()
                if len(sides := tuple(f for f in own if f.variant in pair)) == len(pair)
            ]
            title = f"{what.capitalize()}s, {heading(metric)}: {' against '.join(pair[::-1])}"
            values = ["baseline", "candidate"] if len(pair) > 1 else [heading(metric)]
            if rows:
                found.append(Table(title, what, ["count", *values], rows))
    return found


def worth_a_line(comparison: Comparison) -> bool:
    """A hundred verdicts would bury those of the tests, so a part gets one only if it moved."""
    if isinstance(comparison, DigestComparison):
        return False  # they have a table of their own
    return not comparison.within or comparison.changed or withheld.is_side_effect(comparison)


def side_effects(analysis: Analysis) -> list[str]:
    """For the formats that have no verdict lines: why a part that moved is inconclusive."""
    name = CellNames(analysis)
    return [
        f"{name(c.cell)}, {c.candidate}: {c.reason}"
        for c in filter(withheld.is_side_effect, analysis.comparisons)
    ]


def tally(comparisons: Iterable[Comparison]) -> str:
    """`Of 96 operations: 2 slower, 10 same, 84 inconclusive.` Nothing if there is no part."""
    if not (parts := [comparison for comparison in comparisons if comparison.within]):
        return ""
    return f"Of {counted(len(parts), noun(parts))}: {counts(parts)}."


def counts(comparisons: Iterable[Comparison]) -> str:
    found = grouped(comparisons, lambda comparison: str(comparison.verdict))
    metrics = {c.metric for own in found.values() for c in own}
    metric = metrics.pop() if len(metrics) == 1 else ""
    order = ("slower", "faster", "same", "inconclusive")
    return ", ".join(f"{len(found[v])} {in_words(v, metric)}" for v in order if v in found)
