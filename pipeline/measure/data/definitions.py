"""The columns and indexes of the tables that a statement names, as a server has them."""

import itertools
import re
from collections.abc import Iterable

from pipeline.formats import sql_text
from pipeline.measure.data import tables
from pipeline.model.answers import Table
from pipeline.model.definitions import Column, Definition, Index
from pipeline.servers.connection import Client


def named_in(client: Client, sql: str) -> dict[str, Definition]:
    """By their names in lower case. One of the connection's database hides those of others."""
    names, found = sql_text.names(sql), {}
    for database, name, engine, options, is_near in texts(
        client,
        "SELECT table_schema, table_name, engine, create_options, table_schema <=> DATABASE() "
        f"FROM information_schema.tables WHERE engine IS NOT NULL AND {tables.OWN} ORDER BY 5",
    ):
        if name.lower() in names and (is_near == "1" or database.lower() in names):
            found[name.lower()] = Table(database, name), engine, options
    return {name: _read(client, *each) for name, each in found.items()}


def texts(client: Client, sql: str) -> list[list[str]]:
    rows = client.rows(sql.encode(errors="surrogateescape"))
    return [[(value or b"").decode(errors="surrogateescape") for value in row] for row in rows]


def _read(client: Client, table: Table, engine: str, options: str) -> Definition:
    columns = tuple(
        Column(name, re.sub(r"(?<=int)\(\d+\)", "", kind), collation, null == "YES", extra.lower())
        for name, kind, collation, null, _, _, extra, *_ in texts(
            client, f"SHOW FULL COLUMNS FROM {table}"
        )
    )
    parts = itertools.groupby(texts(client, f"SHOW INDEX FROM {table}"), lambda row: row[2])
    indexes = (_index(name, rows) for name, rows in parts)
    whole = (index for index in indexes if all(index.columns))  # and not of an expression
    created = texts(client, f"SHOW CREATE TABLE {table}")[0][1]
    return Definition(table, engine, options, columns, tuple(whole), created)


def _index(name: str, parts: Iterable[list[str]]) -> Index:
    rows = list(parts)
    kind = "UNIQUE" if rows[0][1] == "0" else rows[0][10] * (rows[0][10] in ("FULLTEXT", "SPATIAL"))
    endings = (
        f"({r[7]})" * bool(r[7] and kind != "SPATIAL") + " DESC" * (r[5] == "D") for r in rows
    )
    columns = tuple(row[4] for row in rows)
    return Index(name, "PRIMARY" if name == "PRIMARY" else kind, columns, tuple(endings))
