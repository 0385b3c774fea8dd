"""Reads from the run's servers what a statement works on, and makes scripts with data like it."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pipeline.formats import sql_text
from pipeline.measure.data import definitions, tables
from pipeline.model.definitions import Column, Definition
from pipeline.servers import Server
from pipeline.servers.connection import Client, Rejected
from pipeline.suites.block import Block
from pipeline.workflows.repro import disguise, made_up, skew
from pipeline.workflows.repro.disguise import Disguise, Place
from pipeline.workflows.repro.made_up import MadeUp
from pipeline.workflows.repro.script import Field, MadeTable, Script

MOST_REAL_ROWS = 200_000
_VIEWS = "SELECT table_name, view_definition FROM information_schema.views WHERE {}"
_PROGRAMS = (
    "SELECT routine_type, routine_name, routine_name FROM information_schema.routines "
    "WHERE routine_schema = DATABASE() UNION ALL SELECT 'TRIGGER', trigger_name, "
    "event_object_table FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
)
_BINARY = re.compile(r"\w*(binary|blob|point|polygon|linestring|collection)\b|bit|geometry")


@dataclass
class Schema:
    """What a block reaches, on one server. The tables are by their names in lower case."""

    tables: dict[str, Definition]
    views: list[str]
    programs: list[str]


@contextlib.contextmanager
def reading(server: Server, block: Block) -> Iterator[Client]:
    """In the block's database."""
    with tables.reader(server) as client:
        for sql in (each for each in block.session if each[:4].lower() == "use "):
            client.rows(sql.encode(errors="surrogateescape"))
        yield client


def schema(client: Client, block: Block) -> Schema:
    text = ";".join((*block.session, *block.before, *block.filled, *block.after))
    views = {
        name.lower(): f"CREATE VIEW {sql_text.quoted_name(name)} AS {sql}"
        for name, sql in definitions.texts(client, _VIEWS.format(tables.OWN))
    }
    waiting, found = definitions.texts(client, _PROGRAMS), Schema({}, [], [])
    while True:
        names = sql_text.names(";".join([text, *found.views, *found.programs]))
        more = [views.pop(name) for name in sorted(names & views.keys())]
        own = [each for each in waiting if each[2].lower() in names]
        if not (more or own):
            break
        # Each must be made after those that it names.
        found.views[:0], waiting = more, [each for each in waiting if each not in own]
        for kind, name, _ in own:
            sql = definitions.texts(client, f"SHOW CREATE {kind} {sql_text.quoted_name(name)}")[0][
                2
            ]
            found.programs.append(re.sub(r"DEFINER=\S+ ", "", sql, count=1))
    found.tables = definitions.named_in(client, ";".join([text, *found.views, *found.programs]))
    return found


class Original:
    """The tables are defined as both servers have them. What they differ in is left to each."""

    def __init__(self, client: Client, block: Block, other: Schema, *, hides: bool) -> None:
        """`client` is of one server, and `other` of the other. With `hides`, no script has any of
        the rows, literals or stored programs."""
        own, self._hides = schema(client, block), hides
        self._tables = {n: _agreed(t, other.tables.get(n, t)) for n, t in own.tables.items()}
        databases = {each.table.database.lower() for each in own.tables.values()}
        self._texts = [
            disguise.tidied(sql, databases) for sql in ("; ".join(block.filled), *own.views)
        ]
        self._disguises = [Disguise(sql, client, self._tables) for sql in self._texts]
        named = sql_text.names(";".join(self._texts))
        self._rows = {n: skew.count(client, table) or 0 for n, table in self._tables.items()}
        self._skews = {
            n: skew.read(client, t, self._rows[n], named) for n, t in self._tables.items()
        }
        session, before, after = (
            tuple(filter(None, (disguise.session_statement(sql, hides=hides) for sql in each)))
            for each in (block.session, block.before, block.after)
        )
        self._bare = Script((), (*own.programs,) * (not hides), session, "", before, after)
        self.most_rows = max(self._rows.values(), default=0)

    def made_up(self, scale: float, *, outliers: bool = True) -> Script:
        """With so many times the rows. A statement is likely to meet the `outliers`, which are
        values far longer than the rest, whether or not the real one did."""
        made: dict[Place, MadeUp] = {}
        own = tuple(self._made_up(name, scale, made, outliers) for name in self._tables)
        statement, *views = (each.sql(made, scale, hides=self._hides) for each in self._disguises)
        programs = (*self._bare.programs, *views)
        return replace(self._bare, tables=own, statement=statement, programs=programs)

    def _made_up(
        self, name: str, scale: float, made: dict[Place, MadeUp], outliers: bool
    ) -> MadeTable:
        table, real = self._tables[name], self._rows[name]
        rows = skew.scaled(real, scale)
        own = {
            column.name: MadeUp(
                column, self._skews[name][column.name].scaled(real, rows, scale), rows or 1, n
            )
            for n, column in enumerate(table.columns)
        }
        made |= {(name, key.lower()): each for key, each in own.items()}
        ranks = {key: each.rank() for key, each in own.items()} | _unique_ranks(table, own)
        fields = (
            Field(
                key,
                _definition(each.column, made_up.without_members(each.column.type)),
                each.sql(ranks[key], outliers=outliers),
            )
            for key, each in own.items()
        )
        return MadeTable(table.table.name, tuple(fields), table.indexes, _options(table), rows)

    def real(self, client: Client) -> Script:
        assert not self._hides
        own = tuple(_with_rows(client, table) for table in self._tables.values())
        programs = (*self._bare.programs, *self._texts[1:])
        return replace(self._bare, tables=own, statement=self._texts[0], programs=programs)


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


