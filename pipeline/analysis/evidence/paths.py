"""The call paths under which CPU time grew.

The slower variant's calls are followed from the outermost. Each is set against the other variant's
samples that came through the same functions. Where that variant lacks a function, which may be new,
renamed or no longer inlined, the function is set against all that only that variant does there. So
a path's growth is a lower bound, and a new name alone is no growth.

The trunk is the deepest path that holds most of the growth, and branches are the deepest that hold
a good part. Each must have grown by more than the server's other code did.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from pipeline.analysis.evidence.figures import ALPHA, chain, shown
from pipeline.analysis.evidence.functions import Rounds, Test, Timed
from pipeline.model.explanation import KERNEL, PER_QUERY, Calls, Evidence

MOST_BRANCHES = 3
# As shares of the growth in all.
_TRUNK, _BRANCH = 2 / 3, 0.1
# Of the faster variant's CPU time. Below that, the samples of a path are too few.
_SMALLEST = 0.02
# The samples outside a path that can say how much the other code slowed.
_FEWEST_OUTSIDE = 30
# Other code that takes longer than this has more work too, and does not just run slower.
_MOST_SLOWED = 2.0
# A branch is followed on through the functions that hold this share of its growth.
_ONWARD = 0.3


class _Piece(NamedTuple):
    """The samples of one stack in one round."""

    # Those that are still to be followed. The kernel's time stays with its caller.
    calls: Calls
    round: int
    samples: int
    in_kernel: bool


_Sides = tuple[list[_Piece], list[_Piece]]


@dataclass(frozen=True)
class _Path:
    calls: Calls
    # The faster variant's, then the slower one's.
    sides: _Sides
    timed: Timed
    growth: float
    # Whether the faster variant has its last function there.
    is_shared: bool

    def leads_to(self, other: "_Path") -> bool:
        return other is not self and other.calls[: len(self.calls)] == self.calls


class _Tree:
    """Of rounds in which the second variant is the slower."""

    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._all: _Sides = (self._pieces(0), self._pieces(1))
        self.whole = self._timed(self._all)
        self._least = max(_BRANCH * self.whole.change, _SMALLEST * self.whole.baseline)
        # Wherever it is called from: one that only has another caller has not grown.
        self._by_name = defaultdict[str, float](float)
        for side, sign in enumerate((-1, 1)):
            for piece in self._all[side]:
                time = sign * piece.samples * rounds[piece.round][side].sample_us / len(rounds)
                for name in set(piece.calls):
                    self._by_name[name] += time
        self.paths = list(self._under((), self._all, self.whole.change))

    def _pieces(self, side: int) -> list[_Piece]:
        return [
            _Piece(own := tuple(c for c in calls if not c.endswith(KERNEL)), at, n, own != calls)
            for at, pair in enumerate(self._rounds)
            for calls, n in pair[side].stacks.items()
        ]

    def _timed(self, sides: _Sides, *, kernel: bool = True) -> Timed:
        counts = [[0, 0] for _ in self._rounds]
        for side, pieces in enumerate(sides):
            for piece in pieces:
                counts[piece.round][side] += piece.samples * (kernel or not piece.in_kernel)
        return Timed("", counts, self._rounds)

    def _under(self, calls: Calls, sides: _Sides, most: float) -> Iterator[_Path]:
        """No call has grown by more than the `most` that its callers did."""
        fast, slow = sides
        called = Counter(piece.calls[:1] for piece in slow)
        unmatched = [piece for piece in fast if not piece.calls or piece.calls[:1] not in called]
        for (name,) in filter(None, called):
            own = _after(name, [piece for piece in slow if piece.calls[:1] == (name,)])
            if self._timed(([], own)).candidate < self._least:
                continue
            same = _after(name, [*(p for p in fast if p.calls[:1] == (name,)), *unmatched])
            # A stack that was cut short may belong anywhere.
            timed = self._timed(pair := (same or (unmatched if calls else fast), own))
            growth = min(timed.change, most, self._by_name[name])
            if growth >= self._least and name[0] != "[":
                yield _Path((*calls, name), pair, timed, growth, bool(same))
            # Nameless code is not one function, and so sets no bound.
            is_bound = same and name[0] != "["
            yield from self._under((*calls, name), pair, growth if is_bound else most)

    def factors(self, path: _Path) -> list[float]:
        """For each round, how much the code outside the path slowed. The kernel's would not."""
        whole, own = (self._timed(sides, kernel=False) for sides in (self._all, path.sides))
        if whole.counts[0] - own.counts[0] < _FEWEST_OUTSIDE:
            return [_MOST_SLOWED] * len(self._rounds)
        usual = (whole.candidate - own.candidate) / (whole.baseline - own.baseline)
        each = zip(whole.before, own.before, whole.after, own.after, strict=True)
        ratios = ((b - y) / (a - x) if a > x else usual for a, x, b, y in each)
        return [min(max(ratio, 1), _MOST_SLOWED) for ratio in ratios]

    def stands_out(self, path: _Path, factors: Sequence[float]) -> bool:
        alpha = ALPHA / len(self.paths)
        tests = (Test([], each) for each in (factors, [1.0] * len(factors)))
        return all(test.change(path.timed, alpha) > path.growth / 2 for test in tests)

    def onward(self, path: _Path) -> Calls:
        """The heaviest chain of functions beneath it, which need not call each other directly."""
        pieces, least, calls = path.sides[1], _ONWARD * path.growth, list[str]()
        while True:
            within = Counter[str]()
            for piece in pieces:
                within.update(dict.fromkeys(piece.calls, piece.samples))
            grown = (name for name, _ in within.most_common() if self._by_name[name] >= least)
            name = next((name for name in grown if name[0] != "[" and name not in calls), "")
            if self._timed(([], pieces := _after(name, pieces))).candidate < least:
                return tuple(calls)
            calls.append(name)


