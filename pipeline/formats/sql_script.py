"""Splits a file of SQL, such as a dump, into its statements as the command-line client would."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline.formats.sql_text import COMMENT, NAME, STRING, VERSIONED, repeated, string_pattern
from pipeline.model.units import format_size

LONGEST, _LONGEST_SET = 256_000_000, 4000
# The first line of a recent mariadb-dump. It is for the client, and other clients stumble on it.
_SANDBOX = rb"/\*M?!999999\\-[^\n]*?\*/"
# What the tools say on their standard error while all goes well. `2>&1` puts it in the file, and
# so does `docker exec -t`. They read tablespaces only for NDB and for general tablespaces.
_CHATTER = (
    rb"(?i:enter password:|(?:(?:\S++(?<=:) )?(?:\[warning\]|warning:|deprecated program"
    rb"|ignoring input|error: [^\n]*?when trying to dump tablespaces)"
    rb"|in order to ensure a consistent backup|default(?:ed|ing) container )[^\n]*+)"
)
_GAP = re.compile(rb"(?:\s++|\xef\xbb\xbf|%b|%b|%b)*" % (COMMENT, _SANDBOX, _CHATTER), re.S)
_SETS_THE_MODE = re.compile(
    rb"(?:%b\s*+)?set\s(?!\s*statement\b).*sql_mode" % VERSIONED, re.I | re.S
)
_ASSIGNMENT = re.compile(
    rb"((?:global\s+)?[@\w.]++)\s*:?=((?:%b|\((?:%b|[^)])*\)|[^,])*)" % (STRING, STRING), re.S
)
_SESSION = re.compile(rb"@@(?:session\.|local\.)?")


class Statement(NamedTuple):
    line: int
    sql: bytes
    # Empty if the file ended first.
    delimiter: bytes


class TooLong(ValueError):
    def __init__(self, longest: int) -> None:
        super().__init__(f"a statement is longer than {format_size(longest)}, or never ends")


@functools.cache
def _statement(delimiter: bytes, escapes: bool) -> re.Pattern[bytes]:
    end = rb"%b|\\[gG]" % re.escape(delimiter)
    plain = rb"[^'\"`\#/\\%b-]++" % re.escape(delimiter[:1])
    other = rb"(?!%b|/\*(?!M?!|\+))[^'\"`]" % end
    part = b"|".join((plain, string_pattern(escapes=escapes), NAME, COMMENT, other))
    return re.compile(rb"(%b)(?:%b)" % (repeated(part), end), re.S)


@functools.cache
def _command(delimiter: bytes) -> re.Pattern[bytes]:
    """The client's commands that need no delimiter, as they end with their line."""
    return re.compile(
        rb"delimiter[ \t]+(\S{1,15})[^\n]*|((?:source|\\\.)[ \t](?:(?!%b)[^\r\n])*"
        rb"|use[ \t]+(?:%b|\w+)(?=[ \t]*\r?\n))" % (re.escape(delimiter), NAME),
        re.I,
    )


def _still_escapes(sql: bytes, unescaped: set[bytes]) -> bool:
    """Keeps `unescaped` to the variables that hold NO_BACKSLASH_ESCAPES. A dump sets the sql_mode
    of each routine before it, and restores the former one from a variable."""
    for name, value in _ASSIGNMENT.findall(_SESSION.sub(b"", sql.lower())):
        if b"no_backslash_escapes" in value:
            holds = b"replace" not in value
        else:
            holds = not unescaped.isdisjoint(re.findall(rb"[@\w.]+", value))
        (unescaped.add if holds else unescaped.discard)(name)
    return b"sql_mode" not in unescaped


def statements(
    chunks: Iterable[bytes], longest: int = LONGEST, delimiter: bytes = b";"
) -> Iterator[Statement]:
    """Comments between statements are left out, and so are the DELIMITER lines."""
    chunks, buffer, line = iter(chunks), bytearray(), 1
    escapes, unescaped = True, set[bytes]()
    while True:
        # A long statement is searched again after every refill, so each adds at least a half.
        wanted, at = len(buffer) * 3 // 2, 0
        while len(buffer) <= wanted and (more := next(chunks, b"")):
            buffer += more
        ending, command = _statement(delimiter, escapes), _command(delimiter)
        while gap := _GAP.match(buffer, at):
            start = gap.end()
            if (found := command.match(buffer, start)) and more and found.end() + 16 > len(buffer):
                break
            first = line + buffer.count(b"\n", at, start)
            if found and found[2]:
                yield Statement(first, found[2], delimiter)
            elif found:
                ending, command = _statement(delimiter := found[1], escapes), _command(delimiter)
            elif not (found := ending.match(buffer, start)):
                break
            elif sql := found[1]:
                if _SETS_THE_MODE.match(sql, 0, _LONGEST_SET):
                    escapes = _still_escapes(sql[:_LONGEST_SET], unescaped)
                    ending = _statement(delimiter, escapes)
                yield Statement(first, sql, delimiter)
            line = first + buffer.count(b"\n", start, at := found.end())
        if not more:
            line, rest = line + buffer.count(b"\n", at, start), bytes(memoryview(buffer)[start:])
            buffer.clear()
            if rest := rest.rstrip():
                yield Statement(line, rest, b"")
            return
        del buffer[:at]
        if len(buffer) > longest:
            raise TooLong(longest)


def ended(sql: str) -> str:
    """One statement, as a client reads it from a file. A stored program's may hold semicolons."""
    bare = re.sub(b"|".join((STRING, NAME, COMMENT)), b"", sql.encode(errors="replace"), flags=re.S)
    is_compound = bare[:7].upper() == b"CREATE " and b";" in bare
    return f"DELIMITER //\n{sql}//\nDELIMITER ;" if is_compound else f"{sql};"
