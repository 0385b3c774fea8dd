"""One figure for each candidate, over the cells that every variant completed."""

import math
from collections.abc import Sequence
from statistics import fmean

from pipeline.analysis.intervals import percent
from pipeline.analysis.result import Comparison, Summary
from pipeline.analysis.verdicts import direction
from pipeline.model.sample import Cell


def summarise(
    cells: Sequence[Cell], variants: Sequence[str], comparisons: Sequence[Comparison]
) -> tuple[Summary, ...]:
    """`comparisons` are those in which both variants did the same work."""
    sound = {
        (c.cell, c.candidate): c for c in comparisons if c.change_pct is not None and not c.failures
    }
    kept = [cell for cell in cells if all((cell, name) in sound for name in variants[1:])]
    left_out = tuple(cell for cell in cells if cell not in kept)
    summaries = []
    for name in variants[1:]:
        speeds = [_speed(sound[cell, name]) for cell in kept]
        # All the cells' intervals hold together, so the means of their ends bound the mean.
        mean, low, high = (_mean([speed[index] for speed in speeds]) for index in range(3))
        if low is None or high is None:
            low = high = None
        summaries.append(Summary(variants[0], name, mean, low, high, len(kept), left_out))
    return tuple(summaries)


def _speed(comparison: Comparison) -> tuple[float, float, float]:
    """The logarithms of the speed ratio and its bounds, NaN for what is unknown."""
    sign = direction(comparison.metric)
    mean, low, high = (
        math.nan if pct is None or pct <= -100 else sign * math.log1p(pct / 100)
        for pct in (comparison.change_pct, comparison.low_pct, comparison.high_pct)
    )
    return (mean, low, high) if sign > 0 else (mean, high, low)


def _mean(logs: list[float]) -> float | None:
    return percent(fmean(logs)) if logs and not any(map(math.isnan, logs)) else None
