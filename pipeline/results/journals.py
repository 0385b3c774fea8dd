"""A run's journal as lines, and what one copy of it has that another lacks."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pipeline.results.folder import JOURNAL


class Diverged(Exception):
    """Each copy has rounds that the other has not."""


def whole_lines(folder: Path) -> list[bytes]:
    """Without a last line that is torn, or still being written."""
    data = path.read_bytes() if (path := folder / JOURNAL).is_file() else b""
    return [line + b"\n" for line in data.split(b"\n")[:-1]]


def new_lines(mine: Sequence[bytes], theirs: Sequence[bytes]) -> list[bytes]:
    """The lines to add to `mine`. An earlier copy has none."""
    own, other = ([_identity(line) for line in lines] for lines in (mine, theirs))
    here, there = ([key for key in keys if key[0]] for keys in (own, other))
    if here[: len(there)] != there[: len(here)]:
        raise Diverged
    if len(there) < len(here):
        return []
    added, known, seen = [], set(own), 0
    for line, key in zip(theirs, other, strict=True):
        seen += key[0]
        if seen > len(here) if key[0] else key not in known:
            added.append(line)
    return added


def _identity(line: bytes) -> tuple[bool, str, tuple[float, ...]]:
    """Whether it belongs to the measuring, its kind, and its numbers: redaction changes texts."""
    try:
        record = json.loads(line)
        kind = str(record["kind"])
    except (ValueError, TypeError, KeyError):
        return False, "damaged", ()
    return kind not in ("explanation", "history"), kind, tuple(_numbers(record))


def _numbers(value: Any) -> Iterator[float]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers(item)
    elif isinstance(value, int | float) and value == value:  # NaN equals nothing
        yield value
