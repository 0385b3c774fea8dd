"""Search, then confirm: what is known of one of the candidates among which a search chooses.

Whatever ranks best of many was also lucky, so the trials that chose a candidate never judge it.
Its verdict comes only from the rounds that were measured once it had been chosen.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Generic, Self, TypeVar

from pipeline.analysis import intervals

# One measurement of a candidate: a sample, or a round's pair of them.
M = TypeVar("M")

# By the verdict. A few rounds can show what is wrong, but not that nothing is.
LEAST_ROUNDS = {True: 5, False: 3}
# At one look, for both verdicts together. Only a candidate that the trials misjudged can get a
# wrong one, so a search errs less often although it looks after every round.
_ALPHA = 0.04
# The rounds that the least spread counts for, beside those that were measured.
_BORROWED = 2


@dataclass(frozen=True)
class Candidate(Generic[M]):
    # Of some measurements together: by how much they pass, or with a minus fail.
    score: Callable[[Sequence[M]], float]
    # A few rounds may agree by chance, so their score is taken to spread about this far at least.
    least_spread: float
    # How much one round may flatter it, by missing what is rare and bad. It must pass by that too.
    unseen: float = 0
    trials: tuple[M, ...] = ()
    rounds: tuple[M, ...] = ()

    def having(self, measurement: M, *, is_trial: bool) -> Self:
        if is_trial:
            return replace(self, trials=(*self.trials, measurement))
        return replace(self, rounds=(*self.rounds, measurement))

    @cached_property
    def promise(self) -> float:
        """By all that was measured. It ranks the candidate, and is no verdict."""
        return self.score((*self.trials, *self.rounds))

    @cached_property
    def _confirming(self) -> tuple[float, float]:
        """The score of its rounds, and the sum of their squared deviations. That is the
        jackknife's, so a stall that alone makes the score gives no verdict, but one that recurs
        does."""
        rounds, count = self.rounds, len(self.rounds)
        without = [self.score(rounds[:n] + rounds[n + 1 :]) for n in range(count) if count > 1]
        squares = (intervals.spread(without) or 0) ** 2 * (count - 1) ** 3
        return self.score(rounds) if rounds else 0, squares

    def _needed(self, verdict: bool, more: int = 0, spread: float = 0) -> float:
        """The score that gives this verdict, after so many `more` rounds with that spread."""
        rounds = len(self.rounds) + more
        squares = _BORROWED * self.least_spread**2 + self._confirming[1] + more * spread**2
        freedom = _BORROWED + rounds - 1
        reach = intervals.t_critical(freedom, _ALPHA) * math.sqrt(squares / freedom)
        return (reach + self.unseen * verdict) / math.sqrt(rounds)

    @cached_property
    def interval(self) -> tuple[float, float, float]:
        """The score of its rounds, with the least and the most that it may be."""
        score, reach = self._confirming[0], self._needed(verdict=False)
        return score, score - reach, score + reach

    @cached_property
    def verdict(self) -> bool | None:
        """Whether it passes. None until its rounds show that it does, or that it does not."""
        score = self._confirming[0]
        is_shown = len(self.rounds) >= LEAST_ROUNDS[score > 0] and abs(score) > self._needed(
            score > 0
        )
        return score > 0 if is_shown else None

    def chance(self, verdict: bool, more: int, expected: NormalDist, spread: float) -> float:
        """That so many `more` rounds confirm the verdict, if the trials let that score be
        `expected`. A search drops the candidate whose chance no longer pays for them."""
        done = len(self.rounds)
        if not more or done + more < LEAST_ROUNDS[verdict]:
            return 0
        coming = NormalDist(expected.mean, math.hypot(expected.stdev, spread / math.sqrt(more)))
        final = (done * self._confirming[0] + more * coming) / (done + more)
        return 1 - (final if verdict else -final).cdf(self._needed(verdict, more, spread))
