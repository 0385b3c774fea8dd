"""A warning together with the part of the table that it concerns."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from pipeline.model.sample import Caveat, Cell

_NAMED = 3


@dataclass(frozen=True)
class Finding:
    caveat: Caveat
    # Pairs of a cell and a variant, where None stands for all of them.
    places: frozenset[tuple[Cell | None, str | None]] = frozenset({(None, None)})

    def concerns(self, cell: Cell, *variants: str) -> bool:
        return any((at, name) in self.places for at in (cell, None) for name in (*variants, None))


def about_variants(code: str, message: str, variants: Iterable[str]) -> Finding:
    return Finding(Caveat(code, message), frozenset((None, name) for name in variants))


def about_cells(
    code: str, places: Collection[tuple[Cell, str]], cause: str, remedy: str
) -> Iterator[Finding]:
    """One warning for all the places where a thing was seen, or none if there are none."""
    if places:
        message = f"{cause} Seen in {listed(cell for cell, _ in places)}. {remedy}"
        yield Finding(Caveat(code, message), frozenset(places))


def listed(items: Iterable[object]) -> str:
    """The first few, without repeats. Semicolons part them, as a cell's name has commas."""
    names = list(dict.fromkeys(map(str, items)))
    rest = f"; and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return "; ".join(names[:_NAMED]) + rest
