"""Keeps a query from being blamed for what another query of its mix did to it.

A query that becomes slow evicts the others from the CPU's caches, and with several threads it makes
them wait for a core. No measure of their latency, not even the least, is free of that.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from pipeline.analysis.result import Comparison, DigestComparison
from pipeline.analysis.series import Table
from pipeline.analysis.verdicts import SIDE_EFFECT

# The most of another query's added time that a side effect can be. Caches alone gave up to 4%,
# and four threads on two cores up to 17%.
_ALONE, _WITH_THREADS = 0.1, 0.5
# A side effect is also smaller in proportion, while a common cause moves all queries alike.
_IN_PROPORTION = 0.75
# At a fixed rate, a quick query may wait for nearly all of a slow one before it.
_IN_A_QUEUE = 0.9
# With one thread, a digest of a log is held to have changed by itself from this ratio on.
_MOST_FOR_A_DIGEST = math.log(1.25)


def _is_a_latency(c: Comparison) -> bool:
    return bool(c.within) and c.metric.startswith("latency_")


def without_side_effects(comparisons: Sequence[Comparison], table: Table) -> list[Comparison]:
    def size(c: Comparison) -> tuple[float, float]:
        """The change in milliseconds, and as the logarithm of a ratio."""
        before, after = (
            fmean(table[c.cell][v].values(c.metric)) for v in (c.baseline, c.candidate)
        )
        return after - before, math.log(after / before)

    mixes = defaultdict(list)
    for c in comparisons:
        if _is_a_latency(c) and c.change_pct is not None:
            mixes[c.execution, c.candidate].append((c, *size(c)))

    def judged(c: Comparison) -> Comparison:
        if not (c.changed and _is_a_latency(c)):
            return c
        (time, ratio), share = size(c), _ALONE if c.threads == 1 else _WITH_THREADS
        is_own = c.threads == 1 and abs(ratio) > _MOST_FOR_A_DIGEST
        if isinstance(c, DigestComparison) and (c.plan_changed or is_own):
            return c
        for other, their_time, their_ratio in mixes[c.execution, c.candidate]:
            evident = their_time and (other.changed or abs(their_ratio) > math.log(1.5))
            if not evident:
                continue
            gross = other.regression == "shown" or other.verdict == "faster"
            queued = c.rate and gross and 0 < time / their_time < _IN_A_QUEUE
            if queued or (0 < time / their_time < share and ratio / their_ratio < _IN_PROPORTION):
                reason = f"it may be a side effect of {other.case}, which changed far more"
                c = replace(c, verdict="inconclusive", regression="open")
                return replace(c, withheld=SIDE_EFFECT, reason=reason)
        return c

    return list(map(judged, comparisons))
