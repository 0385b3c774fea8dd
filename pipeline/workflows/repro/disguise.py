"""A statement for made-up data: each literal gives way to one that selects as many rows there."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipeline.formats import harmless, sql_digest, sql_text
from pipeline.formats.sql_clauses import RANGES, Comparison, Span, Statement
from pipeline.model.definitions import Definition
from pipeline.servers.connection import Client
from pipeline.system import files
from pipeline.workflows.repro import skew
from pipeline.workflows.repro.made_up import MadeUp

# A table's name and a column's, in lower case.
Place = tuple[str, str]
_FORMAT = re.compile(rb"(%[a-zA-Z]|[ ,./:;_%-]){,20}")
_WHEN = re.compile(rb"(?=\d{4}-\d\d-\d|\d\d:\d\d)(\d{4}-\d\d-\d\d)?[ T]?(\d\d:\d\d)?")
_ZONE = re.compile(
    rb"[-+]\d\d?:\d\d|UTC|GMT|SYSTEM|(Africa|America|Asia|Australia|Europe|Pacific|US)/\w+"
)
# Before a bracket whose numbers are those of a type.
_TYPES = ("decimal", "char", "binary", "datetime", "time", "float")
_MOST_ASKED, _LONGEST_SYNTAX = 1000, 6


class _Seen(NamedTuple):
    place: Place
    operator: str
    values: tuple[Span, ...]
    # The real rows that each value is above or, unless it is of a range, that one of them matches.
    rows: tuple[float, ...]


def tidied(sql: str, databases: Collection[str]) -> str:
    """On one line, and without comments or the names of these databases."""
    s, pieces, done = Statement(sql.encode(errors="surrogateescape")), list[bytes](), 0
    lost = {
        n + k for n in s.whole for k in (0, 1) if s.name(n) in databases and s.word(n + 1) == "."
    }
    lost -= {n + k for n in lost for k in (0, 1) if _is_a_table(s, n)}
    for at, token in enumerate(s.tokens):
        gap, done = s.sql[done : token.start], token.end
        hints = (
            each for each in re.findall(sql_text.HINTS, gap, re.S) if gap.lstrip()[:3] == b"/*+"
        )
        plain = [b" ".join(h.split()) for h in hints if b"?" not in sql_digest.words_of(h)]
        pieces += [
            b" ".join([b"", *plain, b""]) * bool(gap),
            s.text(range(at, at + 1)) * (at not in lost),
        ]
    return b"".join(pieces).strip(b"; ").decode(errors="surrogateescape")


def _is_a_table(s: Statement, at: int) -> bool:
    """A table may have its database's name, and then stands before its own columns too."""
    is_read = any(each.itself.start == at for each in s.sources)
    is_named = any(each.alias == s.name(at) for each in s.sources)
    return s.word(at) != "." and is_named and not is_read and s.word(at + 3) != "."


class Disguise:
    """It asks the real data what the statement's literals select, and keeps only those numbers."""

    def __init__(self, sql: str, client: Client, tables: Mapping[str, Definition]) -> None:
        self._statement = s = Statement(sql.encode(errors="surrogateescape"))
        self._client, self._tables = client, tables
        self._names = {*tables, *(name for each in tables.values() for name in each.names)}
        self._seen = [seen for c in s.comparisons if c.values and (seen := self._look(c))]

    def _look(self, comparison: Comparison) -> _Seen | None:
        s, name = self._statement, self._statement.unaliased(comparison.column)
        values = tuple(each for each in comparison.values if s.text(each).lower() != b"null")
        source = s.source_of(name, {key: table.names for key, table in self._tables.items()})
        if not (source and values):
            return None
        table, operator = self._tables[source.table], comparison.operator
        column = sql_text.quoted(name.column.encode(errors="surrogateescape"))
        texts = [s.text(each) for each in values[:_MOST_ASKED]]
        if operator in RANGES:
            conditions = [b"%b < %b" % (column, text) for text in texts]
        else:
            form = b"%b LIKE %b" if operator == "like" else b"%b IN (%b)"
            conditions = [form % (column, b",".join(texts))]
        counts = [skew.count(self._client, table, each) or 0 for each in conditions]
        rows = counts if operator in RANGES else [counts[0] / len(texts)]
        return _Seen((source.table, name.column), operator, values, tuple(rows))

    def sql(self, made: Mapping[Place, MadeUp], scale: float, *, hides: bool) -> str:
        """With `hides`, the literals that no column is compared with are replaced too."""
        s, edits = self._statement, dict[Span, str]()
        by_column = defaultdict[Place, list[_Seen]](list)
        for seen in self._seen:
            by_column[seen.place].append(seen)
        for place, own in by_column.items():
            edits |= _ranges(own, made[place], scale)
            edits |= self._matches(own, made[place], scale)
        new = {span: text.encode() for span, text in edits.items()}
        if hides:
            replaced = {at for span in new for at in span}
            new |= {k: v for k, v in _blurring(s, self._is_a_name) if k.start not in replaced}
        return s.edited(new.items()).decode(errors="surrogateescape")

    def _is_a_name(self, text: str) -> bool:
        return text.lower() in self._names

    def _matches(self, own: list[_Seen], made: MadeUp, scale: float) -> Iterator[tuple[Span, str]]:
        """Different values stay different, and equal ones equal."""
        ranks, taken = dict[bytes, int](), defaultdict[int, int](int)
        for seen in (each for each in own if each.operator not in RANGES):
            rows = seen.rows[0] * (scale if seen.rows[0] > 100 else 1)
            for span in seen.values:
                text, first = self._statement.text(span), made.first_rank(rows)
                if text not in ranks:
                    ranks[text], taken[first] = first + taken[first], taken[first] + 1
                is_pattern = seen.operator == "like"
                yield (
                    span,
                    made.like(text, round(rows)) if is_pattern else made.literal(ranks[text]),
                )


