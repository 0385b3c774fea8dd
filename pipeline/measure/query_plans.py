"""Asks a server, on the data that the rounds start from, how it would execute a workload."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.data import DataStore
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import Access, Plans
from pipeline.servers import Server
from pipeline.servers.connection import Rejected, Row
from pipeline.suites.protocol import Example
from pipeline.system import files

HAS_A_PLAN = re.compile(
    r"(\s|\(|/\*.*?\*/|(--|#)[^\n]*\n)*(select|with|update|delete|(insert|replace)\b.*\bselect)\b",
    re.I | re.S,
)
# The places of table, type, key, rows and Extra, by the number of columns. MySQL from 5.7 adds
# `partitions` and `filtered`.
_COLUMNS = {10: (2, 3, 5, 8, 9), 12: (2, 4, 6, 9, 11)}


def collect(
    store: DataStore, variant: ReadyVariant, work: CellWork, logs: Path
) -> tuple[Plans, list[str]]:
    """The plans of the statements that have one, and why any could not be had."""
    workload = work.workloads[variant.name]
    plans, failures = defaultdict[str, list[list[Access]]](list), {}
    if examples := [each for each in workload.examples() if HAS_A_PLAN.match(each.sql)]:
        with store.served(variant, work, logs) as server:
            for example in examples:
                try:
                    plans[example.name].append(_plan(server, example))
                except SqldynoError as error:
                    failures[example.name] = error.cause
    return {name: each for name, each in plans.items() if name not in failures}, [
        f"No plan of {name} on {variant.name}. {cause}" for name, cause in failures.items()
    ]


def _plan(server: Server, example: Example) -> list[Access]:
    return explained(lambda explain: server.rows(explain + example.sql, example.session))


def explained(ask: Callable[[str], Iterable[Row]]) -> list[Access]:
    """`ask` sends its statement with the given words in front."""
    # The newest MySQL answers with a tree unless it is told; the oldest knows no FORMAT.
    try:
        rows = list(ask("EXPLAIN FORMAT=TRADITIONAL "))
    except (Rejected, SqldynoError):
        rows = list(ask("EXPLAIN "))
    return [access(row) for row in rows]


def of_rows(rows: Sequence[Sequence[bytes | None]]) -> tuple[Access, ...]:
    """Nothing if the columns are not known."""
    return tuple(map(access, rows)) if all(len(row) in _COLUMNS for row in rows) else ()


def access(row: Sequence[bytes | None]) -> Access:
    if len(row) not in _COLUMNS:
        raise SqldynoError("Its EXPLAIN has columns that sqldyno does not know.")
    return Access(*(files.decode(row[place] or b"") for place in _COLUMNS[len(row)]))
