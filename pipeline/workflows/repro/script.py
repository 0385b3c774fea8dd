"""The parts of a reproduction's file, any of which can be left out, and its text."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.formats import sql_script
from pipeline.formats.sql_text import quoted_name
from pipeline.model.definitions import Index

DATABASE = "sqldyno_repro"
_DIGITS, _NUMBERS = "repro_digits", "repro_numbers"
# The file stays within so many lines, its heading included, if its tables leave room.
_MOST_LINES, _HEADING, _MOST_EXECUTIONS, _FEWEST_EXECUTIONS = 39, 5, 8, 3
# It times a statement so often that this takes about so many milliseconds, or bytes.
_TIMED_MS, _TIMED_BYTES = 60, 20_000
_LINE_BYTES = 500_000


class Field(NamedTuple):
    name: str
    # What follows its name in CREATE TABLE.
    definition: str
    # SQL that makes its value from the row's number `n`, or else each row's literal. None if the
    # server generates it.
    values: str | tuple[str, ...] | None


@dataclass(frozen=True)
class MadeTable:
    name: str
    fields: tuple[Field, ...]
    indexes: tuple[Index, ...]
    # The definitions of those on an expression.
    expression_indexes: tuple[str, ...]
    options: tuple[str, ...]
    rows: int

    def with_only(self, names: Collection[str]) -> "MadeTable":
        """An index keeps the columns that it begins with. Then it may no longer be unique."""
        indexes = {}
        for index in self.indexes:
            count = len(list(itertools.takewhile(names.__contains__, index.columns)))
            if count == len(index.columns):
                indexes[index.kind, index.columns] = index
            elif count and index.kind in ("", "UNIQUE", "PRIMARY"):
                name = index.name.replace("PRIMARY", "first")
                own = Index(name, "", index.columns[:count], index.endings[:count])
                indexes.setdefault(("", own.columns), own)
        fields = tuple(each for each in self.fields if each.name in names)
        return replace(self, fields=fields, indexes=tuple(indexes.values()))

    def statements(self) -> Iterator[str]:
        name = quoted_name(self.name)
        parts = [f"{quoted_name(each.name)} {each.definition}" for each in self.fields]
        parts += [*map(_index, self.indexes), *self.expression_indexes]
        yield " ".join([f"CREATE TABLE {name} ({', '.join(parts)})", *self.options])
        given = {each.name: each.values for each in self.fields if each.values is not None}
        name += f" ({', '.join(map(quoted_name, given))})" * (len(given) < len(self.fields))
        values = list(given.values())
        if self.rows and (made := [each for each in values if isinstance(each, str)]):
            # Sorted apart, as a sort of the finished rows may not fit its buffer.
            numbers = (
                f"(SELECT n FROM {_NUMBERS} WHERE n < {self.rows} ORDER BY n LIMIT {self.rows}) n"
            )
            yield f"INSERT IGNORE INTO {name} SELECT {', '.join(made)} FROM {numbers}"
        elif self.rows:
            rows = [
                f"({','.join(row)})"
                for row in itertools.islice(zip(*values, strict=True), self.rows)
            ]
            step = max(_LINE_BYTES * len(rows) // sum(map(len, rows)), 1)
            for at in range(0, len(rows), step):
                yield f"INSERT IGNORE INTO {name} VALUES {','.join(rows[at : at + step])}"


def _index(index: Index) -> str:
    parts = (quoted_name(c) + e for c, e in zip(index.columns, index.endings, strict=True))
    name = f" {quoted_name(index.name)}" * (index.kind != "PRIMARY")
    return f"{index.kind} KEY{name} ({', '.join(parts)})".strip()


@dataclass(frozen=True)
class Script:
    tables: tuple[MadeTable, ...]
    # The statements that create views, routines and triggers.
    programs: tuple[str, ...]
    session: tuple[str, ...]
    # What is timed, and what is sent round each execution.
    statement: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    # On the candidate. 0 is for a statement that fails, and so is sent only once.
    milliseconds: float = 1

    def with_table(self, table: MadeTable) -> "Script":
        own = (table if each.name == table.name else each for each in self.tables)
        return replace(self, tables=tuple(own))

    def table(self, name: str) -> MadeTable:
        return next(each for each in self.tables if each.name == name)

    def opening(self) -> list[str]:
        lines = [f"DROP DATABASE IF EXISTS {DATABASE}; CREATE DATABASE {DATABASE}; USE {DATABASE};"]
        made = [t.rows for t in self.tables if any(isinstance(f.values, str) for f in t.fields)]
        if rows := max(made, default=0):
            places = range(len(str(rows - 1)))
            number = " + ".join(f"{10**n} * d{n}.d".removeprefix("1 * ") for n in places)
            digits = ", ".join(f"({each})" for each in range(10))
            tables = ", ".join(f"{_DIGITS} d{n}" for n in places)
            lines += [
                f"CREATE TABLE {_DIGITS} (d INT); INSERT INTO {_DIGITS} VALUES {digits};",
                f"CREATE VIEW {_NUMBERS} AS SELECT {number} AS n FROM {tables};",
            ]
        return lines

    def filling(self, tables: Sequence[MadeTable]) -> list[str]:
        lines = [f"{sql};" for table in tables for sql in table.statements()]
        names = ", ".join(quoted_name(table.name) for table in tables if table.rows)
        return lines + [f"ANALYZE TABLE {names};"] * bool(names)

    def creating(self) -> list[str]:
        return list(map(sql_script.ended, self.programs))

    def timing(self, most: int = _MOST_EXECUTIONS) -> list[str]:
        """The server's own clock times each execution, and the last line prints the quickest."""
        lines = [f"{sql};" for sql in self.session]
        if not self.milliseconds:
            return [*lines, *(f"{sql};" for sql in (*self.before, self.statement, *self.after))]
        count = min(_TIMED_MS / self.milliseconds, _TIMED_BYTES / len(self.statement), most)
        best = "SET @best = LEAST(@best, TIMESTAMPDIFF(MICROSECOND, @began, SYSDATE(6)))"
        each = (*self.before, "SET @began = SYSDATE(6)", self.statement, best, *self.after)
        lines += [
            "SET @best = 1e15;",
            *["; ".join(each) + ";"] * max(int(count), _FEWEST_EXECUTIONS),
        ]
        return [*lines, "SELECT VERSION() AS server, @best / 1000 AS milliseconds;"]

    def text(self) -> str:
        lines = [*self.opening(), *self.filling(self.tables), *self.creating()]
        taken = _HEADING + "\n".join(lines).count("\n") + 1 + len(self.session) + 2
        return "\n".join([*lines, *self.timing(min(_MOST_LINES - taken, _MOST_EXECUTIONS))]) + "\n"