def _agreed(own: Definition, other: Definition) -> Definition:
    def column(one: Column) -> Column:
        theirs = other.names.get(one.name.lower(), one)
        if "json" in (one.type, theirs.type):
            return one._replace(type="json", collation="")
        first, second = (each.collation.replace("utf8mb3", "utf8") for each in (one, theirs))
        charset = first.partition("_")[0] * (first.partition("_")[0] == second.partition("_")[0])
        return one._replace(collation=first if first == second else charset)

    options = [
        each
        for each in own.options.split()
        if "=" in each and each.lower() in other.options.lower()
    ]
    engine = own.engine * (own.engine == other.engine)
    return replace(
        own, columns=tuple(map(column, own.columns)), engine=engine, options=" ".join(options)
    )


def _definition(column: Column, type: str) -> str:
    sorting = ("COLLATE " if "_" in column.collation else "CHARACTER SET ") + column.collation
    words = (type, sorting * bool(column.collation), "NULL" if column.is_nullable else "NOT NULL")
    own = " ".join(filter(None, (*words, "AUTO_INCREMENT" * ("auto_increment" in column.extra))))
    return own if type.startswith("timestamp") else own.replace(" NULL", "", column.is_nullable)


def _options(table: Definition) -> tuple[str, ...]:
    is_usual = table.engine in ("", "InnoDB")
    return (*[f"ENGINE={table.engine}"] * (not is_usual), *table.options.split())


def _with_rows(client: Client, table: Definition) -> MadeTable:
    def quoting(column: Column) -> str:
        name = sql_text.quoted_name(column.name)
        if _BINARY.match(column.type):
            return f"IFNULL(CONCAT('x''', HEX(CAST({name} AS BINARY)), ''''), 'NULL')"
        return f"REPLACE(QUOTE(CAST({name} AS CHAR)), CHAR(10), '\\\\n')"

    sql = (
        f"SELECT {', '.join(map(quoting, table.columns))} FROM {table.table} LIMIT {MOST_REAL_ROWS}"
    )
    rows = definitions.texts(client, sql)
    columns = zip(*rows, strict=True) if rows else [()] * len(table.columns)
    fields = (
        Field(c.name, _definition(c, c.type), v)
        for c, v in zip(table.columns, columns, strict=True)
    )
    partitions = []
    with contextlib.suppress(Rejected):
        created = definitions.texts(client, f"SHOW CREATE TABLE {table.table}")[0][1]
        partitions = re.findall(r"(?s)\n(?:/\*!\d+)? ?(PARTITION BY .*?)(?: \*/)?$", created)
    options = (*_options(table), *(" ".join(each.split()) for each in partitions))
    return MadeTable(table.table.name, tuple(fields), table.indexes, options, len(rows))
