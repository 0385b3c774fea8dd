"""MySQL and MariaDB option files (my.cnf), read by the server's own rules."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipeline.formats.readings import FormatError

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "s": " ", '"': '"', "'": "'", "\\": "\\"}
_ESCAPED = {ord(plain): f"\\{code}" for code, plain in _ESCAPES.items() if code not in "s'"}
# Everything before the first # outside quotes. A quote that is never closed runs to the end.
_BEFORE_COMMENT = re.compile(r"""(?:[^#'"]|'(?:\\.|[^'])*+'?|"(?:\\.|[^"])*+"?)*+""")


@dataclass(frozen=True)
class Entry:
    """`value` is None for a bare key. `group` is in lower case, as the server ignores its case."""

    line: int
    group: str
    name: str
    value: str | None


@dataclass(frozen=True)
class Include:
    line: int
    path: str
    is_folder: bool


def parse(text: str) -> Iterator[Entry | Include]:
    """Every option and include of every group, in order, duplicates too."""
    group = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip()
        if "\0" in line:
            raise FormatError(number, "this is not UTF-8 text", "Save the file as UTF-8.")
        if not line or line[0] in "#;":
            continue
        if line[0] == "!":
            yield _include(number, line)
        elif line[0] == "[":
            if "]" not in line:
                raise FormatError(number, f"'{line}' lacks its ]", "Write it like [mysqld].")
            group = line[1 : line.index("]")].strip().lower()
        elif group is None:
            raise FormatError(
                number, f"'{line[:60]}' comes before any group", "Put [mysqld] above the options."
            )
        else:
            yield _entry(number, group, line)


def _include(number: int, line: str) -> Include:
    match = re.fullmatch(r"!\s*include(dir)?\s+(.+)", line)
    if not match:
        raise FormatError(
            number, f"'{line}' is not a directive", "Write !include FILE or !includedir FOLDER."
        )
    return Include(number, match[2], is_folder=bool(match[1]))


def _entry(number: int, group: str, line: str) -> Entry:
    code = _BEFORE_COMMENT.match(line)
    assert code is not None
    name, equals, value = (part.strip() for part in code[0].partition("="))
    if not NAME.fullmatch(name):
        raise FormatError(
            number,
            f"{name[:60]!r} is not an option's name",
            "Write `name = value` or a bare `name`, with no dashes in front.",
        )
    if len(value) > 1 and value[0] in "'\"" and value[0] == value[-1]:
        value = value[1:-1]
    value = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), value)
    return Entry(number, group, name, value if equals else None)


def write(group: str, options: Iterable[tuple[str, str | None]]) -> str:
    """One group, quoted so that every value reads back as it is."""
    lines = [
        name if value is None else f'{name} = "{value.translate(_ESCAPED)}"'
        for name, value in options
    ]
    return "\n".join([f"[{group}]", *lines, ""])