def _after(name: str, pieces: Sequence[_Piece]) -> list[_Piece]:
    """Those that go through the function, from there on."""
    return [
        piece._replace(calls=piece.calls[piece.calls.index(name) + 1 :])
        for piece in pieces
        if name in piece.calls
    ]


def rank(rounds: Rounds, per: str = PER_QUERY) -> list[Evidence]:
    """The trunk, if there is one, and then the largest branches."""
    is_gain = sum(after.total_us - before.total_us for before, after in rounds) < 0
    tree = _Tree([(after, before) for before, after in rounds] if is_gain else rounds)
    large = [path for path in tree.paths if path.growth >= _TRUNK * tree.whole.change]
    trunk = max(large, key=lambda path: len(path.calls), default=None)
    if trunk and not tree.stands_out(trunk, tree.factors(trunk)):
        trunk = None
    sure = [path for path in tree.paths if tree.stands_out(path, tree.factors(trunk or path))]
    ends = [path for path in sure if path is not trunk and not any(map(path.leads_to, sure))]
    ends.sort(key=lambda path: -path.growth)
    return [
        _evidence(path, trunk, tree, is_gain, per)
        for path in filter(None, (trunk, *ends[:MOST_BRANCHES]))
    ]


def _evidence(path: _Path, trunk: _Path | None, tree: _Tree, is_gain: bool, per: str) -> Evidence:
    change, share = -path.growth if is_gain else path.growth, path.growth / tree.whole.change
    calls = path.calls[len(trunk.calls) - 1 :] if trunk and trunk.leads_to(path) else path.calls
    text = (
        f"{shown(change, 'us', '+')} {per} with all that it calls, {share:.0%} of the change in "
        f"CPU time. Path: {chain(calls)}."
    )
    if path is not trunk and (onward := tree.onward(path)):
        text += f" Much of it goes on to {chain(onward)}."
    levels = [shown(fmean(side), "us") for side in (path.timed.before, path.timed.after)]
    if not path.is_shared:
        levels[0] = "not seen"
    old, new = levels[::-1] if is_gain else levels
    # With a trunk they are ahead of all counters, and behind a function that is the whole change.
    weight = 0.76 + 0.03 * share if trunk else 0.4 + 0.39 * math.sqrt(share)
    return Evidence("path", path.calls[-1], old, new, text, change, weight)
