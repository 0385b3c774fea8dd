"""Reads how a table's values are spread. Only counts and lengths leave the server."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.formats.sql_text import quoted_name
from pipeline.model.definitions import Column, Definition
from pipeline.servers.connection import Client, Rejected

_LARGE = ("text", "blob", "json", "geometry", "point", "polygon", "linestring", "collection")
# Values whose frequencies differ by less than this factor are taken as equally frequent.
_ALIKE = 8
# Nothing is scaled below so many rows or values, so that few keys stay few.
_FEW = 64


class Tier(NamedTuple):
    """Values that are about equally frequent."""

    rows: int
    values: int

    @property
    def frequency(self) -> float:
        return self.rows / self.values


@dataclass(frozen=True)
class Skew:
    """Of one column. The rows that are in no tier are NULL."""

    # The most frequent first.
    tiers: tuple[Tier, ...]
    # 1 if it rises with the primary key, and -1 if it falls.
    order: int = 0
    # In bytes: the usual length, the longest, and that of the start which all values share.
    length: int = 0
    longest: int = 0
    shared: int = 0

    @property
    def rows(self) -> int:
        return sum(tier.rows for tier in self.tiers)

    def scaled(self, rows: int, new_rows: int, scale: float) -> "Skew":
        def tier(old: Tier) -> Tier:
            own = max(round(old.rows * new_rows / rows), 1)
            return Tier(own, own if old.values == old.rows else min(scaled(old.values, scale), own))

        return replace(self, tiers=tuple(map(tier, self.tiers)))


def scaled(count: float, scale: float) -> int:
    return round(count if count <= _FEW else max(count * scale, _FEW))


def count(client: Client, table: Definition, condition: bytes = b"TRUE") -> int | None:
    """None if the server does not take the condition."""
    with contextlib.suppress(Rejected):
        return _numbers(
            client, b"SELECT COUNT(*) FROM %b WHERE %b" % (_bytes(table.table), condition)
        )[0][0]
    return None


def read(client: Client, table: Definition, rows: int, named: Collection[str]) -> dict[str, Skew]:
    """By column. Of one that is neither `named` nor in an index, only the length matters."""
    indexed = {name for index in table.indexes for name in index.columns}
    names = [quoted_name(column.name) for column in table.columns]
    each = (f"COUNT({n}), SUM(LENGTH({n})), MAX(LENGTH({n}))" for n in names)
    (figures,) = _numbers(client, f"SELECT {', '.join(each)} FROM {table.table}")
    found = {}
    for place, column in enumerate(table.columns):
        present, total, longest = figures[3 * place : 3 * place + 3]
        length = round((total - longest) / (present - 1)) if present > 1 else total
        own = Skew((Tier(present, min(present, 100)),) * bool(present), 0, length, longest)
        is_wanted = present and (column.name in indexed or column.name.lower() in named)
        found[column.name] = _looked_into(client, table, column, own, rows) if is_wanted else own
    return found


def _looked_into(client: Client, table: Definition, column: Column, own: Skew, rows: int) -> Skew:
    name, is_large = quoted_name(column.name), column.type.endswith(_LARGE)
    counts = f"SELECT COUNT(*) AS c FROM {table.table} WHERE {name} IS NOT NULL GROUP BY "
    counts += f"CRC32({name})" if is_large else name
    tiers = (
        f"SELECT SUM(c), COUNT(*) FROM ({counts}) d GROUP BY FLOOR(LOG(4, c)) ORDER BY MAX(c) DESC"
    )
    own = replace(own, tiers=_merged([Tier(*each) for each in _numbers(client, tiers)]))
    if is_large:
        return own
    if "char" in column.type:
        same = " + ".join(
            f"(LEFT(low, {n}) = LEFT(high, {n}))" for n in range(1, min(own.length, 200))
        )
        ends = f"SELECT MIN({name}) AS low, MAX({name}) AS high FROM {table.table}"
        shared = _numbers(client, f"SELECT {same or 0} FROM ({ends}) d")[0][0]
        own = replace(own, shared=shared * (sum(tier.values for tier in own.tiers) > 1))
    for key in (index for index in table.indexes if index.kind == "PRIMARY"):
        orders = (", ".join(quoted_name(c) + way for c in key.columns) for way in ("", " DESC"))
        first, last = (
            f"(SELECT MIN(c) AS low, MAX(c) AS high FROM (SELECT {name} AS c FROM {table.table} "
            f"ORDER BY {order} LIMIT {rows // 10 + 1}) tenth)"
            for order in orders
        )
        rises = f"SELECT (a.high < b.low) - (a.low > b.high) FROM {first} a, {last} b"
        own = replace(own, order=_numbers(client, rises)[0][0])
    return own


def _merged(tiers: Sequence[Tier]) -> tuple[Tier, ...]:
    found = list(tiers[:1])
    for tier in tiers[1:]:
        if found[-1].frequency < _ALIKE * tier.frequency:
            found[-1] = Tier(found[-1].rows + tier.rows, found[-1].values + tier.values)
        else:
            found.append(tier)
    return tuple(found)


def _numbers(client: Client, sql: str | bytes) -> list[list[int]]:
    rows = client.rows(sql if isinstance(sql, bytes) else _bytes(sql))
    return [[int(value or 0) for value in row] for row in rows]


def _bytes(text: object) -> bytes:
    return str(text).encode(errors="surrogateescape")
