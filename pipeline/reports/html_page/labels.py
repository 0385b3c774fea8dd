"""The text around a chart: how much room it takes, and the values on its axes."""

from collections.abc import Iterable

from pipeline.reports.phrases import plain

WIDEST_MARGIN = 135


def _width(text: str) -> float:
    """About how wide a browser draws it. Its font is not known, so this errs on the wide side."""
    return sum(12 if c in "MWm@%" or c > "\u2000" else 8.5 if c.isupper() else 7 for c in text)


def shortened(text: str, width: float) -> str:
    """Cut in the middle, as names that are alike often differ at the end."""
    short = text = plain(text)
    keep = min(len(text), int(width) // 7)
    while _width(short) > width:
        keep -= 1
        short = f"{text[: (keep + 1) // 2]}…{text[len(text) - keep // 2 :]}"
    return short


def room(labels: Iterable[str]) -> float:
    """The width of a margin that holds these labels, but leaves room for the plot."""
    return min(10 + max(map(_width, labels), default=0), WIDEST_MARGIN + 10)


def round_values(low: float, high: float, count: int = 4) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    values = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(value) for value in values if low <= value <= high]


def axis_label(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:g}"
