"""Puts hints into a statement. They work on its digest as on any of its executions."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pipeline.formats.sql_clauses import Query, Span, Statement


class Hint(NamedTuple):
    # After a table, in a /*+ */ comment of a query, as the order of a query's tables, or in front.
    place: Literal["table", "query", "order", "front"]
    text: str
    # The table's alias, or the query's number, from 0 for the outermost.
    of: str | int = 0


def hinted(sql: bytes, hints: Sequence[Hint]) -> bytes:
    """A hint for something that the statement lacks is left out."""
    for order in (hint for hint in hints if hint.place == "order"):
        statement = Statement(sql)
        for query in statement.queries[int(order.of) :][:1]:
            sql = statement.edited(_in_order(statement, query, order.text.split(", ")))
    statement, edits = Statement(sql), list[tuple[Span, bytes]]()
    for source in statement.sources:
        own = [h.text for h in hints if (h.place, h.of) == ("table", source.alias)]
        if own and source.table:
            edits += [(source.hints, b""), (source.hints[:0], _bytes(f" {' '.join(own)}"))]
    for number, query in enumerate(statement.queries):
        if own := [h.text for h in hints if (h.place, h.of) == ("query", number)]:
            edits.append((query.span[1:1], _bytes(f" /*+ {' '.join(own)} */")))
    front = "".join(f"{hint.text} " for hint in hints if hint.place == "front")
    # A server reads only the first such comment of a query.
    return _bytes(front) + statement.edited(edits).replace(b" */ /*+", b"")


def _in_order(s: Statement, query: Query, aliases: Sequence[str]) -> Iterator[tuple[Span, bytes]]:
    """Inner joins may be written in any order, with all their conditions on the last. The outer
    joins that follow them stay where they are."""
    words = [{s.word(at) for at in (*each.joining, *each.condition[:1])} for each in query.sources]
    inner = next(
        (n for n, w in enumerate(words) if w & {"left", "right", "natural", "using"}), None
    )
    if len(sources := query.sources[:inner]) < 2 or any(s.word(at) == "*" for at in _all(s, query)):
        return
    ordered = sorted(sources, key=lambda each: [*aliases, each.alias].index(each.alias))
    tables = (s.text(range(each.itself.start, each.hints.stop)) for each in ordered)
    conditions = [b"(%b)" % s.text(each.condition[1:]) for each in sources if each.condition]
    text = b" STRAIGHT_JOIN ".join(tables) + b" ON " * bool(conditions) + b" AND ".join(conditions)
    yield range(sources[0].itself.start, sources[-1].condition.stop), text


def _all(s: Statement, query: Query) -> Iterator[int]:
    """The start of each selected item. A bare * would give its columns in the new order."""
    return (item.start for item in s.split(query.clauses.get("select", range(0))[1:], ","))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
