"""Whether the variants did the same work in one event. Less work would pass for more speed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from pipeline.analysis import intervals
from pipeline.analysis.findings import Finding
from pipeline.analysis.series import Series
from pipeline.model.sample import DIFFERENT_WORK, Caveat, Cell, Sample

# The chance of a false alarm at one look, for a figure that varies by more than its tolerance.
_ALPHA = 0.0005
_TOLERANCE = 0.01
# With so many events, twice as much in every round is no chance, however few the rounds.
_ENOUGH_EVENTS = 50


@dataclass(frozen=True)
class WorkFigure:
    key: str
    verb: str
    noun: str
    # A smaller difference for each event cannot matter.
    least: float = 0.001
    # What a sample without the figure did, if that is known.
    absent: float | None = None


_FIGURES = (
    WorkFigure("rows_sent_per_event", "returned", "row"),
    WorkFigure("rows_changed_per_event", "changed", "row"),
    WorkFigure("rows_queued_per_event", "only queued", "row", absent=0),
    WorkFigure("commits_per_event", "made", "commit"),
    WorkFigure("ignored_errors", "met", "error", least=0.01),
    WorkFigure("warnings_per_event", "raised", "warning", least=0.01),
    WorkFigure("read_queries", "sent", "reading statement"),
    WorkFigure("write_queries", "sent", "writing statement"),
    WorkFigure("queries", "sent", "statement"),
)


def check(pairs: Sequence[tuple[Series, Series, bool]], allowed: bool) -> Iterator[Finding]:
    """Takes each baseline and candidate, and whether they shared their rounds. Unless it is
    `allowed`, a candidate that did other work is marked, and then gets no verdict."""
    found = {(b.facts.cell, c.variant): _differences(b, c, paired) for b, c, paired in pairs}
    affected: dict[tuple[Cell, str], list[Series]] = {}
    for _, series, _ in pairs:
        whole, name = series.execution, series.variant
        # What only the whole case can show, such as its commits, concerns each of its parts.
        shared = (key for key in found.get((whole, name), ()) if not series.values(key))
        if found[series.facts.cell, name] or (series.within and any(shared)):
            affected.setdefault((whole, name), []).append(series)
    cases = {(c.facts.cell, c.variant): c for _, c, _ in pairs}
    for key, group in affected.items():
        # Of a mix, the part says best what differs.
        first = next(s for s in (*group[1:], group[0]) if found[s.facts.cell, s.variant])
        text = next(iter(found[first.facts.cell, first.variant].values()))
        whole_case = [cases[key]] if key in cases and cases[key] is not group[0] else []
        yield _finding(first, text, [*whole_case, *group], allowed)


def _finding(first: Series, text: str, group: Sequence[Series], allowed: bool) -> Finding:
    for series in () if allowed else group:
        series.marks.append(DIFFERENT_WORK)
    remedy = (
        "The verdict includes that difference, as you allowed."
        if allowed
        else "So there is no verdict. If the difference is intended, add --allow-different-work."
    )
    message = f"The variants did different work in {first.facts.cell}: {text}. {remedy}"
    places = frozenset((series.facts.cell, series.variant) for series in group)
    return Finding(Caveat("work-differs", message), places)


def _differences(baseline: Series, candidate: Series, paired: bool) -> dict[str, str]:
    """In words, by the figure's key."""
    found, names = {}, (baseline.variant, candidate.variant)
    if _engines_differ(baseline, candidate):
        before, after = (" and ".join(side.engines) for side in (baseline, candidate))
        found["engines"] = f"the tables of {names[0]} are {before}, those of {names[1]} {after}"
    old, new = _options(baseline), _options(candidate)
    if unlike := [name for name in old if new.get(name, old[name]) != old[name]]:
        before, after = (" ".join(f"{name}={side[name]}" for name in unlike) for side in (old, new))
        found["options"] = f"{names[0]} ran with {before}, {names[1]} with {after}"
    for figure in _FIGURES:
        if figure.key == "commits_per_event" and baseline.engines != candidate.engines:
            continue
        if means := _differing(figure, baseline, candidate, paired):
            before, after = _apart(*means)
            noun = figure.noun + "s" * (before != "1")
            found[figure.key] = (
                f"{names[0]} {figure.verb} {before} {noun} an event, {names[1]} {after}"
            )
    return found


def _options(series: Series) -> dict[str, str]:
    """Those that imported results tell."""
    told = (each for s in series.good.values() for each in s.commands.get("options", ()))
    return dict(each.partition("=")[::2] for each in told)


def _engines_differ(baseline: Series, candidate: Series) -> bool:
    """Variants with different default engines are meant to differ, unless one keeps no rows."""
    unasked = any(w.code == "other-engine" for w in (*baseline.warnings, *candidate.warnings))
    before, after = baseline.engines, candidate.engines
    return bool(before and after and before != after) and (unasked or "blackhole" in before + after)


def _per_event(figure: WorkFigure, sample: Sample) -> float | None:
    value = sample.metrics.get(figure.key, figure.absent)
    if value is None or figure.key.endswith("_per_event"):
        return value
    return value / events if (events := sample.metrics.get("transactions")) else None


def _differing(
    figure: WorkFigure, baseline: Series, candidate: Series, paired: bool
) -> tuple[float, float] | None:
    """Both means, if they are further apart than chance and the window's edges can put them."""
    sides = [
        {n: value for n, s in side.good.items() if (value := _per_event(figure, s)) is not None}
        for side in (baseline, candidate)
    ]
    before, after = (
        [value for number, value in side.items() if not paired or number in other]
        for side, other in (sides, sides[::-1])
    )
    if not (before and after):
        return None
    means = fmean(before), fmean(after)
    gap = abs(means[1] - means[0])
    counts = (
        side.values("transactions") or side.values("queries") for side in (baseline, candidate)
    )
    events = min(max(fmean(each or [math.inf]), 1) for each in counts)
    # Each thread has an event across either edge of the window.
    edges = min(baseline.facts.cell.threads / events, 0.5)
    statements = min(fmean(side.values("queries") or [math.inf]) for side in (baseline, candidate))
    if statements < events / 2:  # a bulk insert, whose events wait in the client for a statement
        edges = 2 * baseline.facts.cell.threads / max(statements, 1)
    if gap <= max(figure.least, max(_TOLERANCE, edges) * max(means)):
        return None
    # An error is a rare thing, whose count is what must be large.
    seen = events * min(max(means), 1) * min(len(before), len(after))
    if seen >= _ENOUGH_EVENTS and (min(before) > 2 * max(after) or min(after) > 2 * max(before)):
        return means
    if (count := min(len(before), len(after))) < 2:
        return None
    series = [[b - a for a, b in zip(before, after, strict=True)]] if paired else [before, after]
    error = math.hypot(*((intervals.spread(each) or 0) / math.sqrt(len(each)) for each in series))
    return means if gap > intervals.t_critical(count - 1, _ALPHA) * error else None


def _apart(*values: float) -> list[str]:
    """With three digits, which tell apart what differs by the tolerance."""
    return [f"{value:,.0f}" if value >= 100 else f"{round(value, 4):.3g}" for value in values]
