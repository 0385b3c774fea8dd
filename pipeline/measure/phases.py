"""Times a phase of one variant: a start, a shutdown, a recovery, a warm-up or a backlog."""

import contextlib
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from pipeline.measure import data, launch, probes, tables, warmup
from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant
from pipeline.measure.side import END_SECONDS, Side, Skipped
from pipeline.model.errors import SqldynoError
from pipeline.model.metrics import APPLY_RATE, DIRTY, RECOVERED, REPLICATED, STEADY_RATE
from pipeline.model.sample import Caveat, Phase
from pipeline.model.units import counted
from pipeline.servers import Server, gauges
from pipeline.suites.protocol import Commits, CountsCommits, Target
from pipeline.system import disk, process

# Given a server's process id, it is entered while the timed work waits, and left at its end.
Watch = Callable[[int], AbstractContextManager[object]]

# The counters that sqldyno's own queries leave alone.
_ITS_OWN = re.compile(
    r"(Innodb|Aria|Key|Binlog|Slave|Replica)_.*|Handler_(commit|update|delete|read_key|read_next)"
)
# Those that say what a warm-up did. The others follow the time for which it was watched.
_READS = re.compile(r".*_reads|Innodb_(data|pages)_read")


@dataclass
class Timing:
    conditions: Conditions
    store: data.DataStore
    variant: ReadyVariant
    work: CellWork
    logs: Path
    seed: int
    watch: Watch | None = None
    _metrics: dict[str, float] = field(default_factory=dict)
    _commands: dict[str, list[str]] = field(default_factory=dict)
    _fields: dict[str, Any] = field(default_factory=dict)

    def measure(self) -> dict[str, Any]:
        """Gives the fields of its sample."""
        self.logs.mkdir(parents=True, exist_ok=True)
        self._engine, phase = self.work.engine_on(self.variant), self.work.phase
        assert phase
        if phase == Phase.APPLY:
            self._apply()
        elif self._engine in tables.VOLATILE_ENGINES:
            raise Skipped(f"the rows of the engine {self._engine} do not survive a restart")
        elif phase in (Phase.SHUTDOWN, Phase.RECOVERY) and self._engine != "innodb":
            raise Skipped(f"the work of a {phase} is known only for InnoDB")
        else:
            with (
                self.store.borrow(self.store.prepared(self.variant, self.work, self.logs)) as copy,
                launch.fresh_binary(self.variant, self.seed) as self._binary,
                disk.watched(),
            ):
                self._datadir = copy.path
                steps = {Phase.SHUTDOWN: self._shutdown, Phase.RECOVERY: self._recovery}
                steps |= {Phase.STARTUP: self._startup, Phase.WARMUP: self._warmup}
                steps[phase]()
        own = {"phase": str(phase), "metrics": self._metrics, "commands": self._commands}
        return self._fields | own

    def _startup(self) -> None:
        with self._server(timed=True) as server:
            self._count({}, server)

    def _shutdown(self) -> None:
        with self._server() as server:
            commits = cast(Commits, self.work.workloads[self.variant.name]).commits
            self._write(server, self._warmed(server), commits)
            counters, page = server.counters(), int(server.variables()["innodb_page_size"])
            self._metrics[DIRTY] = page * gauges.of(counters)["dirty_pages"]
            with self._timed(server.child):
                server.stop()

    def _recovery(self) -> None:
        workload = cast(Commits, self.work.workloads[self.variant.name])
        with self._server() as server:
            durable = server.variables()["innodb_flush_log_at_trx_commit"] != "0"
            # The clients are still writing as it dies, so that no commit has had time to settle.
            with self._load(server, self._warmed(server), 2 * workload.commits) as side:
                while not side.ended and side.client.counts().transactions < workload.commits:
                    side.work(0.002)
                checkpoint, end = _log_positions(server)
                server.child.send(signal.SIGKILL)
                side.child.wait(END_SECONDS)
                acknowledged = cast(CountsCommits, side.client).acknowledged()
        with self._server(timed=True) as server:
            self._count({}, server)
            # What it had not yet written is lost, and its own writes since were not applied.
            self._metrics[RECOVERED] = max(min(end, _log_positions(server)[1]) - checkpoint, 0)
            server.allow_long_queries()
            ((there, whole),) = server.query(workload.survivors(acknowledged))
        lost = sum(acknowledged) - there
        self._metrics |= {"acknowledged_commits": sum(acknowledged), "lost_commits": lost}
        if not whole:
            raise SqldynoError("After the recovery, a transaction is there only in part.")
        loss = f"The recovery lost {lost:,} of {counted(sum(acknowledged), 'acknowledged commit')}"
        if lost and durable:
            raise SqldynoError(f"{loss}, although innodb_flush_log_at_trx_commit promises them.")
        if lost:
            message = f"{loss}, as innodb_flush_log_at_trx_commit = 0 allows."
            self._fields["warnings"] = (Caveat("commits-lost", message),)

    def _warmup(self) -> None:
        with self._server() as server:  # its settings may have it save the list of its pages
            self._warmed(server)
            server.stop()
        with self._server() as server:
            target = tables.aim(server, self._engine, self.work.cell.threads)
            with self._load(server, target, None) as side:
                side.wait_ready()
                seconds, rate = warmup.observe(side)
                self._end(side)
            self._metrics |= {"seconds": seconds, STEADY_RATE: rate}
            self._count({}, server, _READS)

    def _apply(self) -> None:
        work, logs, cold = self.work, self.logs, self.conditions.experiment.cold_cache
        with launch.deployed(
            self.conditions, self.store, self.variant, work, logs, self.seed
        ) as up:
            if reason := up.skip_reason(work):
                raise Skipped(reason)
            primary, replicas, target = up.server, up.replicas, up.target(work, logs, cold=cold)
            assert replicas
            first, before = replicas.servers[0], replicas.logged()
            replicas.run_appliers(running=False)
            self._write(primary, target, None if work.workload.finite else work.backlog)
            if (end := replicas.logged()) == before:
                raise SqldynoError("The workload committed no write, so there is no backlog.")
            replicas.await_received()
            counters = first.counters()
            primary.child.send(signal.SIGSTOP)  # its flushing would be in their way
            data.sync(up.copy.path)
            with self._timed(first.child, replicas.usage):
                replicas.run_appliers(running=True)
                replicas.catch_up(end)
            primary.child.send(signal.SIGCONT)
            self._count(counters, first)
            replicas.check()
        self._metrics[REPLICATED] = end - before
        self._metrics[APPLY_RATE] = (end - before) / self._metrics["seconds"]
        warnings = tuple(up.warnings(work, self.conditions.experiment))
        self._fields |= {"engines": up.engines, "warnings": warnings}
        self._commands |= {"server": primary.argv, "replica": first.argv}

    @contextlib.contextmanager
    def _server(self, *, timed: bool = False) -> Iterator[Server]:
        data.sync(self._datadir, cold=self.conditions.experiment.cold_cache)
        log, starting = self.logs / "server.log", self._timed if timed else None
        with self.conditions.serve(
            self.variant, self._datadir, log, self._binary, deployed=True, starting=starting
        ) as server:
            self._commands["server"] = server.argv
            if timed:
                self._metrics |= probes.peak_memory(server.pid)
            yield server

    def _count(
        self, before: dict[str, float], server: Server, names: re.Pattern[str] = _ITS_OWN
    ) -> None:
        moved = probes.changed_counters(before, server.counters())
        self._fields["counters"] = {k: v for k, v in moved.items() if names.fullmatch(k)}

    def _warmed(self, server: Server) -> Target:
        tables.preload(server, 0)
        return tables.aim(server, self._engine, self.work.cell.threads)

    @contextlib.contextmanager
    def _load(self, server: Server, target: Target, events: int | None) -> Iterator[Side]:
        target = replace(target, events=events)
        with launch.with_client(
            self.conditions, self.variant, self.work, server, target, self.logs, self.seed
        ) as side:
            self._commands["client"] = side.child.argv
            side.open_window()
            yield side

    def _write(self, server: Server, target: Target, events: int | None) -> None:
        with self._load(server, target, events) as side:
            while not side.ended:
                side.work(1)
            self._end(side)

    def _end(self, side: Side) -> None:
        side.freeze()
        side.close_window()
        self._fields["tls"] = side.finish().tls

    @contextlib.contextmanager
    def _timed(
        self, child: process.Child, usage: Callable[[], dict[str, float]] | None = None
    ) -> Iterator[None]:
        """`usage` takes the place of that of the one server."""
        read, clock = usage or (lambda: probes.usage("server", child.pid)), self.conditions.clock
        with contextlib.ExitStack() as stack:
            if self.watch:
                child.send(signal.SIGSTOP)
                stack.enter_context(self.watch(child.pid))
                child.send(signal.SIGCONT)
            before, machine, began = read(), probes.MachineWatch(), clock()
            yield
            seconds, used = clock() - began, probes.used_between(before, read())
            cpu = sum(value for name, value in used.items() if name.endswith("_cpu_seconds"))
            self._metrics |= {"seconds": seconds, **used, **machine.shares(cpu)}


def _log_positions(server: Server) -> tuple[int, int]:
    return gauges.log_positions(server.query("SHOW ENGINE INNODB STATUS")[0][-1])
