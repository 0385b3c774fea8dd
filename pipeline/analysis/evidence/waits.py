"""The waits that changed, from each round's split of an event's time."""

from collections.abc import Sequence
from statistics import fmean

from pipeline.analysis.evidence.figures import ALPHA, differ, shown
from pipeline.model.explanation import SHARES, Evidence, TimeSplit, Wait

Rounds = Sequence[tuple[TimeSplit, TimeSplit]]
# A change is listed if it is at least this share of an event's time, and of the change in that.
_OF_THE_TIME, _OF_THE_CHANGE = 0.02, 0.1


def means(rounds: Rounds) -> dict[str, tuple[float, float]]:
    """For each share of an event's time, the baseline's and the candidate's microseconds."""

    def mean(share: str, side: int) -> float:
        return fmean(sum(pair[side][wait] for wait in SHARES[share]) for pair in rounds)

    found = {share: (mean(share, 0), mean(share, 1)) for share in SHARES}
    del found[Wait.CLIENT if any(found[Wait.QUEUE]) else Wait.QUEUE]
    return found


def rank(rounds: Rounds) -> list[Evidence]:
    """The largest first. One that outweighs the change in CPU time leads all that was measured."""
    sides = {wait: [[pair[side][wait] for pair in rounds] for side in (0, 1)] for wait in Wait}
    del sides[Wait.QUEUE]
    levels = {wait: (fmean(before), fmean(after)) for wait, (before, after) in sides.items()}
    changes = {wait: after - before for wait, (before, after) in levels.items()}
    whole, longest = sum(changes.values()), max(map(sum, zip(*levels.values(), strict=True)))
    # More work for the same cores also makes threads queue, which is then no cause of its own.
    queued_anyway = abs(changes[Wait.RUNNING]) > 0.25 * abs(changes[Wait.CORE]) * (
        levels[Wait.RUNNING][0] / max(levels[Wait.CORE][0], 1e-9)
    )
    found: list[Evidence] = []
    for wait, change in sorted(changes.items(), key=lambda pair: -abs(pair[1])):
        if wait in (Wait.RUNNING, Wait.CLIENT) or (wait == Wait.CORE and queued_anyway):
            continue
        least = max(_OF_THE_TIME * longest, _OF_THE_CHANGE * abs(whole))
        if change * whole <= 0 or abs(change) < least:
            continue
        own = sides[wait]
        if _is_plain(own, least) or differ(own, least / 10, True, ALPHA / len(Wait)):
            share = min(change / whole, 1)
            leads = not found and abs(change) > abs(changes[Wait.RUNNING])
            text = f"{shown(change, 'us', '+')} an event, {share:.0%} of the change in its time."
            old, new = (shown(level, "us") for level in levels[wait])
            weight = 0.92 if leads else 0.3 + 0.45 * share
            found.append(Evidence("wait", wait.value, old, new, text, change, weight))
    return found


def _is_plain(sides: Sequence[Sequence[float]], least: float) -> bool:
    """A disk's times vary too much for a test of three rounds, which a tripling does not need."""
    low, high = sorted(sides, key=fmean)
    return min(high) > max(3 * max(low), max(low) + least)
