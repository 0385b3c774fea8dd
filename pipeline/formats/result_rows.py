"""Checksums of a statement's rows that leave out what SQL leaves to the server."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# These differ from server to server, or from call to call. A replay fixes NOW() and the like.
_OF_THE_SERVER = re.compile(
    rb"^(?:show|explain|desc|describe|help|checksum|analyze|optimize|check|repair)\b"
    rb"|\b(?:information_schema|performance_schema|mysql \.|sys \.)|\b(?:rand|sysdate) \("
)
_CHANGING_VALUES = re.compile(
    rb"@@|\bcurrent_user\b|\b(?:uuid\w*|random_bytes|version|connection_id|\w*user|row_count) \("
)
_UNORDERED_TEXT = re.compile(rb"\b(?:group_concat|json_arrayagg|json_objectagg) \((?!.* order by )")
_COUNTS_ROWS = (b"insert", b"replace", b"update", b"delete")
_ORDER = re.compile(rb" order by (.*?)(?: limit .*| for .*| lock in .*| fetch .*| offset .*)?")
_COLUMN = re.compile(rb"(?:\S+ \. )*(\S+)(?: asc| desc)?")


class Column(NamedTuple):
    name: bytes
    # The last digits of a sum of such numbers depend on the order in which it was added up.
    is_approximate: bool


@dataclass(frozen=True)
class Rule:
    """What of a digest's result must be the same on every server."""

    count: bool = True
    content: bool = True
    counts_changes: bool = False
    is_sorted: bool = False
    # The names that it is sorted by, if all are plain columns.
    keys: tuple[bytes, ...] = ()
    has_limit: bool = False
    has_offset: bool = False


def rule(words: Sequence[bytes]) -> Rule:
    text, depth, outermost = b" ".join(words), 0, []
    if _OF_THE_SERVER.search(text) and words[0] not in _COUNTS_ROWS:
        return Rule(count=False, content=False)
    for word in words:
        depth += (word == b"(") - (word == b")")
        outermost += [word] * (depth == 0)
    outer = b" ".join(outermost)
    order = _ORDER.fullmatch(outer, max(outer.rfind(b" order by "), 0))
    columns = [_COLUMN.fullmatch(each) for each in order[1].split(b" , ")] if order else []
    is_arbitrary = words.count(b"limit") > text.count(b" order by ")
    return Rule(
        content=not (is_arbitrary or _CHANGING_VALUES.search(text) or _UNORDERED_TEXT.search(text)),
        counts_changes=words[0] in _COUNTS_ROWS,
        is_sorted=bool(order and order[1] != b"?"),
        keys=tuple(each[1] for each in columns if each) if all(columns) else (),
        has_limit=b" limit " in outer,
        has_offset=b" limit ? , " in outer or b" offset " in outer,
    )


class Checksums:
    """They are equal only within one process."""

    def __init__(self, rule: Rule) -> None:
        self._rule, self._rows, self._content, self._order = rule, 0, 0, 0
        self._may_tie = False

    def add(
        self, columns: Sequence[Column], rows: Iterable[Sequence[bytes | None]], changed: int
    ) -> None:
        """One result. Rows that are equal in their sort keys may come in any order. Where a LIMIT
        falls among such rows, it may choose any of them."""
        rule, names = self._rule, [column.name.lower() for column in columns]
        self._rows += changed * rule.counts_changes
        known = rule.keys and all(names.count(key) == 1 for key in rule.keys)
        places = [names.index(key) for key in rule.keys] if known else None
        self._may_tie |= rule.is_sorted and not known
        rounds = any(column.is_approximate for column in columns)
        # The checksum of the rows that tie with the latest, and whether no others came before.
        last, tied, is_first = None, 0, True
        for row in rows:
            row = tuple(map(_rounded, columns, row) if rounds else row)
            key = tuple(row[place] for place in places) if places else row
            if key != last and last is not None:
                self._content += 0 if places and is_first and rule.has_offset else tied
                tied, is_first = 0, False
            last, tied = key, tied + checksum(row)
            self._rows, self._order = self._rows + 1, hash((self._order, key))
        self._content += 0 if places and rule.has_limit else tied

    def result(self) -> tuple[int, int | None, int | None, bool]:
        """The number of rows, the checksums of their content and their order, and whether those
        can depend on ties."""
        rule = self._rule
        order = self._order if rule.content and rule.is_sorted else None
        content = self._content if rule.content else None
        return self._rows if rule.count else -1, content, order, self._may_tie


def checksum(row: object) -> int:
    """To be added up. Tuples' own hashes can have equal sums where rows have swapped values."""
    return hash(repr(row))


def _rounded(column: Column, value: bytes | None) -> bytes | None:
    return b"%.6g" % float(value) if column.is_approximate and value else value
