"""What the measured kinds of evidence share."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from pipeline.analysis import intervals
from pipeline.model.explanation import Calls
from pipeline.model.sample import ESTIMATED, Sample

# The chance that noise alone puts anything forward, for each kind of evidence.
ALPHA = 0.01
# Every statement comes through here, so its callers say nothing.
_ENTRY = "dispatch_command"
_FIRST_CALLS, _LAST_CALLS = 2, 5


def queries(sample: Sample) -> float:
    """The client's count, or the server's where the client has none, or only an estimate.

    A timed phase counts as one."""
    if sample.phase:
        return 1
    counted = 0 if ESTIMATED in sample.marks else sample.metrics.get("queries", 0)
    asked = sample.counters.get("Questions", 0)
    # One side of a program may be an estimate and the other not, and both need the same divisor.
    return (asked or counted) if sample.cell.is_program else (counted or asked)


def shown(value: float, unit: str = "", sign: str = "") -> str:
    digits = f"{value:{sign},.0f}" if abs(value) >= 999.5 else f"{value:{sign}.3g}"
    return f"{digits} {unit}".strip()


def chain(calls: Calls) -> str:
    """A stack that is short enough to read."""
    calls = calls[calls.index(_ENTRY) :] if _ENTRY in calls else calls
    if len(calls) > _FIRST_CALLS + _LAST_CALLS + 1:
        calls = (*calls[:_FIRST_CALLS], "...", *calls[-_LAST_CALLS:])
    return " > ".join(calls)


def differ(sides: Sequence[Sequence[float]], step: float, paired: bool, alpha: float) -> bool:
    """Whether two variants' figures differ by more than their noise, and than their `step`."""
    before, after = sides
    low, high = sorted(sides, key=fmean)
    # Three rounds give a t-test little power, but need none to tell a thousand from nothing.
    if min(high) > 10 * max(*low, 10 * step):
        return True
    # Noise is in proportion, so logarithms suit it, wherever they exist.
    if min(*before, *after) > 0:
        before, after = ([math.log(value) for value in side] for side in sides)
        step /= fmean(low)
    if paired:
        changes = [b - a for a, b in zip(before, after, strict=True)]
        squared = variance(changes) / len(changes)
    else:
        squared = sum(variance(side) / len(side) for side in sides)
    error = max(math.sqrt(squared), step / math.sqrt(len(before)))
    critical = intervals.t_critical(min(map(len, sides)) - 1, alpha)
    return abs(fmean(after) - fmean(before)) > critical * error
