"""How a table is defined."""

from dataclasses import dataclass
from typing import NamedTuple

from pipeline.model.answers import Table


class Column(NamedTuple):
    name: str
    # As the server writes it. That of an ENUM or a SET has its members.
    type: str
    collation: str = ""
    is_nullable: bool = False
    extra: str = ""


class Index(NamedTuple):
    name: str
    # PRIMARY, UNIQUE, FULLTEXT, SPATIAL or nothing.
    kind: str
    columns: tuple[str, ...]
    # What follows each column: the length of a prefix, and DESC.
    endings: tuple[str, ...]


@dataclass(frozen=True)
class Definition:
    table: Table
    engine: str
    options: str
    columns: tuple[Column, ...]
    # Without those of an expression.
    indexes: tuple[Index, ...]
    # What SHOW CREATE TABLE gives, with the literals of its defaults, comments and expressions.
    created: str = ""

    @property
    def names(self) -> dict[str, Column]:
        """Its columns, by their names in lower case."""
        return {each.name.lower(): each for each in self.columns}
