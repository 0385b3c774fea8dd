"""The functions that gained or lost CPU time per query.

A general factor, the ratio of the typical function, is reported on its own. Otherwise the largest
function would head the list for every general slowdown. Any other must have changed beyond it, by a
paired t-test over the rounds with a pooled variance and Bonferroni's correction.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, median, median_low, variance

from pipeline.analysis import intervals
from pipeline.analysis.evidence.figures import ALPHA, shown
from pipeline.model.explanation import KERNEL, PER_QUERY, CpuProfile, Evidence

# The baseline's and the candidate's profile of each round.
Rounds = Sequence[tuple[CpuProfile, CpuProfile]]

MIN_ROUNDS = 2
MOST_NAMED = 15
GENERAL = "most functions"
# Smaller changes, as a share of the server's CPU time, are not worth reading about.
_SMALLEST = 0.002
# The samples, over all rounds, that a function needs to say how functions typically behave.
_WELL_SAMPLED = 50
# The rounds that the other functions' noise counts for, in judging one function's.
_BORROWED_ROUNDS = 4
# A function that takes so many times as long on one variant, in every round, needs no test.
_FAR = 10


class Timed:
    """The time per query of a function or a call path, from each round's pair of counts."""

    def __init__(self, name: str, samples: Sequence[Sequence[int]], rounds: Rounds) -> None:
        self.name = name
        self.counts = [sum(pair[side] for pair in samples) for side in (0, 1)]
        self.before, self.after = (
            [n[side] * p[side].sample_us for n, p in zip(samples, rounds, strict=True)]
            for side in (0, 1)
        )
        self.baseline, self.candidate = fmean(self.before), fmean(self.after)
        self.size = (self.baseline + self.candidate) / 2
        self.change = self.candidate - self.baseline
        # A count of samples varies by its square root, however steady the server is.
        sample_us = [fmean(pair[side].sample_us for pair in rounds) for side in (0, 1)]
        self.sampling = self.baseline * sample_us[0] + self.candidate * sample_us[1]

    def beyond(self, factors: Sequence[float]) -> list[float]:
        """Each round's change, less what the round's general factor accounts for."""
        return [b - k * a for a, b, k in zip(self.before, self.after, factors, strict=True)]

    def is_far_apart(self, factors: Sequence[float]) -> bool:
        """In every round. A few unsteady rounds give a t-test no power, and this needs none."""
        each = zip(self.before, self.after, factors, strict=True)
        rounds = [(k * a, b) if self.change > 0 else (b, k * a) for a, b, k in each]
        return max(self.counts) >= _WELL_SAMPLED and all(high > _FAR * low for low, high in rounds)


def rank(rounds: Rounds, per: str = PER_QUERY, paths: Sequence[Evidence] = ()) -> list[Evidence]:
    """Largest change first. `rounds` has MIN_ROUNDS or more."""
    own = [[_own_samples(profile) for profile in pair] for pair in rounds]
    names = sorted({name for pair in own for counts in pair for name in counts})
    functions = [Timed(name, [(a[name], b[name]) for a, b in own], rounds) for name in names]
    total = sum(function.baseline for function in functions)
    sampled = [f for f in functions if min(f.counts) >= _WELL_SAMPLED]
    factors = _general_factors(sampled, len(rounds))

    # Chosen by size, not by change, so that the correction need cover only these.
    tested = [f for f in functions if 2 * f.size >= _SMALLEST * total]
    general, plain = Test(sampled, factors), Test(sampled, [1.0] * len(rounds))
    found = []
    for function in tested:
        excess = general.change(function, ALPHA / len(tested))
        # One that stayed as it was while all the others slowed has not become faster.
        actual = plain.change(function, intervals.ALPHA)
        if excess * actual > 0 and (size := min(abs(excess), abs(actual))) >= _SMALLEST * total:
            found.append((size, _evidence(function, rounds, total, per)))
    whole = abs(sum(function.change for function in functions))
    # Under a path that has grown much, all functions are called more, which is no finding.
    if all(abs(path.change or 0) < whole / 2 for path in paths):
        found += _general(factors, total, per)
    found.sort(key=lambda pair: -pair[0])
    # Weighed against the whole change; but where gains and losses cancel, against the largest.
    scale = max([whole, 0.02 * total, *(s for s, _ in found)])
    return [
        replace(evidence, weight=0.4 + 0.4 * math.sqrt(size / scale))
        for size, evidence in found[:MOST_NAMED]
    ]


