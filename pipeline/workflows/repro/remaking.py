"""A real table once more for a script: with made-up rows, or with its own."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from pipeline.formats import sql_text
from pipeline.measure.data import definitions
from pipeline.model.definitions import Column, Definition
from pipeline.servers.connection import Client
from pipeline.workflows.repro import made_up
from pipeline.workflows.repro.made_up import MadeUp
from pipeline.workflows.repro.script import Field, MadeTable

MOST_REAL_ROWS = 200_000
_BINARY = re.compile(r"\w*(binary|blob|point|polygon|linestring|collection)\b|bit|geometry")
# In SHOW CREATE TABLE.
_GENERATED = re.compile(r"^  (`.+?`) .*? (GENERATED ALWAYS AS \(.*\) (?:VIRTUAL|STORED))", re.M)
_INDEX = re.compile(r"^  ((?:UNIQUE )?KEY (`.+?`) \(.*\))", re.M)
_PARTITIONING = re.compile(r"\n(?:/\*!\d+)? ?(PARTITION BY .*?)(?: \*/)?\Z", re.S)


def agreed(own: Definition, other: Definition) -> Definition:
    """As both servers have it. What they differ in is left to each one's defaults."""

    def column(one: Column) -> Column:
        theirs = other.names.get(one.name.lower(), one)
        if "json" in (one.type, theirs.type):
            return one._replace(type="json", collation="")
        first, second = (each.collation.replace("utf8mb3", "utf8") for each in (one, theirs))
        charset = first.partition("_")[0] * (first.partition("_")[0] == second.partition("_")[0])
        return one._replace(collation=first if first == second else charset)

    options = (o for o in own.options.split() if "=" in o and o.lower() in other.options.lower())
    own = replace(own, engine=own.engine * (own.engine == other.engine), options=" ".join(options))
    return replace(own, columns=tuple(map(column, own.columns)))


def with_made_up_rows(
    table: Definition,
    made: Mapping[str, MadeUp],
    rows: int,
    shown: Callable[[str], str],
    *,
    outliers: bool,
) -> MadeTable:
    """`made` is by the columns' names. `shown` gives an expression as the file may have it."""
    ranks = {name: each.rank() for name, each in made.items()} | _unique_ranks(table, made)
    columns = tuple(c._replace(type=made_up.without_members(c.type)) for c in table.columns)
    values = {name: each.sql(ranks[name], outliers=outliers) for name, each in made.items()}
    partitions = [_made_up_partitions(each, made, shown) for each in _partitioning(table)]
    return _table(replace(table, columns=columns), values, rows, shown, partitions)


def with_real_rows(client: Client, table: Definition) -> MadeTable:
    def quoting(column: Column) -> str:
        name = sql_text.quoted_name(column.name)
        if _BINARY.match(column.type):
            return f"IFNULL(CONCAT('x''', HEX(CAST({name} AS BINARY)), ''''), 'NULL')"
        return f"REPLACE(QUOTE(CAST({name} AS CHAR)), CHAR(10), '\\\\n')"

    each = ", ".join(map(quoting, table.columns))
    rows = definitions.texts(client, f"SELECT {each} FROM {table.table} LIMIT {MOST_REAL_ROWS}")
    values = {c.name: tuple(row[n] for row in rows) for n, c in enumerate(table.columns)}
    return _table(table, values, len(rows), str, _partitioning(table))


def _table(
    table: Definition,
    values: Mapping[str, str | tuple[str, ...]],
    rows: int,
    shown: Callable[[str], str],
    partitions: list[str],
) -> MadeTable:
    generated = dict(_GENERATED.findall(table.created))

    def fields() -> Iterator[Field]:
        for column in table.columns:
            if how := generated.get(sql_text.quoted_name(column.name)):
                yield Field(column.name, f"{_typed(column)} {shown(how)}", None)
            else:
                yield Field(column.name, _plain(column), values[column.name])

    plain = {sql_text.quoted_name(index.name) for index in table.indexes}
    others = (shown(sql) for sql, name in _INDEX.findall(table.created) if name not in plain)
    engine = [f"ENGINE={table.engine}"] * (table.engine not in ("", "InnoDB"))
    options = (*engine, *table.options.split(), *partitions)
    return MadeTable(table.table.name, (*fields(),), table.indexes, (*others,), options, rows)


def _typed(column: Column) -> str:
    sorting = (" COLLATE " if "_" in column.collation else " CHARACTER SET ") + column.collation
    return column.type + sorting * bool(column.collation)


def _plain(column: Column) -> str:
    """An old server's TIMESTAMP is NOT NULL unless it is told."""
    nulls = " NULL" * column.type.startswith("timestamp") if column.is_nullable else " NOT NULL"
    return _typed(column) + nulls + " AUTO_INCREMENT" * ("auto_increment" in column.extra)


def _partitioning(table: Definition) -> list[str]:
    return [" ".join(each.split()) for each in _PARTITIONING.findall(table.created)]


def _made_up_partitions(real: str, made: Mapping[str, MadeUp], shown: Callable[[str], str]) -> str:
    """Bounds are data. In their place, as many partitions share the rows out evenly."""
    head = real.split("PARTITION ")[1]
    key = next((m for name, m in made.items() if name.lower() in sql_text.names(head)), None)
    if not (count := real.count(" VALUES ")) or not key:
        return shown(real)
    name = sql_text.quoted_name(key.column.name)
    if not (head.startswith("BY RANGE") and re.match(r"\w*(int|char)\b|date", key.column.type)):
        return f"PARTITION BY KEY ({name}) PARTITIONS {count}"
    bounds = dict.fromkeys(
        [*(key.at(n * key.skew.rows // count) for n in range(1, count)), "MAXVALUE"]
    )
    each = [f"PARTITION p{n} VALUES LESS THAN ({bound})" for n, bound in enumerate(bounds)]
    return f"PARTITION BY RANGE COLUMNS ({name}) ({', '.join(each)})"


def _unique_ranks(table: Definition, made: Mapping[str, MadeUp]) -> dict[str, str]:
    """The later columns of a unique key count through the rows that share its first one's value."""
    ranks: dict[str, str] = {}
    for index in (each for each in table.indexes if each.kind in ("PRIMARY", "UNIQUE")):
        first, *rest = (made[name] for name in index.columns)
        if any(each.values == each.skew.rows for each in (first, *rest)):
            continue
        step = 1
        for each in reversed(rest):
            place = f"{first.place} DIV {step}".removesuffix(" DIV 1")
            ranks.setdefault(each.column.name, f"1 + {place} % {each.values}")
            step *= each.values or 1
    return ranks
