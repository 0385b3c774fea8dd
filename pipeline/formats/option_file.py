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
# Until MySQL 5.1, what stood in front of a variable's `name=value`.
_SET_VARIABLE = re.compile(
    r"(?:(?:--)?(?i:(?:loose[-_])?set[-_]var(?:iable)?)(?:\s*=|\s)|-O\s*=?|O\s*=)\s*(?=\S)"
)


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
    """Every option and include of every group, in order, duplicates too.

    An error does not quote its line, which may hold a password.
    """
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
                raise FormatError(
                    number, "this group's name lacks its ]", "Write it like [mysqld]."
                )
            group = line[1 : line.index("]")].strip().lower()
        elif group is None:
            raise FormatError(
                number, "this line comes before any group", "Put [mysqld] above the options."
            )
        else:
            yield _entry(number, group, line)


def _include(number: int, line: str) -> Include:
    match = re.fullmatch(r"!\s*include(dir)?\s+(.+)", line)
    if not match:
        raise FormatError(
            number, "this is not a directive", "Write !include FILE or !includedir FOLDER."
        )
    return Include(number, match[2], is_folder=bool(match[1]))


def without_comment(line: str) -> str:
    code = _BEFORE_COMMENT.match(line)
    assert code is not None
    return code[0]


def _entry(number: int, group: str, line: str) -> Entry:
    name, equals, value = (part.strip() for part in modern(without_comment(line)).partition("="))
    if not NAME.fullmatch(name):
        raise FormatError(
            number,
            "what stands before the = or alone on this line is not an option's name",
            "Write `name = value` or a bare `name`, with no dashes in front.",
        )
    value = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), _unquoted(value))
    return Entry(number, group, name, value if equals else None)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] in "'\"" and text[0] == text[-1] else text


def modern(setting: str) -> str:
    """`name=value` for `set-variable = name=value` or `-O name=value`. Others stay as they are."""
    while found := _SET_VARIABLE.match(setting.strip()):
        inner = _unquoted(setting.strip()[found.end() :])
        name, equals, value = (part.strip() for part in inner.partition("="))
        setting = f"{name}{equals}{value}"
    return setting


def setting(name: str, value: str | None) -> tuple[str, str | None]:
    """Like `modern`, for a name and a value that did not come from a file."""
    text = name if value is None else f"{name}={value}"
    if (new := modern(text)) == text:
        return name, value
    name, equals, value = new.partition("=")
    return name, _unquoted(value) if equals else None


def write(group: str, options: Iterable[tuple[str, str | None]]) -> str:
    """One group, quoted so that every value reads back as it is."""
    lines = [
        name if value is None else f'{name} = "{value.translate(_ESCAPED)}"'
        for name, value in options
    ]
    return "\n".join([f"[{group}]", *lines, ""])
