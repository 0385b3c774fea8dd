"""A history in words, the same in every format that people read."""

from pipeline.analysis import Analysis
from pipeline.model.history import History, Point
from pipeline.model.units import counted
from pipeline.reports.phrases import CellNames, bounds, grouped, pct


def series(history: History) -> dict[str, list[Point]]:
    """Each cell's points, under their title."""
    name = _names(history)
    return grouped(
        history.points,
        lambda p: f"{name(p.cell)}: change in {p.metric} against {history.reference}",
    )


def short(point: Point) -> str:
    return point.label or point.commit[:10]


def subject(point: Point) -> str:
    return f"({', '.join(point.tags)}) {point.subject}" if point.tags else point.subject


def figures(point: Point) -> tuple[str, str]:
    """The change and its interval."""
    if point.change_pct is None:
        return "-", "not measured"
    return pct(point.change_pct), bounds(point.low_pct, point.high_pct)


def gaps(history: History) -> list[str]:
    return list(dict.fromkeys(f"{short(p)}: {p.reason}" for p in history.points if p.reason))


def findings(history: History) -> list[str]:
    """A sentence on the whole, and one for each change point."""
    if history.verdict:
        return [history.verdict]
    name, found = _names(history), []
    for points in series(history).values():
        before = history.reference
        for point in (point for point in points if point.change_pct is not None):
            if point.change_point:
                size = "" if point.shift_pct is None else f" by {pct(point.shift_pct)}"
                # A commit between two that were measured may be the cause, so both are named.
                found.append(
                    f"{name(point.cell)}: {point.metric} shifts{size} after {before}, "
                    f"up to {short(point)}: {subject(point)}"
                )
            before = short(point)
    commits = len({point.commit for point in history.points if point.change_pct is not None})
    number = counted(len(found), "change point") if found else "No change point"
    return [
        f"{number} in {counted(commits, history.noun)} measured against {history.reference}.",
        *found,
    ]


def _names(history: History) -> CellNames:
    return CellNames(Analysis(), (point.cell for point in history.points))
