"""A table's result in brief: the overall answer, each case, and the cells that stand out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median

from pipeline.analysis import Analysis, Comparison, Group, Summary, asked_metrics
from pipeline.analysis.judge import UNCONFIRMED
from pipeline.analysis.result import DigestComparison
from pipeline.model.units import counted
from pipeline.reports import parts, phrases
from pipeline.reports.phrases import CellNames, bounds, failures, grouped, pct, sized, within

# With fewer comparisons, all their figures fit a screen.
_FEWEST = 6
_MOST_NAMED = 2


@dataclass(frozen=True)
class Overview:
    """Of one candidate."""

    candidate: str
    baseline: str
    # Each verdict of a change, and where it holds.
    changes: list[tuple[str, str]]
    headline: str
    overall: str
    # A case with a single cell has that cell's comparison. A named group stands for its cases.
    cases: list[Comparison]
    # Gains come last, and otherwise the largest change first.
    outstanding: list[Comparison]
    tallies: list[str]
    # Where the run is judged by several.
    metric: str = ""

    @property
    def title(self) -> str:
        return phrases.against(self.candidate, self.baseline, self.metric)


def is_table(analysis: Analysis) -> bool:
    whole = [c for c in analysis.comparisons if not c.within and c.change_pct is not None]
    pairs = {(c.cell, c.candidate) for c in whole}
    return len(pairs) >= _FEWEST and len({cell for cell, _ in pairs}) > 1


def overviews(analysis: Analysis) -> list[Overview]:
    each = asked_metrics.apart(analysis).items()
    return [found for metric, own in each for found in _overviews(own, metric)]


def _overviews(analysis: Analysis, metric: str) -> list[Overview]:
    name = CellNames(analysis)
    summaries = {summary.candidate: summary for summary in analysis.summaries}
    groups = {(g.suite, g.case, g.candidate): g for g in analysis.groups}
    found = []
    for candidate, own in grouped(analysis.comparisons, lambda c: c.candidate).items():
        cells = {c.cell: c for c in own if not c.within}
        cases = {
            (c.suite, c.case): groups.get((c.suite, c.case, candidate), c) for c in cells.values()
        }
        above = {c: cells.get(c.execution) if c.within else cases[c.suite, c.case] for c in own}
        lines = {c: groups.get((c.suite, c.group, candidate), c) for c in cases.values()}
        outstanding = [c for c in own if _stands_out(c, above[c])]
        outstanding += [c for c, line in lines.items() if line is not c and _stands_out(c, None)]
        shown = list(dict.fromkeys(lines.values()))
        outstanding.sort(
            key=lambda c: (c.verdict == "faster", bool(c.within), -abs(c.change_pct or 0))
        )
        tallies = [_tally(list(cells.values())) * (len(shown) < len(cells)), parts.tally(own)]
        answer = _overall(summaries.get(candidate))
        listed = (shown, outstanding, list(filter(None, tallies)))
        changes = _changes(list(cases.values()), list(cells.values()), name)
        changes += _changed_groups(shown, dict(changes))
        headline = _headline(changes, own, summaries.get(candidate))
        baseline = own[0].baseline
        found.append(Overview(candidate, baseline, changes, headline, answer, *listed, metric))
    return found


def _changes(
    cases: Sequence[Comparison], cells: Sequence[Comparison], name: CellNames
) -> list[tuple[str, str]]:
    """Each verdict with the cases that have it, and with the other cells that do."""
    found = []
    for verdict in ("slower", "faster"):
        alike = [c for c in cases if c.verdict == verdict and not _is_due_to_a_few(c, cells)]
        told = {(c.suite, c.case) for c in alike}
        others = [c for c in cells if c.verdict == verdict and (c.suite, c.case) not in told]
        places = list(map(name.of, alike))
        if len(alike) > _MOST_NAMED:
            places = [
                f"{'all' if len(alike) == len(cases) else f'{len(alike)} of'} {len(cases)} cases"
            ]
        places += [counted(len(others), "other cell" if alike else "cell")] * bool(others)
        found += [(verdict, " and ".join(places))] * bool(places)
    return found


def _changed_groups(shown: Sequence[Comparison], told: Collection[str]) -> list[tuple[str, str]]:
    """For a verdict that a named group has, and none of the cases."""
    named = (c for c in shown if isinstance(c, Group) and c.is_named and c.changed)
    return [
        (verdict, f"the group {own[0].case}" if len(own) == 1 else counted(len(own), "group"))
        for verdict, own in grouped(named, lambda c: c.verdict).items()
        if verdict not in told
    ]


def _is_due_to_a_few(case: Comparison, cells: Sequence[Comparison]) -> bool:
    if not (isinstance(case, Group) and case.cells_disagree):
        return False
    alike = sum(c.cell in case.cells and c.verdict == case.verdict for c in cells)
    return 0 < alike <= len(case.cells) / 2


def _stands_out(c: Comparison, above: Comparison | None) -> bool:
    """Whether the line of its case, or for a part that of its cell, would hide something."""
    if above is c or isinstance(c, DigestComparison):
        return False
    if c.reason == UNCONFIRMED or (c.withheld and not (above and above.withheld)):
        return True
    disagree = isinstance(above, Group) and above.cells_disagree
    return c.changed and (not above or above.verdict != c.verdict or disagree)


def _overall(s: Summary | None) -> str:
    if s is None or s.speed_change_pct is None:
        return "No mean, as no cell was completed by all variants."
    over = f"Over {counted(s.cells, 'cell')}" + f" of {s.cells + len(s.left_out)}" * bool(
        s.left_out
    )
    speed = phrases.mean_change(s)
    _, low, high = (each or 0 for each in phrases.mean_figures(s))
    if s.cells_disagree:
        return f"{over}: {speed}, but the cells disagree."
    bounded = s.verdict == "inconclusive" and low < 0 < high
    said = within(low, high) if bounded else phrases.in_words(s.verdict, s.metric)
    return f"{over}: {said}, {speed}."


def _headline(
    changes: Sequence[tuple[str, str]], own: Sequence[Comparison], s: Summary | None
) -> str:
    metric = s.metric if s else ""
    said = [f"{phrases.in_words(verdict, metric)} in {where}" for verdict, where in changes]
    if not said and s and s.verdict in ("slower", "faster"):
        said.append(f"{phrases.in_words(s.verdict, metric)} as a whole")
    if lost := [c for c in own if c.within and c.verdict == "slower"] * (
        "slower" not in dict(changes)
    ):
        said.append(f"slower in {counted(len(lost), parts.noun(lost))}")
    cells = [c for c in own if not c.within]
    barred = [c for c in cells if (c.withheld or c.failures or c.low_pct is None) and not c.changed]
    said += [f"no verdict in {counted(len(barred), 'cell')}"] * bool(barred)
    if waiting := [c for c in own if c.reason == UNCONFIRMED]:
        said.append(f"{counted(len(waiting), 'change')} not yet confirmed")
    return "; ".join(said) or "no change found"


def _tally(cells: Sequence[Comparison]) -> str:
    halves = [
        (c.high_pct - c.low_pct) / 2
        for c in cells
        if c.verdict == "inconclusive" and c.low_pct is not None and c.high_pct is not None
    ]
    typical = f", known to ±{pct(median(halves), '')} at the median" if halves else ""
    return f"Of {counted(len(cells), 'cell')}: {parts.counts(cells)}{typical}."


def answer(c: Comparison) -> list[str]:
    """A case's verdict, and then what must be read with it."""
    remarks = failures(c) or ([c.reason] if c.reason else [])
    if c.change_pct is None:
        return [c.verdict, *remarks]
    if c.changed:
        return [sized(c), *remarks, *[phrases.NEW_PLAN] * bool(c.plan_changed)]
    said = f"{c.verdict}, {c.metric} {pct(c.change_pct)}"
    if c.low_pct is not None and c.high_pct is not None:
        sound = not (c.failures or c.reason)
        said = f"{c.verdict}, {within(c.low_pct, c.high_pct)}" if sound else said
        said += f" ({bounds(c.low_pct, c.high_pct)})"
    return [said, *remarks]
