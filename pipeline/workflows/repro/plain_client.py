"""Runs a script on two servers through their plain client, as whoever gets the file will."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.formats import server_errors
from pipeline.formats.sql_text import quoted_name
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.errors import SqldynoError
from pipeline.runner.session import Session
from pipeline.servers import Server
from pipeline.system import packages, process, together
from pipeline.system.scratch import scratch
from pipeline.workflows.repro.script import DATABASE, Script

_ERROR = re.compile(r"^ERROR (\d+) \(\w+\)(?: at line \d+)?: (.*)", re.M)
_AT_WORK = (
    "SELECT id FROM information_schema.processlist "
    "WHERE command = 'Query' AND id <> CONNECTION_ID()"
)
LOADING_SECONDS = 120


class Reply(NamedTuple):
    printed: str = ""
    code: int = 0
    error: str = ""

    @property
    def milliseconds(self) -> float | None:
        """What a script's last line printed."""
        found = not self.error and re.search(r"\t([\d.e]+)\n\Z", self.printed[-100:])
        return float(found[1]) if found else None


class PlainClient:
    def __init__(self, server: Server, variant: ReadyVariant, *, has_data: bool = False) -> None:
        """A server that `has_data` has the run's, and is given no tables."""
        if not (program := variant.installation.client):
            raise SqldynoError(
                "There is no command-line client.", packages.remedy("my_print_defaults")
            )
        self._server, self._has_data = server, has_data
        self._use = f"USE {quoted_name(server.address.database if has_data else DATABASE)};"
        # Under --binary-mode, the client obeys no command of its own that a statement may hold.
        options = ("--no-defaults", "--user=root", "--binary-mode", "--comments")
        self._argv = [program, *options, f"--socket={server.address.socket}"]
        self._loaded: Script | None = None

    def send(self, lines: Sequence[str], seconds: float, *options: str) -> Reply:
        try:
            done = process.run(
                [*self._argv, *options], stdin="\n".join(lines), timeout=seconds, check=False
            )
        except SqldynoError:
            for (connection,) in self._server.query(_AT_WORK):
                with contextlib.suppress(SqldynoError):  # it has ended meanwhile
                    self._server.query("KILL %s", [connection])
            return Reply(error="It takes too long.")
        if failed := _ERROR.search(done.stderr):
            return Reply(
                "", int(failed[1]), server_errors.without_values(int(failed[1]), failed[2])
            )
        return Reply(done.stdout, error=done.stderr.strip()[-300:] * bool(done.status))

    def load(self, script: Script) -> Reply:
        """Makes only the tables that are not as the script has them."""
        earlier, self._loaded = self._loaded, None
        lines, tables = [*script.opening()], script.tables
        is_alike = earlier and not (earlier.programs or script.programs)
        if earlier and is_alike and len(earlier.opening()[-1]) >= len(lines[-1]):
            gone = ", ".join(quoted_name(t.name) for t in earlier.tables if t not in tables)
            lines = [self._use, *[f"DROP TABLE {gone};"] * bool(gone)]
            tables = tuple(table for table in tables if table not in earlier.tables)
        is_same = earlier and (earlier.tables, earlier.programs) == (script.tables, script.programs)
        lines += [*script.filling(tables), *script.creating()]
        reply = Reply() if is_same or self._has_data else self.send(lines, LOADING_SECONDS)
        self._loaded = None if reply.error else script
        return reply

    def time(self, script: Script, seconds: float) -> Reply:
        return self.send([self._use, *script.timing()], seconds)

    def plan(self, script: Script) -> str:
        lines = [self._use, *(f"{sql};" for sql in script.session)]
        asked = (f"EXPLAIN{how} {script.statement};" for how in (" FORMAT=TRADITIONAL", ""))
        plans = (self.send([*lines, sql], LOADING_SECONDS, "--table").printed for sql in asked)
        return "" if ";" in script.statement else next(filter(None, plans), "").rstrip()


@contextlib.contextmanager
def on_new_servers(session: Session, pair: Sequence[ReadyVariant]) -> Iterator[list[PlainClient]]:
    """They have no data."""

    @contextlib.contextmanager
    def started(variant: ReadyVariant, log: Path) -> Iterator[PlainClient]:
        with (
            session.store.borrow(session.store.empty(variant, log.parent)) as copy,
            session.conditions.serve(variant, copy.path, log) as server,
        ):
            yield PlainClient(server, variant)

    with scratch("repro") as logs:
        each = [started(variant, logs / f"server-{n}.log") for n, variant in enumerate(pair)]
        with together.entered(each, session.conditions.at_once) as clients:
            yield [client.result() for client in clients]


def load(clients: Sequence[PlainClient], script: Script) -> Reply | None:
    """On all at once. Gives the first failure, if any."""
    steps = [functools.partial(client.load, script) for client in clients]
    replies = (each.result() for each in together.done(steps, len(steps)))
    return next((reply for reply in replies if reply.error), None)
