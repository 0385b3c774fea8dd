"""Takes the statements that a client sends from the server's general log."""

import contextlib
from collections.abc import Iterator

from pipeline.measure.deployments.side import Side
from pipeline.measure.probes.reading import Reading

# From before the client starts, or the log would lack the values of prepared statements.
SETTINGS = {"log_output": "TABLE", "general_log": "ON"}
_MOST = 5000
_LOGGED = (
    "SELECT CAST(argument AS BINARY) FROM mysql.general_log WHERE thread_id <> CONNECTION_ID() "
    f"AND command_type IN ('Query', 'Execute') LIMIT {_MOST}"
)


@contextlib.contextmanager
def statements(side: Side, reading: Reading) -> Iterator[None]:
    """The variant must have the SETTINGS."""
    yield
    with side.server_awake():
        reading.found["statements"] = [sql for (sql,) in side.server.query(_LOGGED)]
