"""The mutexes, latches and other locks behind the waits, each with the calls that waited for it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from pipeline.analysis.evidence import waits
from pipeline.analysis.evidence.figures import chain, shown
from pipeline.model.explanation import Calls, Evidence, LockTimes, LockWait, Wait

Rounds = Sequence[tuple[LockTimes, LockTimes]]

MOST_NAMED = 3
_SIDES = ("baseline", "candidate")
# A lock that did not change is worth a note if it takes this share of an event's time.
_LARGE = 0.1
# What any thread and any lock is made of, in the C and C++ libraries and in the servers.
_PRIMITIVE = re.compile(
    r"mutex|futex|pthread_|lll_|syscall|rw_?lock|rw_pr_|srw_|sux_lock|cond_(timed)?wait|sem_wait"
    r"|semaphore|os_event|sync_array|Interruptible_wait|(nano|u|my_|thread_)sleep|^std::|^\[lib"
    r"|^(__GI)?_*(libc_)?p?(select|poll)|^start_thread$|^_*clone3?$",
    re.I,
)


class _Lock:
    """Each variant's microseconds an event in each round, and in all rounds by stack."""

    def __init__(self, count: int) -> None:
        self.sides = [[0.0] * count, [0.0] * count]
        self.stacks = [defaultdict[Calls, float](float) for _ in self.sides]

    @property
    def change(self) -> float:
        return fmean(self.sides[1]) - fmean(self.sides[0])

    def stack(self, side: int) -> str:
        """The one that waits longest, as a sentence."""
        if not (own := self.stacks[side]):
            return ""
        calls = max(own, key=own.__getitem__)
        share = own[calls] / sum(own.values())
        return f" Stack{f' for {share:.0%} of it' * (share < 0.9)}: {chain(calls)}."


def rank(rounds: Rounds, splits: waits.Rounds, others: Sequence[Evidence]) -> list[Evidence]:
    """The largest first. `others` are the waits by their kind, of which only one that says what the
    lock is for stays ahead of it."""
    locks, scale = _by_name(rounds), waits.Scale(splits)
    # A lock that was renamed, or a wait that only moved, adds nothing to the sum.
    left = sum(lock.change for lock in locks.values())
    is_told = any(e.weight == waits.LEADING and e.name != Wait.OTHER_LOCKS for e in others)
    ordered = sorted(locks, key=lambda name: -locks[name].change * scale.whole)
    found: list[Evidence] = []
    for name in (name for name in ordered if name and scale.has_changed(locks[name].sides)):
        if left * scale.whole <= 0 or abs(left) < scale.least:
            break
        lock, shrunk, slower = locks[name], ordered[-1], scale.whole > 0
        left -= (change := min(lock.change, left, key=abs))
        text = scale.told(change) + lock.stack(slower)
        levels = [shown(fmean(side), "us") if any(side) else "not seen" for side in lock.sides]
        if shrunk and locks[shrunk].change / lock.change < -0.25:
            longer = shown(abs(locks[shrunk].change), "us")
            text += f" The {_SIDES[not slower]} waits {longer} longer for {shrunk}"
            is_swap = not any(lock.sides[not slower]) and not any(locks[shrunk].sides[slower])
            text += ", which may be the same by another name." if is_swap else "."
        weight = scale.weight(change, may_lead=not found)
        if weight == waits.LEADING:
            weight += -0.01 if is_told else 0.01
        found.append(Evidence("lock", name, levels[0], levels[1], text, change, weight))
    return found[:MOST_NAMED]


def longest(rounds: Rounds, splits: waits.Rounds) -> Iterator[str]:
    """For when no lock has changed beyond the noise."""
    locks = {name: lock for name, lock in _by_name(rounds).items() if name}
    for side, who in enumerate(_SIDES if locks else ()):
        time, name = max((fmean(lock.sides[side]), name) for name, lock in locks.items())
        if time > _LARGE * fmean(sum(pair[side].values()) for pair in splits):
            yield (
                f"The {who} waits longest for {name}: {shown(time, 'us')} an event."
                f"{locks[name].stack(side)}"
            )


def _by_name(rounds: Rounds) -> dict[str, _Lock]:
    """The waits of which nothing is known have an empty name."""
    locks = defaultdict[str, _Lock](lambda: _Lock(len(rounds)))
    for number, pair in enumerate(rounds):
        for side, times in enumerate(pair):
            for wait, time in times.items():
                name, calls = _named(wait)
                locks[name].sides[side][number] += time
                if calls:
                    locks[name].stacks[side][calls] += time
    return dict(locks)


def _named(wait: LockWait) -> tuple[str, Calls]:
    """By its variable, or else by the function that asked for it. The stack ends with that call."""
    calls = wait.calls
    own = [n for n, call in enumerate(calls) if call[0] != "[" and not _PRIMITIVE.search(call)]
    if not own:
        return f"a lock of {wait.variable}" if wait.is_part else wait.variable, ()
    function, inner = calls[own[-1]], calls[own[-1] + 1 :]
    calls = calls[: own[-1] + 2]
    if wait.variable and not wait.is_part:
        return wait.variable, calls
    is_timer = any(re.search("sleep|select|poll", call) for call in inner) or "sleep" in function
    what = f"a lock of {wait.variable}" if wait.variable else "a timer" if is_timer else "a lock"
    is_nameless = any(call[0] == "[" and not _PRIMITIVE.search(call) for call in inner)
    return f"{what} {'under' if is_nameless else 'in'} {function}", calls
