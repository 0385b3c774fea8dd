"""The profile rounds as one set of stacks for a flame graph, and what they fail to show."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

from pipeline.analysis.evidence.functions import Rounds
from pipeline.model.explanation import KERNEL, Calls, Stack

# A call that has a smaller share of both variants' time would be a pixel or two wide.
_SMALLEST = 0.002
_DEEPEST = 64
# With fewer samples of a variant, a function can gain 3% of the server's time and go unnamed.
_THIN = 8_000


def merge(rounds: Rounds) -> tuple[Stack, ...]:
    """The mean of the rounds. The time of calls that are too small stays with their caller."""
    times = defaultdict[Calls, list[float]](lambda: [0.0, 0.0])
    for pair in rounds:
        for side, profile in enumerate(pair):
            for calls, count in profile.stacks.items():
                times[calls[:_DEEPEST]][side] += count * profile.sample_us / len(rounds)
    within = defaultdict[Calls, float](float)
    for calls, both in times.items():
        for depth in range(len(calls) + 1):
            within[calls[:depth]] += sum(both)
    kept = defaultdict[Calls, list[float]](lambda: [0.0, 0.0])
    for calls, both in times.items():
        while within[calls] < _SMALLEST * within[()]:
            calls = calls[:-1]
        for side in (0, 1):
            kept[calls or ("[others]",)][side] += both[side]
    return tuple(Stack(calls, round(a, 6), round(b, 6)) for calls, (a, b) in sorted(kept.items()))


def _share(rounds: Rounds, wanted: Callable[[Calls], bool]) -> float:
    """Of the samples of the variant that has more of them."""
    sides = ([each for pair in rounds for each in pair[side].stacks.items()] for side in (0, 1))
    return max(sum(n for c, n in own if wanted(c)) / sum(n for _, n in own) for own in sides)


def have_callers(rounds: Rounds) -> bool:
    if not all(profile.stacks for pair in rounds for profile in pair):
        return False
    return _share(rounds, lambda calls: sum(not c.endswith(KERNEL) for c in calls) < 4) < 0.5


def blind_spots(rounds: Rounds) -> Iterator[str]:
    totals = [sum(sum(pair[side].stacks.values()) for pair in rounds) for side in (0, 1)]
    share = functools.partial(_share, rounds)
    if min(totals) < _THIN:
        yield (
            f"The profile has only {min(totals):,} samples of a variant, so it shows only large "
            "changes. Raise --rounds."
        )
    if not share(lambda calls: calls[-1].endswith(KERNEL)):
        yield (
            "The profile leaves out the time in the kernel. "
            "`sudo sysctl kernel.perf_event_paranoid=1` lets perf see it."
        )
    elif share(lambda calls: calls[-1] == KERNEL) > 0.02:
        yield (
            f"The kernel's function names are hidden, so its time is all under {KERNEL}. "
            "`sudo sysctl kernel.kptr_restrict=0` shows them."
        )
    if (nameless := share(lambda calls: calls[-1][0] == "[" and calls[-1] != KERNEL)) > 0.05:
        yield (
            f"Up to {nameless:.0%} of a server's time is in code without symbols, which goes by "
            "its file's name in brackets."
        )
