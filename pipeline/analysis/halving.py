"""Finds the few of many things that something needs, by trying it without half of them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def fewest(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """`holds` is true of all the items, and is never asked that. What comes first goes first.

    One among n takes about 1.5 log2(n) tries. Each item that is kept was missed in a try of its
    own."""
    kept = list(range(len(items)))

    def drop(some: range, *, is_needed: bool = False) -> bool:
        rest = [place for place in kept if place not in some]
        if not (is_needed and len(some) > 1) and holds([items[place] for place in rest]):
            kept[:] = rest
            return True
        if half := len(some) // 2:
            drop(some[half:], is_needed=drop(some[:half]))
        return False

    if items:
        drop(range(len(items)))
    return [items[place] for place in kept]
