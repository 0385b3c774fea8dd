"""How a server executes a query."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Access:
    """One row of EXPLAIN, in the server's own spelling."""

    table: str
    method: str
    key: str
    rows: str
    extra: str
