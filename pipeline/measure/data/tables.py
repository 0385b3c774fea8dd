"""A workload's tables on a running server: choosing the engine, loading, and reading them in."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pipeline.formats.sql_text import quoted_name
from pipeline.measure.data import statements
from pipeline.measure.processes import BUSY_SECONDS, HangDetector
from pipeline.model.answers import Rows, Table
from pipeline.model.errors import SqldynoError, suggest
from pipeline.model.sample import Caveat
from pipeline.servers import Server, confinement, options
from pipeline.servers.connection import Client, Rejected
from pipeline.suites.protocol import Target, Workload
from pipeline.system import files, patience, process
from pipeline.system.scratch import scratch

# Their rows do not survive a restart, so they are loaded again in every round.
VOLATILE_ENGINES = ("memory",)
# Settings for the measured clients, under which loading would lose rows or be refused.
NOT_FOR_LOADING = (
    "autocommit",
    "completion_type",
    "sql_select_limit",
    "sql_safe_updates",
    "tx_read_only",
    "transaction_read_only",
    "max_statement_time",
    "max_execution_time",
)
# The warning of a value that was moved into a variable's bounds.
_TRUNCATED = 1292
OWN = "table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"


def aim(server: Server, engine: str, threads: int) -> Target:
    """Make `engine` the default, for scripts that name none."""
    engines = server.engines()
    if engine not in engines:
        raise SqldynoError(f"This server has no engine '{engine}'.", suggest(engine, engines))
    server.query("SET GLOBAL default_storage_engine = %s", (engine,))
    return Target(server.address, engine, engines[engine], threads, dialect=server.dialect)


def heap_bytes(workload: Workload) -> int:
    """MEMORY pads every row to its widest form: four bytes a character in utf8mb4."""
    return 8 * workload.data_bytes


def make_room(server: Server, workload: Workload, engine: str) -> None:
    if engine in VOLATILE_ENGINES:
        larger = "CAST(GREATEST(@@max_heap_table_size, %s) AS UNSIGNED)"
        server.query(f"SET GLOBAL max_heap_table_size = {larger}", (heap_bytes(workload),))


def load(server: Server, workload: Workload, target: Target, log: Path) -> None:
    make_room(server, workload, target.engine)
    with scratch("load", short=True) as folder:
        if not (command := workload.prepare(target, folder)):
            return
        with (
            _set_for_loading(server, workload),
            process.spawn(command.argv, log=log, cwd=command.cwd, env=command.env) as child,
        ):
            pids = server.pid, child.pid
            status = HangDetector("Preparing the data", pids, log, workload.cause).wait(child)
            output = files.read_log(log)
            # sysbench exits 0 when a thread of a parallel prepare fails.
            if status or "FATAL:" in output:
                cause = f"Preparing the data failed: {workload.cause(output)} (log: {log})"
                raise SqldynoError(server.with_advice(server.failure() or cause))


@contextlib.contextmanager
def _set_for_loading(server: Server, workload: Workload) -> Iterator[None]:
    """Variants share prepared data, so it must not depend on which of them came first."""
    known = server.variables()
    values = {name: "DEFAULT" for name in NOT_FOR_LOADING if name in known}
    if server.dialect.needs_no_dir_mode and statements.directory_clauses(workload):
        values["sql_mode"] = "CONCAT_WS(',', NULLIF(@@GLOBAL.sql_mode, ''), 'NO_DIR_IN_CREATE')"
    set_globally(server, values)
    yield
    take_back(server, values)


def apply_settings(server: Server, settings: Mapping[str, str]) -> None:
    """For the connections that come after it, until `take_back`."""
    for name, value in settings.items():
        if (size := options.number(value)) is None:
            literal = f"CONVERT(X'{value.encode().hex()}' USING utf8)"
        else:  # a float would round the largest numbers
            literal = value if value[-1].isdecimal() else str(int(size))
        set_globally(server, {name: literal})
        if any(code == _TRUNCATED for _, code, _ in server.query("SHOW WARNINGS")):
            raise SqldynoError(
                f"The server does not take {name} = {value} as it is.",
                "Choose a value within its bounds.",
            )


def alter(server: Server, statements: Sequence[str]) -> None:
    if statements:
        with reader(server) as own:
            for sql in statements:
                own.rows(sql)


def set_globally(server: Server, expressions: Mapping[str, str]) -> None:
    new = {quoted_name(name): sql for name, sql in expressions.items()}
    server.query("SET " + ", ".join(f"@{name} = @@GLOBAL.{name}" for name in new))
    server.query("SET " + ", ".join(f"GLOBAL {name} = {sql}" for name, sql in new.items()))


def take_back(server: Server, names: Collection[str]) -> None:
    for name in map(quoted_name, reversed(list(names))):  # two may be names of one variable
        server.query(f"SET GLOBAL {name} = @{name}")


def refuse_files_elsewhere(server: Server, datadir: Path) -> None:
    """Before prepared data is stored. A copy of the datadir would lack these, or share them."""
    found = [path.name for path in datadir.rglob("*") if path.is_symlink() or path.suffix == ".isl"]
    listed = server.query(
        "SELECT file_name FROM information_schema.files WHERE file_name LIKE '/%' OR "
        "file_name LIKE '%../%'"
    )
    for name in (*found, *(name for (name,) in listed)):
        raise SqldynoError(
            f"The prepared data depends on a path ({name}), so it cannot be restored for a round.",
            confinement.REMEDY,
        )


def engines(server: Server) -> tuple[str, ...]:
    """Those that the workload's tables really have."""
    return tuple(sorted(set(listed(server).values())))


