"""How much of a loss a change recovers. A cost is any metric, turned so that more is worse."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from pipeline.analysis.estimates import SPREADS
from pipeline.analysis.search import Candidate
from pipeline.model.sample import Schedule

# A trial is asked again while its answer is within so many standard errors of the question.
_UNSURE, MOST_TRIALS = 2, 6
# A trial is expected to spread so many times as far as a round, which counts for so many trials.
_NOISIER, _BORROWED = 1.7, 3


class Costs(NamedTuple):
    """In one round."""

    baseline: float
    candidate: float
    changed: float


def loss(rounds: Sequence[Costs]) -> float:
    """The share of the candidate's cost that the baseline does not have."""
    return -math.expm1(fmean(math.log(each.baseline / each.candidate) for each in rounds))


def recovered(rounds: Sequence[Costs]) -> float:
    saved = -math.expm1(fmean(math.log(each.changed / each.candidate) for each in rounds))
    return saved / max(loss(rounds), 1e-6)


def confirming(rounds: Sequence[Costs], schedule: Schedule) -> Candidate[Costs]:
    """Its score is the share that is recovered. The least noise is that of a round's ratio, on the
    part of the cost that is left."""
    left = 1 - recovered(rounds) * loss(rounds)
    least = SPREADS[schedule] * left / max(loss(rounds), 1e-6)
    return Candidate(recovered, least, rounds=tuple(rounds))


class Ratios:
    """Of trials: each change's costs over those without it. All share one estimate of the noise."""

    def __init__(self, schedule: Schedule = "turns") -> None:
        self._expected = _NOISIER * SPREADS[schedule]
        self._logs = defaultdict[Hashable, list[float]](list)

    def add(self, change: Hashable, ratio: float) -> None:
        self._logs[change].append(math.log(ratio))

    def count(self, change: Hashable) -> int:
        return len(self._logs[change])

    def mean(self, change: Hashable) -> float:
        return math.exp(fmean(self._logs[change]))

    def is_below(self, change: Hashable, ratio: float) -> bool | None:
        """None while its trials do not tell."""
        if not (own := self._logs[change]):
            return None
        gap = fmean(own) - math.log(max(ratio, 1e-9))
        return gap < 0 if abs(gap) > _UNSURE * self._spread / math.sqrt(len(own)) else None

    @property
    def _spread(self) -> float:
        squares = [(n - fmean(own)) ** 2 for own in self._logs.values() if own[1:] for n in own]
        freedom = sum(len(own) - 1 for own in self._logs.values() if own)
        return math.sqrt((sum(squares) + _BORROWED * self._expected**2) / (freedom + _BORROWED))
