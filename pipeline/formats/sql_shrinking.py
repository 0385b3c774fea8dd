"""Smaller statements that may still show what a statement shows. The boldest come first."""

import itertools
import math
from collections.abc import Iterator, Sequence

from pipeline.formats.sql_clauses import SET_OPERATORS, Query, Source, Span, Statement

Edits = list[tuple[Span, bytes]]

_OPTIONAL = ("where", "group", "having", "window", "order", "limit", "lock", "for")
_MODIFIERS = ("distinct", "straight_join", "sql_calc_found_rows", "sql_no_cache", "sql_cache")
# A longer list loses no less than an eighth at a time.
_SHORT_LIST, _MOST_PARTS = 32, 8


def smaller(sql: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each with what it has lost. That tells a try that was made before some other edit."""
    statement = Statement(sql)
    for edits in _edits(statement):
        if len(new := statement.edited(edits)) < len(sql) and new:
            yield new, b"\0".join(statement.text(span) + text for span, text in edits)


def _edits(s: Statement) -> Iterator[Edits]:
    for span in s.levels:
        yield from _fewer(s, s.split(span, ";"))
        yield from _fewer(s, _branches(s, span))
    for query in s.queries:
        if query.span != s.whole:
            yield [(s.whole, s.text(query.span))]
    for query in s.queries:
        yield from _of_query(s, query)
    for span in s.levels[1:]:
        if s.word(span.start - 2) == "in" and s.word(span.start) != "select":
            yield from _fewer(s, s.split(span, ","), alike=True)
        elif s.word(span.start) != "select":
            yield from _conditions(s, span)
            if s.word(span.start - 2) in ("where", "and", "or", "on", "having", "("):
                yield [(range(span.start - 1, span.stop + 1), s.text(span))]
    if s.word(0) == "with" and s.queries:
        yield [(range(s.queries[0].span.start), b"")]
        yield from _fewer(s, s.split(range(1, s.queries[0].span.start), ","))


def _branches(s: Statement, span: Span) -> list[Span]:
    parts = s.split(span, SET_OPERATORS)
    return [part[s.word(part.start) in ("all", "distinct") :] for part in parts]


def _of_query(s: Statement, query: Query) -> Iterator[Edits]:
    selected = query.clauses.get("select", range(0))[1:]
    while selected and s.word(selected.start) in _MODIFIERS:
        yield [(selected[:1], b"")]
        selected = selected[1:]
    yield from ([(query.clauses[name], b"")] for name in _OPTIONAL if name in query.clauses)
    yield from _fewer(s, s.split(selected, ","))
    for source in reversed(query.sources):
        yield from _without(s, query, source, selected)
    for name in ("where", "having"):
        yield from _conditions(s, query.clauses.get(name, range(0))[1:])
    for name, words in (("group", 2), ("order", 2), ("set", 1)):
        yield from _fewer(s, s.split(query.clauses.get(name, range(0))[words:], ","))
    yield from ([(selected, plain)] for plain in (b"1", b"COUNT(*)") if selected)
    for source in query.sources:
        yield from _conditions(s, source.condition[1:])
        yield [(source.hints, b"")]
        inner = (q for q in s.queries if q.span.start == source.itself.start + 1 and q.sources)
        for derived in inner:  # gives way to its first table
            table = derived.sources[0].itself[:1]
            yield [(range(source.itself.start, derived.span.stop + 1), s.text(table))]


def _without(s: Statement, query: Query, source: Source, selected: Span) -> Iterator[Edits]:
    """A table, with all that names it."""
    if len(query.sources) < 2:
        return
    edits: Edits = [(range(source.joining.start, source.condition.stop), b"")]
    conditions = [other.condition for other in query.sources if other is not source]
    if source is query.sources[0]:
        edits += [(query.sources[1].joining, b""), (conditions.pop(0), b"")]

    def names_it(span: Span) -> bool:
        return any(s.name(at) == source.alias and s.word(at + 1) == "." for at in span)

    def take_from(span: Span, items: Sequence[Span], instead: bytes = b"") -> None:
        if all(lost := list(map(names_it, items))):
            edits.append((span, instead))
        else:
            edits.extend(_leaving_out(items, lost))

    take_from(selected, s.split(selected, ","), b"1")
    for span in (query.clauses.get(name, range(0)) for name in ("where", "having")):
        take_from(span, s.split(span[1:], ["and"]))
    for span in conditions:
        take_from(span, s.split(span[1:], ["and"]), b"ON TRUE")
    for span in (query.clauses.get(name, range(0)) for name in ("group", "order")):
        take_from(span, s.split(span[2:], ","))
    yield edits


def _conditions(s: Statement, span: Span) -> Iterator[Edits]:
    yield from _fewer(s, alternatives := s.split(span, ["or"]))
    for each in alternatives:
        yield from _fewer(s, s.split(each, ["and"]))


def _fewer(s: Statement, items: Sequence[Span], *, alike: bool = False) -> Iterator[Edits]:
    """Without a half of the list, a quarter, and so on. If its items are `alike`, it makes no
    difference which are lost."""
    size, count = len(items), len(items)
    while size > 1 and (count <= _SHORT_LIST or size * _MOST_PARTS > count):
        size = math.ceil(size / 2)
        starts = reversed(range(0, count, size))
        for start in itertools.islice(starts, 1 if alike and count > _SHORT_LIST else None):
            yield _leaving_out(items, [start <= n < start + size for n in range(count)])


def _leaving_out(items: Sequence[Span], lost: Sequence[bool]) -> Edits:
    """Each goes with the separator before it or, at the start, with the one after it."""
    edits, at = [], 0
    for is_lost, group in itertools.groupby(lost):
        end = at + len(list(group))
        if is_lost and at:
            edits.append((range(items[at - 1].stop, items[end - 1].stop), b""))
        elif is_lost:
            edits.append((range(items[0].start, items[end].start), b""))
        at = end
    return edits