def listed(server: Server) -> dict[Table, str]:
    """The tables outside the server's own databases, and the engine of each."""
    rows = server.query(
        "SELECT table_schema, table_name, engine FROM information_schema.tables "
        f"WHERE engine IS NOT NULL AND {OWN}"
    )
    return {Table(database, name): str(engine).lower() for database, name, engine in rows}


def client(server: Server) -> Client:
    """One that waits for a statement as long as a round would."""
    return Client(server.address, patience.seconds(BUSY_SECONDS))


@contextlib.contextmanager
def reader(server: Server) -> Iterator[Client]:
    """A connection for whole tables. The template's limits and modes are for the workload."""
    limits = server.variables().keys() & {"max_statement_time", "max_execution_time"}
    with server.sending("a query of a whole table"), contextlib.closing(client(server)) as own:
        own.rows(
            "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_big_selects = 1, "
            + ", ".join([f"sql_select_limit = {2**62}", *(f"{name} = 0" for name in limits)])
        )
        yield own


def contents(
    server: Server, *, exact_json: bool = True, named: Collection[str] | None = None
) -> dict[Table, Rows]:
    """The server's checksums of each table that it can read, or of those so `named` in lower case.
    CHECKSUM TABLE can differ between versions on equal rows. So can the text of MySQL's JSON, which
    without `exact_json` counts only by its shape."""
    every = listed(server) if named is None or named else {}
    values = {t: dict[str, str]() for t in every if named is None or t.name.lower() in named}
    if not values:
        return {}
    for database, table, column, is_json in server.query(
        "SELECT table_schema, table_name, column_name, data_type = 'json' "
        f"FROM information_schema.columns WHERE {OWN} ORDER BY ordinal_position"
    ):
        shape = is_json and not exact_json
        figure = (
            "JSON_LENGTH({0}) * 100 + JSON_DEPTH({0})" if shape else "CRC32(CAST({} AS BINARY))"
        )
        value = f"IFNULL({figure.format(quoted_name(column))}, -1)"
        values.get(Table(database, table), {})[column.lower()] = value
    found = {}
    with reader(server) as own:
        for table, each in values.items():
            row = f"CRC32(CONCAT_WS(',', {', '.join(each.values())}))"
            sums = ", ".join(f"IFNULL(SUM({value}), 0)" for value in (row, *each.values()))
            with contextlib.suppress(Rejected):  # such as one that is kept on another server
                (said,) = own.rows(f"SELECT COUNT(*), {sums} FROM {table}")
                rows, content, *columns = (int(value or 0) for value in said)
                found[table] = Rows(rows, content, None, dict(zip(each, columns, strict=True)))
    return found


def other_engines(found: Sequence[str], engine: str) -> list[Caveat]:
    """A script may name its own engine, and then the cell's label would mislead."""
    others = ", ".join(name for name in found if name != engine)
    message = (
        f"Some tables use {others}, not {engine}. Check the script's CREATE TABLE and --engine."
    )
    return [Caveat("other-engine", message)] if others else []


def preload(server: Server, data_bytes: int) -> bool:
    """Read every index once if the data can fit the server's caches: the quickest warm-up.

    Gives whether it did."""
    sizes = server.query(
        "SHOW GLOBAL VARIABLES WHERE variable_name IN "
        "('innodb_buffer_pool_size', 'key_buffer_size', 'aria_pagecache_buffer_size')"
    )
    if data_bytes > max((int(size) for _, size in sizes), default=0):
        return False
    for database, table, index in server.query(
        "SELECT DISTINCT table_schema, table_name, index_name FROM information_schema.statistics "
        f"WHERE {OWN} AND index_type = 'BTREE'"
    ):
        source = f"{quoted_name(database)}.{quoted_name(table)} FORCE INDEX ({quoted_name(index)})"
        with contextlib.suppress(SqldynoError):  # an invisible index cannot be forced, or used
            # The condition keeps the server from answering out of the table's row count.
            server.query(f"SELECT COUNT(*) FROM {source} WHERE RAND() >= 0")
    if crashed := server.failure():
        raise SqldynoError(crashed)
    return True


def load_keys(server: Server) -> None:
    """All that `preload` does for MyISAM's tables, whose rows the server does not cache."""
    names = ", ".join(map(str, listed(server)))
    if names and any(said != "OK" for *_, said in server.query(f"LOAD INDEX INTO CACHE {names}")):
        preload(server, 0)  # their blocks differ in size
