"""Statements that can be sent again and again, with what must be sent round them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.formats import sql_kinds

_READS = re.compile(
    r"(\s|/\*.*?\*/)*(\(|(SELECT|WITH|SHOW|SET|EXPLAIN|HANDLER|EXECUTE)\b)", re.I | re.S
)


@dataclass(frozen=True)
class Block:
    """A case, an excerpt of other work or, without a name, statements that make data."""

    name: str
    about: str
    statements: tuple[str, ...]
    # Keys of servers.dialect.FEATURES, `innodb` or `transactions`.
    needs: tuple[str, ...] = ()
    # Sent once: on its own connection, and on a second one that then stays open.
    session: tuple[str, ...] = ()
    other: tuple[str, ...] = ()
    # Sent around each execution, outside the timing. The rows of `check` belong to the answer.
    before: tuple[str, ...] = ()
    check: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    protocol: str = "text"
    values: tuple[int | str, ...] = ()
    waits: bool = False
    # Whether servers may differ in all but the number of its rows.
    counts_only: bool = False
    # Whether a server may start threads for it.
    parallel: bool = False

    @property
    def writes(self) -> bool:
        return bool(self.before or self.other) or not all(map(_READS.match, self.statements))

    @property
    def filled(self) -> tuple[str, ...]:
        """Its statements, with any values in place of the first one's question marks."""
        values, (first, *rest) = map(repr, self.values), self.statements
        return re.sub(r"\?", lambda _: next(values), first) if self.values else first, *rest


def alone(name: str, sql: str, session: Iterable[str]) -> Block:
    """One statement of other work. What it writes is rolled back."""
    writes = not sql_kinds.only_reads(sql) and not sql.lstrip().lower().startswith("show")
    before, after = ("BEGIN",) * writes, ("ROLLBACK",) * writes
    return Block(
        name, "", (sql,), session=(*session,), before=before, after=after, counts_only=True
    )