def _own_samples(profile: CpuProfile) -> Counter[str]:
    own = Counter[str]()
    for calls, count in profile.stacks.items():
        own[calls[-1]] += count
    return own


def _general_factors(sampled: Sequence[Timed], count: int) -> list[float]:
    """For each round, the candidate's time over the baseline's in the functions that are typical.

    A slower clock or a colder cache slows them all, and adds the most time to the largest.
    """
    if len(sampled) < 5:
        return [1.0] * count
    middle = median_low(f.candidate / f.baseline for f in sampled)
    typical = [
        f
        for f in sampled
        if abs(f.candidate - middle * f.baseline) <= 3 * math.sqrt(middle * f.sampling / count)
    ]
    sums = [
        (sum(f.before[index] for f in typical), sum(f.after[index] for f in typical))
        for index in range(count)
    ]
    return [after / before if before and after else middle for before, after in sums]


class Test:
    """A paired t-test whose variance leans on that of the other functions, as rounds are few."""

    def __init__(self, sampled: Sequence[Timed], factors: Sequence[float]) -> None:
        self._factors = factors
        # How far a function's time typically moves between rounds, squared, sampling aside.
        unsteady = [(variance(f.beyond(factors)) - f.sampling) / f.size**2 for f in sampled]
        self._unsteady = max(median(unsteady or [0]), 0.03**2)

    def change(self, function: Timed, alpha: float) -> float:
        """The mean change, or 0 if noise could have made it."""
        changes = function.beyond(self._factors)
        mean, own = fmean(changes), len(changes) - 1
        if function.is_far_apart(self._factors):
            return mean
        expected = function.sampling + self._unsteady * function.size**2
        pooled = (own * variance(changes) + _BORROWED_ROUNDS * expected) / (own + _BORROWED_ROUNDS)
        error = math.sqrt(max(pooled, function.sampling) / len(changes))
        critical = intervals.t_critical(own + _BORROWED_ROUNDS, alpha)
        return mean if abs(mean) > critical * error else 0.0


def _general(factors: Sequence[float], total: float, per: str) -> Iterator[tuple[float, Evidence]]:
    estimate = intervals.student([math.log(factor) for factor in factors], ALPHA / 2)
    if abs(estimate.mean) > max(estimate.radius, 0.01):
        change = total * estimate.change_pct / 100
        text = (
            f"The typical function takes {abs(estimate.change_pct):.1f}% "
            f"{'more' if change > 0 else 'less'} time {per}. Compiler flags, cache misses or "
            "more work of every kind do that."
        )
        yield abs(change), Evidence("function", GENERAL, text=text, change=change)


def _evidence(function: Timed, rounds: Rounds, total: float, per: str) -> Evidence:
    change = function.change
    text = f"{shown(change, 'us', '+')} {per}, {abs(change) / total:.1%} of the baseline's CPU"
    if caller := _caller(function, rounds):
        text += f", mostly under {caller}"
    text += "."
    if not all(function.counts):
        text += f" Seen only in the {'candidate' if change > 0 else 'baseline'}."
    before, after = (shown(time, "us") for time in (function.baseline, function.candidate))
    return Evidence("function", function.name, before, after, text, change)


def _caller(function: Timed, rounds: Rounds) -> str | None:
    """The nearest caller outside the kernel under which most of the change lies."""
    changes = defaultdict[str, float](float)
    for pair in rounds:
        for sign, profile in zip((-1, 1), pair, strict=True):
            for calls, count in profile.stacks.items():
                if calls[-1] == function.name:
                    named = (c for c in calls[-2::-1] if not c.endswith(KERNEL) and c[0] != "[")
                    changes[next(named, "")] += sign * count * profile.sample_us / len(rounds)
    caller = max(changes, key=lambda name: changes[name] / function.change)
    return caller if changes[caller] / function.change > 0.5 else None
