"""Splits a file of SQL, such as a dump, into its statements as the command-line client would."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline.formats.sql_digest import COMMENT, NAME, STRING
from pipeline.model.units import format_size

LONGEST = 256_000_000
# The first line of a recent mariadb-dump. It is for the client, and other clients stumble on it.
_SANDBOX = rb"/\*M?!999999\\-[^\n]*?\*/"
_GAP = re.compile(rb"(?:\s++|\xef\xbb\xbf|%b|%b)*" % (COMMENT, _SANDBOX), re.S)
_DELIMITER = re.compile(rb"delimiter[ \t]+(\S{1,15})[^\n]*", re.I)


class Statement(NamedTuple):
    line: int
    sql: bytes
    # Empty if the file ended first.
    delimiter: bytes


class TooLong(ValueError):
    def __init__(self, longest: int) -> None:
        super().__init__(f"a statement is longer than {format_size(longest)}, or never ends")


@functools.cache
def _statement(delimiter: bytes) -> re.Pattern[bytes]:
    end = rb"%b|\\[gG]" % re.escape(delimiter)
    plain = rb"[^'\"`\#/\\%b-]++" % re.escape(delimiter[:1])
    other = rb"(?!%b|/\*(?!M?!|\+))[^'\"`]" % end
    return re.compile(
        rb"((?>(?:%b|%b|%b|%b|%b)*))(?:%b)" % (plain, STRING, NAME, COMMENT, other, end), re.S
    )


def statements(chunks: Iterable[bytes], longest: int = LONGEST) -> Iterator[Statement]:
    """Comments between statements are left out, and so are the DELIMITER lines."""
    chunks, buffer, line, delimiter = iter(chunks), b"", 1, b";"
    while True:
        # A long statement is searched again after every refill, so each at least doubles it.
        more, wanted = b"", len(buffer)
        while len(more) <= wanted and (chunk := next(chunks, b"")):
            more += chunk
        buffer, at = buffer + more, 0
        while gap := _GAP.match(buffer, at):
            start = gap.end()
            if (found := _DELIMITER.match(buffer, start)) and more and found.end() == len(buffer):
                break
            first = line + buffer.count(b"\n", at, start)
            if found:
                delimiter = found[1]
            elif not (found := _statement(delimiter).match(buffer, start)):
                break
            elif found[1]:
                yield Statement(first, found[1], delimiter)
            line, at = first + buffer.count(b"\n", start, found.end()), found.end()
        if not more:
            if rest := buffer[start:].rstrip():
                yield Statement(line + buffer.count(b"\n", at, start), rest, b"")
            return
        if len(buffer := buffer[at:]) > longest:
            raise TooLong(longest)
