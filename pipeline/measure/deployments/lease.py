"""A deployment in use, and whether a further cell would find it as the first did."""

import re
import signal
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.measure import processes
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.data import migration, statements, tables
from pipeline.measure.deployments.deployment import Deployment
from pipeline.model.errors import SqldynoError
from pipeline.model.experiment import Experiment
from pipeline.model.sample import Caveat
from pipeline.suites.protocol import Target
from pipeline.system import files, mirror

_DISCONNECT_SECONDS = 1.0
# Statements, by their counters. After any other the server is not used again.
_LEAVES_NOTHING = re.compile(
    r"Com_(select|do|begin|commit|.*savepoint|rollback|(un)?lock_tables|call_procedure|change_db"
    r"|set_option|admin_commands|stmt_.*|(prepare|execute|dealloc)_sql|show_.*)"
)
_CHANGES_ROWS = re.compile(
    r"Com_(insert|replace|update|delete)(_select|_multi)?|Handler_(write|update|delete)"
)


def data_of(work: CellWork, variant: ReadyVariant) -> tuple[str, str, str]:
    """Equal for cells that start from the same tables."""
    key = work.on(variant).data_key(work.cell.threads)
    return work.cell.suite, work.engine_on(variant), files.key_of(key)


class Lease:
    def __init__(self, variant: ReadyVariant, deployment: Deployment, work: CellWork) -> None:
        self.variant, self.deployment, self._last = variant, deployment, work
        self.server, self.copy = deployment.server, deployment.copy
        self._target = tables.aim(self.server, work.engine_on(variant), work.cell.threads)
        for replica in deployment.replicas:
            tables.aim(replica, self._target.engine, work.cell.threads)
            tables.make_room(replica, work.on(variant), self._target.engine)
        deployment.attach()
        self.cells = 0
        # Whether it has answered questions. Then it is still good for a pilot.
        self.was_asked = False
        self._is_ready = self._preloaded = self._is_cold = False
        # The case that changed rows which have not been put back.
        self._written_by = ""
        self._variables: dict[str, str] = {}
        self._before: tuple[set[int], dict[str, float]] = (set(), {})
        # The files that putting back restores the data by. InnoDB's cannot be while it runs.
        self._myisam: list[Path] = []

    def skip_reason(self, work: CellWork) -> str | None:
        target = replace(self._target, threads=work.cell.threads)
        return work.on(self.variant).skip_reason(target)

    def target(self, work: CellWork, logs: Path, *, cold: bool) -> Target:
        """Get the server ready for a cell's client."""
        server = self.server
        if self._written_by and self._myisam:
            server.query("FLUSH TABLES")
            for name in self._myisam:
                mirror.file(self.copy.original / name, self.copy.path / name)
            tables.load_keys(server)
            self._written_by = ""
        self.get_ready(work, logs, cold=cold)
        self._last, self.cells = work, self.cells + 1
        return replace(self._target, threads=work.cell.threads, cold=cold)

    def get_ready(self, work: CellWork, logs: Path, *, cold: bool = False) -> None:
        """What only a new server needs."""
        if self._is_ready:
            return
        server, workload = self.server, work.on(self.variant)
        tables.alter(server, self.variant.alterations)
        if self._target.engine in tables.VOLATILE_ENGINES:
            tables.load(server, workload, self._target, logs / "prepare-client.log")
            migration.after_reloading(server, self.variant, work, logs)
        elif not cold:
            for each in (*self.deployment.replicas, server):
                self._preloaded = tables.preload(each, workload.data_bytes or self.copy.size)
        self.deployment.catch_up()
        self.deployment.engines = tables.engines(server)
        server.prepare_counters(commits="innodb" in self.deployment.engines)
        self._is_ready, self._is_cold = True, cold

    def wake(self, logs: Path) -> None:
        self.server.child.send(signal.SIGCONT)
        if not (self.cells or self.was_asked):
            self.server.keep_log(logs / "server.log")

    def left_as_it_was(self) -> bool:
        """After questions, in place of `can_go_on`."""
        self.was_asked = True
        is_checked = not self._last.workload.tidies_up
        return is_checked and self.can_go_on(for_trials=True) and not self._written_by

    def warnings(self, work: CellWork, experiment: Experiment) -> list[Caveat]:
        """Once `target` has been called."""
        found = statements.directory_clauses(work.on(self.variant))
        if self.variant.dumps and not experiment.engine:  # a dump's tables have their own engines
            return found
        return [*tables.other_engines(self.deployment.engines, self._target.engine), *found]

    def begin(self, settings: Mapping[str, str], *, may_go_on: bool) -> None:
        """Just before a client starts. The `settings` hold until `can_go_on`."""
        remembers = may_go_on and not self._last.workload.tidies_up
        if remembers and not self._variables:
            self._variables = self.server.variables()
            now, prepared = map(_myisam_files, (self.copy.path, self.copy.original))
            # A template's own SQL may have changed a table since it was prepared.
            only_myisam = self.deployment.engines == ("myisam",)
            if only_myisam and now == prepared and not self.copy.is_large:
                self._myisam = list(prepared)
        self._settings = settings
        tables.apply_settings(self.server, settings)
        if remembers:
            self._before = self._connections(), self._statements()

    def can_go_on(self, *, for_trials: bool) -> bool:
        """Call it once the client has ended well. If it is true, the server is frozen."""
        # A cell whose data no cache holds would be as warm as the cells before it had left it.
        workload = self._last.workload
        if workload.tidies_up and workload.writes:
            self._written_by = self._last.cell.case
        # A statement that is repeated warms them by itself, which is enough for a trial.
        is_warm = self._preloaded or (for_trials and workload.self_paced and not self._is_cold)
        if not is_warm or (workload.finite and not (workload.tidies_up or for_trials)):
            return False
        moved = set() if workload.tidies_up else self._moved()
        tables.take_back(self.server, self._settings)
        if for_trials or not self._last.on(self.variant).writes:
            moved.discard("Handler_write")  # MySQL counts the rows of its own temporary tables
        if changes := [name for name in moved if not _LEAVES_NOTHING.fullmatch(name)]:
            self._written_by = self._last.cell.case
        if not all(map(_CHANGES_ROWS.fullmatch, changes)):
            return False
        if "Com_set_option" in moved and self.server.variables() != self._variables:
            return False
        return self.freeze()

    def _moved(self) -> set[str]:
        """The counters of the statements that the client sent."""
        connections, statements = self._before
        deadline = time.monotonic() + _DISCONNECT_SECONDS
        while self._connections() - connections:  # counts can be missed while a connection ends
            if time.monotonic() > deadline:
                raise SqldynoError("A connection has outlasted its client.")
        return set(processes.changed_counters(statements, self._statements()))

    def freeze(self) -> bool:
        self.server.child.send(signal.SIGSTOP)
        return self.server.child.wait_frozen(_DISCONNECT_SECONDS)

    def suits(self, work: CellWork, *, for_trials: bool) -> bool:
        last, cell = self._last.cell, work.cell
        goes_on = self._written_by == cell.case and work.workload.steady
        if data_of(work, self.variant) != data_of(self._last, self.variant):
            return False
        if work.workload.tidies_up or not self.cells:
            return True
        return (
            (for_trials or not work.workload.finite)
            # The server keeps the threads of past connections, and every turn would wake them.
            and cell.threads >= last.threads
            and bool(not self._written_by or self._myisam or goes_on)
        )

    def keep_data(self) -> None:
        """Before the server is stopped, after a client that ended well."""
        if not self._written_by:
            self.copy.keep(self.server, self.variant, self._last)

    def _connections(self) -> set[int]:
        return {row[0] for row in self.server.query("SHOW PROCESSLIST")}

    def _statements(self) -> dict[str, float]:
        rows = self.server.query(
            "SHOW GLOBAL STATUS WHERE value <> '0' AND (variable_name LIKE 'Com\\_%' OR "
            "variable_name IN ('Handler_write', 'Handler_update', 'Handler_delete'))"
        )
        return {name: float(value) for name, value in rows}


def _myisam_files(datadir: Path) -> dict[Path, tuple[int, int]]:
    found = {p.relative_to(datadir): p.stat() for p in datadir.glob("*/*.MY[DI]")}
    return {p: (s.st_size, s.st_mtime_ns) for p, s in found.items() if p.parts[0] != "mysql"}