def _ranges(own: list[_Seen], made: MadeUp, scale: float) -> Iterator[tuple[Span, str]]:
    """The gaps between a column's ends are rounded, as an exact place could be the real id."""
    ends = [
        pair for s in own if s.operator in RANGES for pair in zip(s.rows, s.values, strict=True)
    ]
    real, place = 0.0, 0
    for rows, span in sorted(ends, key=lambda each: each[0]):
        real, place = rows, place + int(float(f"{skew.scaled(rows - real, scale):.2g}"))
        yield span, made.at(place)


def blurred(literal: bytes, is_harmless: Callable[[str], bool]) -> bytes:
    """One of the same kind. A number keeps only its first digit, and a text only its length."""
    if not (quoted := re.search(rb"""['"].*""", literal, re.S)):
        if literal.lower() in (b"null", b"?") or re.search(rb"0[xb]", literal, re.I):
            return b"0x00" if b"0" in literal else literal
        number = float(b"%.1g" % min(float(literal), 1e18))
        return b"%d" % number if literal.isdigit() else repr(number).encode()
    prefix, text = literal[: quoted.start()], sql_text.string_value(quoted[0])
    if prefix.lower().endswith((b"x", b"b")):
        return prefix + b"'00'"
    if _FORMAT.fullmatch(text) or is_harmless(text.decode(errors="replace")):
        return literal
    if when := _WHEN.match(text):
        parts = (b"2000-01-01" * bool(when[1]), b"00:00:00" * bool(when[2]))
        return prefix + b"'%b'" % b" ".join(parts).strip()
    if _ZONE.fullmatch(text):
        return prefix + b"'+00:00'"
    if text.startswith((b"$.", b"$[", b"{", b"[")):
        return prefix + (b"'$.k'" if text.startswith(b"$") else b"'{}'")
    return prefix + b"'%b'" % re.sub(rb"[^%]", b"x", text[:1000])


def _blurring(s: Statement, is_harmless: Callable[[str], bool]) -> Iterator[tuple[Span, bytes]]:
    """Of all its literals but those that are a part of its syntax."""
    own = (q.clauses.get(name, range(0))[2:] for q in s.queries for name in ("group", "order"))
    syntax = {
        each.start for keys in own for each in s.split(keys, ",") if s.text(each[:1]).isdigit()
    }
    syntax |= {
        n
        for at in s.ends
        if s.word(at - 1) in _TYPES and s.word(at - 2) in ("as", ",")
        for n in s.inside(at)
    }
    syntax |= {at + 1 for at in s.whole if s.word(at) in ("escape", "!", "partitions")}
    for at in (n for n in s.whole if s.word(n) == "?"):
        text = s.text(span := range(at, at + 1))
        yield (
            span,
            text if at in syntax and len(text) <= _LONGEST_SYNTAX else blurred(text, is_harmless),
        )


def blurred_text(sql: str, *, hides: bool) -> str:
    """SQL that is not timed, such as a session's. A setting keeps a value of the usual kind."""
    s = Statement(tidied(sql, ()).encode(errors="surrogateescape"))
    configures = s.word(0) == "set" and not re.search(rb"(?<!@)@(?!@)", s.sql)
    edits = _blurring(s, harmless.is_harmless if configures else lambda _: False)
    own = (
        e for e in edits if not (configures and harmless.is_quantity(files.decode(s.text(e[0]))))
    )
    return s.edited(own if hides else ()).decode(errors="surrogateescape")


def without_made_aliases(texts: Sequence[str], known: Collection[str]) -> Iterator[str]:
    """The views, which follow the statement. A server names a column after its expression, literals
    and all, so an alias stays only if it is a table's column or another of the texts uses it."""
    for number, sql in enumerate(texts[1:], 1):
        s = Statement(sql.encode(errors="surrogateescape"))
        others = (
            Statement(t.encode(errors="surrogateescape"))
            for n, t in enumerate(texts)
            if n != number
        )
        used = {o.name(at) for o in others for at in o.whole if o.word(at - 1) != "as"}
        aliases = (
            s.name(at + 1) for at in s.whole if s.word(at) == "as" and s.word(at + 1)[:1] == "`"
        )
        new = {name: b"c%d" % n for n, name in enumerate(aliases) if name not in {*known, *used}}
        edits = ((range(at, at + 1), new[s.name(at)]) for at in s.whole if s.name(at) in new)
        yield s.edited(edits).decode(errors="surrogateescape")
