"""How to reach a server, and the connections that control it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT

DATABASE = "sbtest"
Row = tuple[bytes | None, ...]
_as_root = partial(pymysql.connect, user="root", autocommit=True, ssl_disabled=True)


@dataclass(frozen=True)
class Address:
    """For clients. With `host` and `port`, `user` can connect over TCP only."""

    socket: Path
    host: str | None = None
    port: int | None = None
    user: str = "root"
    password: str = field(default="", repr=False)
    database: str = DATABASE


def rows(socket: Path, sql: str, session: Sequence[str], seconds: float) -> Iterator[Row]:
    """A statement's rows as they come, unconverted, on a new connection that sends `session`."""
    with _as_root(
        unix_socket=str(socket),
        database=DATABASE,
        read_timeout=seconds,
        use_unicode=False,
        conv={},
        autocommit=None,  # as the workload's clients have it
        client_flag=CLIENT.MULTI_STATEMENTS,
    ) as connection:
        cursor = connection.cursor(pymysql.cursors.SSCursor)
        for statement in (*session, sql):
            while cursor.description and cursor.fetchone():
                pass
            cursor.execute(statement)
        yield from iter(cursor.fetchone, None)


class Control:
    """Root's connection through the socket. One that was lost is made again for the next query."""

    def __init__(self, socket: Path, seconds: float) -> None:
        self._socket = socket
        self._seconds = seconds
        self._connection: pymysql.Connection[pymysql.cursors.Cursor] | None = None

    def query(self, sql: str, args: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        if self._connection is None or not self._connection.open:
            self._connection = _as_root(
                unix_socket=str(self._socket),
                read_timeout=self._seconds,
                write_timeout=self._seconds,
                # The template's limits are for the workload; this connection idles through it.
                init_command="SET wait_timeout = 2000000, sql_select_limit = 1000000000",
            )
            with self._connection.cursor() as cursor:
                if cursor.execute("SHOW DATABASES LIKE %s", [DATABASE]):
                    self._connection.select_db(DATABASE)
        with self._connection.cursor() as cursor:
            cursor.execute(sql, args)
            return list(cursor.fetchall())

    def close(self) -> None:
        if self._connection is not None and self._connection.open:
            self._connection.close()
