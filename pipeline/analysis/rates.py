"""Whether a variant kept up with a fixed rate."""

import math
from collections.abc import Iterator
from statistics import fmean

from pipeline.analysis.findings import Finding
from pipeline.analysis.series import Series, Table
from pipeline.model.sample import Caveat

_REACHED = 0.95


def fell_behind(series: Series) -> bool:
    """Arrivals are random, so a short sample may lack four deviations of its count by chance."""
    rates = [sample.metrics for sample in series.good.values()]
    rates = [each for each in rates if {"target_tps", "tps", "seconds"} <= each.keys()]
    due, done = (sum(m[key] * m["seconds"] for m in rates) for key in ("target_tps", "tps"))
    return done < _REACHED * due - 4 * math.sqrt(due)


def differ(baseline: Series, candidate: Series) -> bool:
    """Only separate runs can, as one run has one rate in a cell."""
    before, after = (set(side.values("target_tps")) for side in (baseline, candidate))
    return bool(baseline.good and candidate.good) and before != after


def check(table: Table) -> Iterator[Finding]:
    for cell, row in table.items():
        if behind := list(filter(fell_behind, row.values())):
            reached = ", ".join(
                f"{s.variant} reached {fmean(s.values('tps')):,.0f}" for s in behind
            )
            message = (
                f"The rate of {behind[0].values('target_tps')[0]:,.0f} events a second was not "
                f"reached in {cell}: {reached}. The latency is then that of a queue which grows "
                "as long as the run lasts. Lower the rate, or give more --threads."
            )
            places = frozenset((cell, series.variant) for series in behind)
            yield Finding(Caveat("rate-not-reached", message), places)
