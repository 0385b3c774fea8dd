"""A statement's queries, with their clauses, tables and conditions, as places in its own text.

Nothing is printed anew, so what an edit does not touch stays as it was written. This is no full
grammar. Whatever is made with it is tried on a server before anyone sees it.
"""

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipeline.formats import sql_text

_TOKEN = re.compile(
    rb"\s++|%b|%b|(?P<value>\?|%b)|(?P<name>%b|(?!\d)%b++)|<=>|[<>!:]=|<>|%b++|."
    % (
        *(sql_text.COMMENT, sql_text.HINTS, sql_text.UNSIGNED_VALUE),
        *(sql_text.NAME, sql_text.LETTER, sql_text.LETTER),
    ),
    re.S | re.I,
)
_SKIPPED = re.compile(rb"\s|%b|%b" % (sql_text.COMMENT, sql_text.HINTS), re.S)
SET_OPERATORS = ("union", "except", "intersect")
_CLAUSES = ("from", "set", "where", "group", "having", "window", "order", "limit", "into", "lock")
_JOINING = ("natural", "inner", "cross", "left", "right", "outer", "join", "straight_join")
_INDEX_HINTS = ("use", "force", "ignore")
RANGES = ("<", "<=", ">", ">=", "between")
_COMPARING = ("=", "<=>", "<>", "!=", "like", "in", *RANGES)
_CLOCKS = ("now", "curdate", "current_date", "current_timestamp", "utc_date", "utc_timestamp")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ARITHMETIC = ("+", "-", "*", "/", "%", "div", "mod", "&", "|", "^")

# Of tokens.
Span = range


class Token(NamedTuple):
    start: int
    end: int
    kind: Literal["name", "value", "sign"]
    # In lower case. A quoted name keeps its quotes, so that it is never taken for a keyword.
    word: str


class Name(NamedTuple):
    """Of a column, in lower case."""

    qualifier: str
    column: str
    at: int


@dataclass(frozen=True)
class Source:
    """One of the things that a query reads."""

    # In lower case. A derived table has only an alias. A table's is its name, if it has no other.
    table: str
    alias: str
    # The words that join it to those before it, itself with its alias, its index hints, and its
    # ON or USING with that word.
    joining: Span
    itself: Span
    hints: Span
    condition: Span


@dataclass(frozen=True)
class Query:
    """A SELECT, an UPDATE or a DELETE."""

    span: Span
    # By its first word, each with that word.
    clauses: Mapping[str, Span]
    sources: tuple[Source, ...]


class Comparison(NamedTuple):
    column: Name
    operator: str
    # What it is compared with: literals, each with any sign, or another column.
    values: tuple[Span, ...] = ()
    other: Name | None = None


