"""Made-up values with a column's skew, as SQL for all its rows and as the literal of any one.

Each row has a place in the column's order. The places fall into its tiers, and give the value's
rank, from 1. Equal ranks are equal values in all columns of a type, so joins find their rows. The
first row has rank 1 in every column, and the longest value, so conditions that are to meet do.
"""

import hashlib
import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipeline.formats import sql_text
from pipeline.model.definitions import Column
from pipeline.workflows.repro.skew import Skew

_EPOCH = datetime(2000, 1, 1)
_KINDS = {
    "number": r"\w*int|bit|float|double|real|set",
    "decimal": r"decimal|numeric",
    "enum": "enum",
    "date": "date",
    "moment": "datetime|timestamp",
    "time": "time",
    "year": "year",
    "json": "json",
    "point": r"geometry|\w*(point|polygon|linestring|collection)",
}
# A value is an outlier if it is so long, and so many times as long as the others.
_LONG, _TIMES_AS_LONG = 1000, 8


def without_members(type: str) -> str:
    """Those of an ENUM or a SET are data."""
    count = len(list(sql_text.literals(type.encode(errors="replace"))))
    members = ",".join(f"'v{number}'" for number in range(1, count + 1))
    return re.sub(r"(?s)^(enum|set)\(.*\)", rf"\1({members})", type)


@dataclass(frozen=True)
class MadeUp:
    column: Column
    skew: Skew
    # Those of its table.
    rows: int
    # Columns with different numbers are scattered differently.
    number: int

    @property
    def _kind(self) -> str:
        name = re.split(r"\W", self.column.type)[0]
        fitting = (kind for kind, names in reversed(_KINDS.items()) if re.fullmatch(names, name))
        return next(fitting, "text")

    @property
    def values(self) -> int:
        return sum(tier.values for tier in self.skew.tiers)

    @property
    def place(self) -> str:
        if self.skew.order:
            return "n" if self.skew.order > 0 else f"({self.rows - 1} - n)"
        # Multiples of an irrational share scatter evenly, and those of other roots unlike them.
        step = max(round(math.sqrt(2 + self.number * 1.37) % 1 * self.rows), 1)
        while math.gcd(step, self.rows) > 1:
            step += 1
        return f"n * {step} % {self.rows}"

    def rank(self) -> str:
        """SQL for that of row `n`."""
        branches, start, first = [], 0, 1
        for rows, values in self.skew.tiers:
            place = f"({self.place} - {start})" if start else self.place
            spread = f"{place} * {values} DIV {rows}" if values < rows else place
            branches.append((start + rows, f"{first} + {spread}" if values > 1 else str(first)))
            start, first = start + rows, first + values
        is_full = bool(branches) and (start >= self.rows or not self.column.is_nullable)
        found = branches.pop()[1] if is_full else "NULL"
        for end, rank in reversed(branches):
            found = f"IF({self.place} < {end}, {rank}, {found})"
        return found

    def sql(self, rank: str, *, outliers: bool) -> str:
        skew = self.skew
        is_outlier = outliers and skew.longest > max(_LONG, _TIMES_AS_LONG * skew.length)
        size = self._length - self._shared
        length = f"IF(n = 0, {skew.longest - self._shared}, {size})" if is_outlier else size
        text = f"RPAD(SHA2({rank}, 256), {length}, 'x')"
        text = f"CONCAT(REPEAT('x', {self._shared}), {text})" if self._shared else text
        return {
            "decimal": f"({rank}) / {self._unit}",
            "date": f"'{_EPOCH.date()}' + INTERVAL {rank} DAY",
            "moment": f"'{_EPOCH.date()}' + INTERVAL {rank} MINUTE",
            "time": f"SEC_TO_TIME({rank})",
            "year": f"1950 + {rank}",
            "json": f"JSON_OBJECT('k', {text})",
            "point": f"POINT(({rank}) % 89, ({rank}) % 83)",
            "text": text,
        }.get(self._kind, rank)

    def literal(self, rank: int) -> str:
        text = ("x" * self._shared + hashlib.sha256(b"%d" % rank).hexdigest()).ljust(
            self._length, "x"
        )
        return {
            "number": str(rank),
            "decimal": str(rank / self._unit),
            "enum": f"'v{rank}'",
            "date": f"'{(_EPOCH + timedelta(days=min(rank, 10**6))).date()}'",
            "moment": f"'{_EPOCH + timedelta(minutes=rank)}'",
            "time": f"'{rank // 3600}:{rank // 60 % 60:02}:{rank % 60:02}'",
            "year": str(1950 + rank),
        }.get(self._kind, f"'{text[: min(self._length, _LONG)]}'")

    def at(self, place: int) -> str:
        """A literal that so many of its rows are below."""
        if self._kind == "text":
            share = min(place / (self.skew.rows or 1), 1)
            return f"'{'x' * self._shared}{round(share * 0xFFFFF):05x}'"
        rank = 1
        for rows, values in self.skew.tiers:
            rank += min(max(place, 0), rows) * values // rows
            place -= rows
        return self.literal(rank)

    def first_rank(self, frequency: float) -> int:
        """That of the tier whose values are about so frequent. With 0, one that no row has."""
        tiers = self.skew.tiers
        if not (frequency and tiers):
            return self.values + 1
        nearest = min(tiers, key=lambda tier: abs(math.log(tier.frequency / frequency)))
        return 1 + sum(tier.values for tier in tiers[: tiers.index(nearest)])

    def like(self, pattern: bytes, matches: int) -> str:
        """One with the same wildcards at its ends, which about so many rows match."""
        start, end = ("%" * (each == b"%") for each in (pattern[1:2], pattern[-2:-1]))
        size = round(math.log(max(self.skew.rows / max(matches, 0.1), 1), 16)) + bool(start)
        text = self.literal(1).strip("'")[self._shared * bool(start) : self._shared + size]
        return f"'{start}{text}{end}'" if start or end else self.literal(1)

    @property
    def _length(self) -> int:
        """It must fit, even where the real values have several bytes to a character."""
        room = re.match(r"\w*(?:char|binary)\((\d+)", self.column.type)
        return min(self.skew.length, int(room[1])) if room else self.skew.length

    @property
    def _shared(self) -> int:
        return max(min(self.skew.shared, self._length - len(f"{self.values:x}") - 2), 0)

    @property
    def _unit(self) -> int:
        places = re.search(r",(\d+)\)", self.column.type)
        return int(10 ** min(int(places[1]), 4)) if places else 1
