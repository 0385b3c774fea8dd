"""What the seconds of long samples show: the worst one, stalls, and a state that is not steady."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, median

from pipeline.analysis.findings import Finding, about_cells
from pipeline.model.sample import GAUGES, LONG_SECONDS, Cell, Sample

WORST_SECOND, STALLED = "worst_second_qps", "stalled_pct"
# A stall is a second with less than this share of its sample's usual rate.
_STALL = 0.5
# With fewer events in a second, chance alone would halve their number.
_FEWEST_EVENTS = 40
_STEADY_SECONDS = 10
# From the first third of a sample to its last for a rate, and from the second for a gauge.
_MOVING, _GROWING = 1.2, 1.25
# Lower levels slow nothing down.
_LEAST = {"checkpoint_age_bytes": 1e6, "dirty_pages": 100, "history_list_length": 1000}


def figures(samples: Iterable[Sample]) -> dict[str, float]:
    """Nothing unless the samples are long, and their events many."""
    rates, measured, stalled = list[float](), 0.0, 0.0
    for sample in filter(_is_telling, samples):
        rates += (own := _each_second(sample, "qps"))
        least, start = _STALL * max(median(own), fmean(own)), 0.0  # the mean, if most is a stall
        # A server that does not give its gauges makes one interval of several seconds.
        for number, interval in enumerate(sample.intervals, 1):
            length = max((end := interval.get("second", number)) - start, 0)
            measured, start = measured + length, end
            stalled += length * (interval.get("qps", least) < least)
    return {WORST_SECOND: min(rates), STALLED: 100 * stalled / measured} if measured else {}


def _is_telling(sample: Sample) -> bool:
    """One query can hold many events, as in a bulk insert, and one event many queries."""
    queries, events = (_each_second(sample, name) for name in ("qps", "tps"))
    is_long = len(queries) >= LONG_SECONDS
    return is_long and min(fmean(queries), fmean(events or queries)) >= _FEWEST_EVENTS


def _each_second(sample: Sample, name: str) -> list[float]:
    return [each[name] for each in sample.intervals if 0 <= each.get(name, -1) < math.inf]


def check(own: Mapping[tuple[Cell, str], Sequence[Sample]]) -> Iterator[Finding]:
    """`own` has the samples of each variant in each cell."""
    shares = {place: figures(samples).get(STALLED, 0) for place, samples in own.items()}
    worst = max(shares, key=shares.__getitem__, default=None)
    if worst and shares[worst]:
        yield from about_cells(
            "stalls",
            [place for place, share in shares.items() if share],
            f"Throughput fell below half its usual level in some seconds: at worst in"
            f" {shares[worst]:.2g}% of the time, for {worst[1]}.",
            "The timelines of `sqldyno report` show when, and --metric p99 judges the tail.",
        )
    moving = {place: what for place, samples in own.items() if (what := _still_moving(samples))}
    signs = dict.fromkeys(sign for each in moving.values() for sign in each)
    yield from about_cells(
        "not-steady",
        moving,
        f"The server had not reached a steady state when its rounds ended: {', '.join(signs)}.",
        "A longer run may be slower; try a longer --warmup or --time.",
    )


def _still_moving(samples: Sequence[Sample]) -> list[str]:
    """The signs that most of its rounds show."""
    signs = [sign for sample in samples for sign in _signs(sample)]
    return [sign for sign in dict.fromkeys(signs) if signs.count(sign) > len(samples) / 2]


def _signs(sample: Sample) -> Iterator[str]:
    if len(sample.intervals) < _STEADY_SECONDS:
        return
    first, middle, last = _thirds(_each_second(sample, "qps"))
    if _is_telling(sample):
        step = _MOVING**0.25  # so that one jump early on does not count
        if last > max(_MOVING * first, step * middle) and middle > first:
            yield "throughput was still rising"
        if last < min(first / _MOVING, middle / step) and middle < first:
            yield "throughput was still falling"
    for gauge, least in _LEAST.items():
        first, middle, last = _thirds(_each_second(sample, gauge))
        if last > max(_GROWING * middle, least) and middle > first:
            yield f"the {GAUGES[gauge]} was still growing"


def _thirds(values: Sequence[float]) -> list[float]:
    size = len(values) // 3
    return [fmean(part or [0]) for part in (values[:size], values[size:-size], values[-size:])]
