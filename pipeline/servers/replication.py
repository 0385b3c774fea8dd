"""Makes one running server the replica of another, and asks both how far they are."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipeline.model.errors import InputError, SqldynoError
from pipeline.servers import certificates
from pipeline.servers.dialect import Dialect
from pipeline.servers.server import Server

Settings = Sequence[tuple[str, str | None]]
_CONNECTING_ENGINES = {"connect", "federated", "federatedx", "s3", "sphinx", "spider"}
_SEMI_SYNC = re.compile(r"rpl_semi_sync_(?:master|source)_(\w+)", re.I)


def primary_settings(dialect: Dialect, asked: Settings) -> Settings:
    return [("log_bin", "binlog"), *dialect.gtid_settings, *asked, ("server_id", "1")]


def replica_settings(dialect: Dialect, asked: Settings) -> Settings:
    """The data's events run on the primary, and would change a replica's rows a second time."""
    return [*dialect.gtid_settings, *asked, ("event_scheduler", "OFF"), ("server_id", "2")]


def check_pair(primary: Dialect, replica: Dialect) -> None:
    if not primary.has_gtids:
        cause = f"{primary} has no GTIDs that sqldyno can read a replica's lag from."
        raise InputError(cause, "Replicas need MariaDB 10.0 or MySQL 5.7, or a later version.")
    if replica.flavour != primary.flavour or replica.version[:2] < primary.version[:2]:
        raise InputError(
            f"A replica starts on a copy of its primary's data, and {replica} cannot open that "
            f"of {primary}.",
            "Give --replica-server the primary's flavour, in the same release series or a later.",
        )


def begin_log(primary: Server) -> None:
    """From here on, a position is the number of transactions since now."""
    variables = primary.variables()
    for name in ("log_bin", *dict(primary.dialect.gtid_settings)):
        if variables[name] != "ON":
            cause = f"The primary has {name} = {variables[name]}, but replicas need it on."
            raise InputError(cause, f"Leave it out, or give it to them alone as replica.{name}.")
    log, database = primary.first_row(primary.dialect.show_binary_log), primary.address.database
    only, ignored = (log[f"Binlog_{which}_DB"].split(",") for which in ("Do", "Ignore"))
    if database not in only if any(only) else database in ignored:
        raise InputError(
            f"binlog_do_db or binlog_ignore_db keeps the database {database} from the replicas.",
            f"Add --set binlog_do_db={database}.",
        )
    primary.query(primary.dialect.delete_binary_logs)


def refuse_connecting_engines(replica: Server) -> None:
    """It must be able to reach its primary, so the kernel cannot keep it from other hosts."""
    for engine in sorted(replica.engines().keys() & _CONNECTING_ENGINES):
        raise InputError(
            f"With the engine {engine}, a dump or a query log could make a replica contact other "
            "hosts.",
            "Turn that engine off, or leave --replicas out.",
        )


def follow(replica: Server, primary: Server) -> None:
    address, dialect = primary.tcp_address, replica.dialect
    values = {
        "HOST": address.host,
        "PORT": address.port,
        "USER": address.user,
        "PASSWORD": address.password,
        # Said outright, as newer servers would choose TLS by themselves.
        **dict.fromkeys(("SSL", "SSL_VERIFY_SERVER_CERT"), int(bool(address.certificates))),
        "SSL_CA": str(address.certificates / certificates.AUTHORITY)
        if address.certificates
        else "",
    }
    clauses = ", ".join([*(f"MASTER_{name} = %s" for name in values), dialect.follow_gtids])
    # A template that is ready for a failover would have it wait for replicas of its own.
    for name in filter(_SEMI_SYNC.fullmatch, replica.variables()):
        if name.endswith("_enabled"):
            replica.query(f"SET GLOBAL {name} = OFF")
    replica.query(dialect.forget_applied)
    replica.query(dialect.replication_words(f"CHANGE MASTER TO {clauses}"), [*values.values()])
    replica.query(dialect.replication_words("START SLAVE"))


def run_applier(replica: Server, *, running: bool) -> None:
    verb = "START" if running else "STOP"
    replica.query(replica.dialect.replication_words(f"{verb} SLAVE SQL_THREAD"))


def position(
    server: Server, *, of_replica: bool, query: Callable[[str], Sequence[Any]] | None = None
) -> int:
    """The transactions that it has logged or applied. `query` is another connection's."""
    sql = f"SELECT @@GLOBAL.{server.dialect.gtid_variable(of_replica=of_replica)}"
    return server.dialect.transactions_in((query or server.query)(sql)[0][0])


class Status:
    """Of a replica's threads, now."""

    def __init__(self, replica: Server) -> None:
        self._words = replica.dialect.replication_words
        self._row = replica.first_row(self._words("SHOW SLAVE STATUS"))
        self._replica = replica

    def _get(self, column: str) -> Any:
        return self._row[self._words(column)]

    @property
    def is_connected(self) -> bool:
        return bool(self._get("Slave_IO_Running") == "Yes")

    def has_received(self, primary: Server) -> bool:
        end = primary.first_row(primary.dialect.show_binary_log)
        got = self._get("Master_Log_File"), self._get("Read_Master_Log_Pos")
        return bool(got == (end["File"], end["Position"]))

    def check_room(self) -> None:
        """While its applier is stopped, which alone frees any."""
        ((limit,),) = self._replica.query("SELECT @@GLOBAL.relay_log_space_limit")
        if 0 < limit < self._get("Relay_Log_Space"):
            raise SqldynoError(
                "The backlog is larger than a replica's relay_log_space_limit.",
                "Add --set replica.relay_log_space_limit=0, or lower --backlog.",
            )

    def check_receiver(self) -> None:
        if self._get("Last_IO_Errno") or self._get("Slave_IO_Running") == "No":
            raise SqldynoError(f"A replica cannot read its primary's log: {self._error('IO')}")

    def check_applier(self) -> None:
        if self._get("Slave_SQL_Running") != "Yes":
            raise SqldynoError(f"A replica's applier stopped: {self._error('SQL')}")

    def _error(self, thread: str) -> str:
        code, message = (self._get(f"Last_{thread}_{what}") for what in ("Errno", "Error"))
        # MySQL's status only refers to the worker that failed, whose own error is in the log.
        event = f"{message[:400].rstrip('.')} (error {code})" if code else "it gave no reason"
        return self._replica.explain(event)


def semi_sync(values: Mapping[str, Any]) -> dict[str, Any]:
    """A primary's variables or counters of semi-synchronous replication, by their last words."""
    return {found[1]: v for name, v in values.items() if (found := _SEMI_SYNC.fullmatch(name))}
