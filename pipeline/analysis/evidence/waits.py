"""The waits that changed, from each round's split of an event's time."""

from collections.abc import Sequence
from statistics import fmean

from pipeline.analysis.evidence.figures import ALPHA, differ, shown
from pipeline.model.explanation import SHARES, Evidence, TimeSplit, Wait

Rounds = Sequence[tuple[TimeSplit, TimeSplit]]
# A change is listed if it is at least this share of an event's time, and of the change in that.
_OF_THE_TIME, _OF_THE_CHANGE = 0.02, 0.1
# The weight of a wait that outweighs the change in CPU time. It leads all that was measured.
LEADING = 0.92


def means(rounds: Rounds) -> dict[str, tuple[float, float]]:
    """For each share of an event's time, the baseline's and the candidate's microseconds."""

    def mean(share: str, side: int) -> float:
        return fmean(sum(pair[side][wait] for wait in SHARES[share]) for pair in rounds)

    found = {share: (mean(share, 0), mean(share, 1)) for share in SHARES}
    del found[Wait.CLIENT if any(found[Wait.QUEUE]) else Wait.QUEUE]
    return found


class Scale:
    """What a change in one wait is measured against."""

    def __init__(self, rounds: Rounds) -> None:
        self.sides = {w: [[pair[side][w] for pair in rounds] for side in (0, 1)] for w in Wait}
        del self.sides[Wait.QUEUE]
        levels = {wait: (fmean(old), fmean(new)) for wait, (old, new) in self.sides.items()}
        changes = {wait: after - before for wait, (before, after) in levels.items()}
        self.whole, self._running = sum(changes.values()), abs(changes[Wait.RUNNING])
        longest = max(map(sum, zip(*levels.values(), strict=True)))
        self.least = max(_OF_THE_TIME * longest, _OF_THE_CHANGE * abs(self.whole))
        # More work for the same cores also makes threads queue, which is then no cause of its own.
        queued_anyway = self._running > 0.25 * abs(changes[Wait.CORE]) * (
            levels[Wait.RUNNING][0] / max(levels[Wait.CORE][0], 1e-9)
        )
        no_cause = (Wait.RUNNING, Wait.CLIENT, *[Wait.CORE] * queued_anyway)
        # Of the waits that can be a cause.
        self.changes = {wait: change for wait, change in changes.items() if wait not in no_cause}

    def has_changed(self, sides: Sequence[Sequence[float]]) -> bool:
        change = fmean(sides[1]) - fmean(sides[0])
        if change * self.whole <= 0 or abs(change) < self.least:
            return False
        least = self.least
        return _is_plain(sides, least) or differ(sides, least / 10, True, ALPHA / len(Wait))

    def told(self, change: float) -> str:
        share = min(change / self.whole, 1)
        return f"{shown(change, 'us', '+')} an event, {share:.0%} of the change in its time."

    def weight(self, change: float, *, may_lead: bool) -> float:
        leads = may_lead and abs(change) > self._running
        return LEADING if leads else 0.3 + 0.45 * min(change / self.whole, 1)


def may_matter(rounds: Rounds) -> bool:
    """Whether any wait is long enough, on either variant, for further rounds to list it."""
    scale = Scale(rounds)
    return any(max(map(max, scale.sides[wait])) > scale.least / 2 for wait in scale.changes)


def rank(rounds: Rounds) -> list[Evidence]:
    """The largest first."""
    scale, found = Scale(rounds), list[Evidence]()
    for wait, change in sorted(scale.changes.items(), key=lambda pair: -abs(pair[1])):
        if scale.has_changed(scale.sides[wait]):
            old, new = (shown(fmean(side), "us") for side in scale.sides[wait])
            weight = scale.weight(change, may_lead=not found)
            found.append(Evidence("wait", wait.value, old, new, scale.told(change), change, weight))
    return found


def _is_plain(sides: Sequence[Sequence[float]], least: float) -> bool:
    """A disk's times vary too much for a test of three rounds, which a tripling does not need."""
    low, high = sorted(sides, key=fmean)
    return min(high) > max(3 * max(low), max(low) + least)