class Statement:
    def __init__(self, sql: bytes) -> None:
        self.sql = sql
        self.tokens = [
            Token(*each.span(), each.lastgroup or "sign", _word(each))  # type: ignore[arg-type]
            for each in _TOKEN.finditer(sql)
            if each.lastgroup or not _SKIPPED.match(each[0])
        ]
        self.whole = range(len(self.tokens))
        # By the place of a ( or a CASE, that of its end.
        self.ends, opened = dict[int, int](), list[int]()
        for at, token in enumerate(self.tokens):
            if token.word in ("(", "case"):
                opened.append(at)
            elif opened and (self.word(opened[-1]), token.word) in (("(", ")"), ("case", "end")):
                self.ends[opened.pop()] = at

    def word(self, at: int) -> str:
        return self.tokens[at].word if at in self.whole else ""

    def name(self, at: int) -> str:
        """Without quotes, or nothing if no name stands there."""
        is_name = at in self.whole and self.tokens[at].kind == "name"
        return _decoded(sql_text.unquoted(self.text(range(at, at + 1)))) if is_name else ""

    def text(self, span: Span) -> bytes:
        return self.sql[self.tokens[span[0]].start : self.tokens[span[-1]].end] if span else b""

    def edited(self, edits: Iterable[tuple[Span, bytes]]) -> bytes:
        """Each span gives way to its text. An empty one is a place to insert at, just after the
        token before it. A span inside an earlier one is left out."""
        pieces, done = [], 0
        for span, new in sorted(
            edits, key=lambda each: (each[0].start, bool(each[0]), -len(each[0]))
        ):
            before = self.tokens[span.start - 1].end if span.start else 0
            start = self.tokens[span.start].start if span and new else before
            if start >= done:
                pieces += [self.sql[done:start], new]
                done = self.tokens[span[-1]].end if span else start
                pieces += [b" "] * bool(span and not new and self._would_touch(start, done))
        return b"".join([*pieces, self.sql[done:]]).strip()

    def _would_touch(self, start: int, end: int) -> bool:
        return bool(
            re.fullmatch(sql_text.LETTER * 2, self.sql[start - 1 : start] + self.sql[end : end + 1])
        )

    def level(self, span: Span) -> Iterator[int]:
        """The places in it that are inside no brackets of its own."""
        at = span.start
        while at < span.stop:
            yield at
            at = self.ends.get(at, at) + 1

    def inside(self, bracket: int) -> Span:
        return range(bracket + 1, self.ends.get(bracket, bracket + 1))

    def split(self, span: Span, separators: Collection[str]) -> list[Span]:
        cuts, in_between = [span.start - 1], False
        for at in self.level(span):
            if self.word(at) in separators and not (in_between and self.word(at) == "and"):
                cuts.append(at)
            in_between = self.word(at) == "between" or (in_between and self.word(at) != "and")
        return [range(a + 1, b) for a, b in zip(cuts, [*cuts[1:], span.stop], strict=True)]

    @functools.cached_property
    def levels(self) -> list[Span]:
        """The whole, and the inside of each pair of brackets, the outer ones first."""
        return [self.whole, *(self.inside(at) for at in sorted(self.ends) if self.word(at) == "(")]

    @functools.cached_property
    def queries(self) -> list[Query]:
        """The outer ones first."""
        parts = (part for span in self.levels for part in self.split(span, (";", *SET_OPERATORS)))
        firsts = (
            (next((n for n in self.level(p) if self._begins_query(n)), None), p) for p in parts
        )
        return [self._query(range(at, part.stop)) for at, part in firsts if at is not None]

    def _begins_query(self, at: int) -> bool:
        is_first = self.word(at - 1) in ("", ";", ")")
        return self.word(at) == "select" or (self.word(at) in ("update", "delete") and is_first)

    def _query(self, span: Span) -> Query:
        starts = [span.start, *(at for at in self.level(span) if self._begins_clause(at))]
        ends = [*starts[1:], span.stop]
        clauses = {self.word(a): range(a, b) for a, b in zip(starts, ends, strict=True)}
        read = clauses.get("from") or clauses.get("update") or range(0)
        return Query(span, clauses, tuple(self._sources(read[1:])))

    def _begins_clause(self, at: int) -> bool:
        if self.word(at) == "for":
            return self.word(at + 1) in ("update", "share")
        return self.word(at) in _CLAUSES and self.word(at - 1) not in (".", "for", "character")

    def _sources(self, span: Span) -> Iterator[Source]:
        def joins(at: int) -> bool:
            is_call = self.word(at) in ("left", "right") and self.word(at + 1) == "("
            is_word = self.word(at) in _JOINING and self.word(at - 1) not in (".", "for")
            return self.word(at) == "," or (is_word and not is_call)

        starts = [at for at in self.level(span) if joins(at) and not joins(at - 1)]
        for start, stop in zip([span.start, *starts], [*starts, span.stop], strict=True):
            own = [at for at in self.level(range(start, stop)) if not joins(at)]
            if not own:
                continue
            condition = next((at for at in own if self.word(at) in ("on", "using")), stop)
            hints = next(
                (n for n in own if n < condition and self.word(n) in _INDEX_HINTS), condition
            )
            first = own[0] + 2 * (self.word(own[0] + 1) == ".")
            table = self.name(first) * (self.word(first + 1) != "(")
            yield Source(
                table,
                self.name(hints - 1) or table,
                *(range(start, own[0]), range(own[0], hints)),
                *(range(hints, condition), range(condition, stop)),
            )
            if self.word(first) == "(" and self.word(first + 1) not in ("select", "with"):
                yield from self._sources(self.inside(first))

    @property
    def sources(self) -> list[Source]:
        return [source for query in self.queries for source in query.sources]

    def column(self, at: int) -> Name | None:
        """The one whose name ends there."""
        if not (name := self.name(at)) or self.word(at + 1) in ("(", "."):
            return None
        return Name(self.name(at - 2) * (self.word(at - 1) == "."), name, at)

    def _column_from(self, at: int) -> Name | None:
        while self.word(at + 1) == ".":
            at += 2
        return None if self.word(at + 1) in _ARITHMETIC else self.column(at)

    def _value(self, at: int) -> Span:
        """Empty unless a literal stands there, or a time that is reckoned from now."""
        end = self.ends.get(at + 1, at) + 1
        while self.word(end) in ("+", "-") and self.word(end + 1) == "interval":
            end += 4
        if self.name(at) and any(self.word(n) in _CLOCKS for n in range(at, end)):
            return range(at, min(end, len(self.tokens)))
        end = at + (self.word(at) == "-")
        is_value = end in self.whole and self.tokens[end].kind == "value"
        return range(at, end + 1) if is_value else range(0)

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        """Two columns give one for each."""
        return [each for at in self.whole if self.word(at) in _COMPARING for each in self._at(at)]

    def _at(self, at: int) -> Iterator[Comparison]:
        operator, left = self.word(at), self.column(at - 1 - (self.word(at - 1) == "not"))
        is_selected = operator == "in" and self.word(at + 2) == "select"
        right = None if self._value(at + 1) else self._column_from(at + (3 if is_selected else 1))
        if left and right:
            yield Comparison(left, operator, other=right)
            yield Comparison(right, _MIRRORED.get(operator, operator), other=left)
        elif left:
            starts = [at + 1]
            if operator == "in":
                starts = [each.start for each in self.split(self.inside(at + 1), ",")]
            elif operator == "between" and (low := self._value(at + 1)):
                starts.append(low.stop + 1)
            yield Comparison(left, operator, tuple(filter(None, map(self._value, starts))))
        elif right and (value := self._value(at - 1)):
            yield Comparison(right, _MIRRORED.get(operator, operator), (value,))

    def source_of(self, name: Name, columns: Mapping[str, Collection[str]]) -> Source | None:
        """The table that has this column, given each table's. The nearest query's come first."""
        around = [query for query in reversed(self.queries) if name.at in query.span]
        near = [source for query in around for source in query.sources]
        having = [s for s in (*near, *self.sources) if name.column in columns.get(s.table, ())]
        named = (source for source in having if source.alias == name.qualifier)
        return next(named, having[0] if having else None)

    def unaliased(self, name: Name) -> Name:
        """The column that a derived table has given this name, or else itself."""
        places = (at for at in self.whole if self.word(at) == "as")
        found = (self.column(at - 1) for at in places if self.name(at + 1) == name.column)
        return next(filter(None, found), name)


def _word(match: re.Match[bytes]) -> str:
    return "?" if match.lastgroup == "value" else _decoded(match[0])


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape").lower()
