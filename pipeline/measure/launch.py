"""Starts the real processes of one side, and keeps its server where the next cell can use it."""

import contextlib
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.measure import data, probes
from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant, RemoteChild
from pipeline.measure.deployment import Deployment
from pipeline.measure.replicas import Replicas, datadirs, started
from pipeline.measure.side import Side, Skipped
from pipeline.model.errors import SqldynoError
from pipeline.servers import Server
from pipeline.suites.protocol import Target
from pipeline.system import disk, process
from pipeline.system.scratch import scratch


class KeptServers:
    """The frozen servers that wait for another cell. Until `offer` is called, none is kept."""

    def __init__(self) -> None:
        self.wanted = False
        # By variant, each with what stops it.
        self.waiting: dict[str, tuple[Deployment, contextlib.ExitStack]] = {}

    def offer(self, work: CellWork, variants: Collection[str]) -> None:
        """Before a cell's sides start. Either all of them go on with their servers or none does,
        so that none has the warmer one."""
        kept = [deployment for deployment, _ in self.waiting.values()]
        if set(variants) != self.waiting.keys() or not all(each.suits(work) for each in kept):
            self.stop()
        self.wanted = True

    @property
    def memory_bytes(self) -> int:
        used = (probes.usage("server", each.server.pid) for each, _ in self.waiting.values())
        return int(sum(each.get("server_rss_bytes", 0) for each in used))

    def stop(self, *, at_once: bool = False) -> None:
        """Stop them all, and keep no other until the next `offer`."""
        self.wanted = False
        with contextlib.ExitStack() as stops:
            kept = [(each, stops.push(stop)) for each, stop in self.waiting.values()]
            self.waiting.clear()
            for deployment, _ in () if at_once else kept:
                deployment.keep_data()


@contextlib.contextmanager
def start_side(
    conditions: Conditions,
    store: data.DataStore,
    variant: ReadyVariant,
    work: CellWork,
    logs: Path,
    seed: int,
    repeats: int,
    kept: KeptServers | None = None,
) -> Iterator[Side]:
    """A server and a new client, which `wait_ready` leaves frozen and ready for a turn."""
    logs.mkdir(parents=True, exist_ok=True)
    experiment = conditions.experiment
    if not kept or experiment.has_replicas:  # a primary serves one cell
        kept = KeptServers()
    workload = work.workloads[variant.name]
    with contextlib.ExitStack() as stack:
        if variant.name in kept.waiting:
            deployment, stop = kept.waiting.pop(variant.name)
            stack.push(stop)
        else:
            deployment = stack.enter_context(deployed(conditions, store, variant, work, logs, seed))
        if reason := deployment.skip_reason(work):
            if kept.wanted and deployment.freeze():
                kept.waiting[variant.name] = deployment, stack.pop_all()
            raise Skipped(reason)
        with disk.watched():
            cold = experiment.cold_cache
            target = deployment.target(work, logs, cold=cold)
            target = replace(target, repeats=repeats, cold=cold, seconds=work.seconds)
            if remembered := kept.wanted:
                deployment.remember()
            server, replicas = deployment.server, deployment.replicas
            with with_client(
                conditions, variant, work, server, target, logs, seed, replicas
            ) as side:
                side.engines, side.data_bytes = deployment.engines, deployment.copy.size
                side.database = deployment.copy.path / target.address.database
                side.warnings = deployment.warnings(work, experiment)
                if not workload.self_paced:  # such a client waits, so the next can start meanwhile
                    side.wait_ready()
                yield side
                if side.failed or side.child.wait(0) != 0:
                    return
        if remembered and kept.wanted and _can_go_on(deployment):
            kept.waiting[variant.name] = deployment, stack.pop_all()
        else:
            deployment.keep_data()


def _can_go_on(deployment: Deployment) -> bool:
    try:
        return deployment.can_go_on()
    except SqldynoError:  # its sample is finished, and a new server will show what is wrong
        return False


@contextlib.contextmanager
def with_client(
    conditions: Conditions,
    variant: ReadyVariant,
    work: CellWork,
    server: Server,
    target: Target,
    logs: Path,
    seed: int,
    replicas: Replicas | None = None,
) -> Iterator[Side]:
    """Starts a client, here or on the client host."""
    workload, log = work.workloads[variant.name], logs / "client.log"
    child: process.Child | RemoteChild
    with contextlib.ExitStack() as stack:
        if replicas:
            stack.enter_context(replicas.followed())
        if host := conditions.client_host:
            client, child = stack.enter_context(host.client(variant.name, work, target, seed, log))
        else:
            client = workload.client(
                target, stack.enter_context(scratch("client", short=True)), seed
            )
            command, cpus = client.command, conditions.experiment.client_cpus
            child = stack.enter_context(
                process.spawn(command.argv, log=log, cwd=command.cwd, env=command.env, cpus=cpus)
            )
        with disk.watched():
            yield Side(
                server,
                workload,
                client,
                child,
                log,
                conditions.clock,
                one_client=target.threads == 1,
                replicas=replicas,
                for_phase=bool(work.phase),
            )


@contextlib.contextmanager
def deployed(
    conditions: Conditions,
    store: data.DataStore,
    variant: ReadyVariant,
    work: CellWork,
    logs: Path,
    seed: int,
) -> Iterator[Deployment]:
    """Fresh binaries, datadirs and servers."""
    prepared, cold = store.prepared(variant, work, logs), conditions.experiment.cold_cache
    with (
        store.borrow(prepared) as copy,
        datadirs(store, variant, prepared, logs) as others,
        fresh_binary(variant, seed) as binary,
        fresh_binary(variant.replica, seed) as replicas_binary,
        disk.watched(),
        contextlib.ExitStack() as stack,
    ):
        with data.syncing(copy.path, cold=cold):
            for datadir in others if cold else ():
                data.evict(datadir)
            folders, binaries = [copy.path, *others], (binary, replicas_binary)
            server, replicas = stack.enter_context(
                started(conditions, variant, folders, logs, binaries)
            )
        yield Deployment(variant, server, copy, work, replicas)
        if variant.trains and not copy.untouched:  # else it has been shut down
            server.shutdown()


@contextlib.contextmanager
def fresh_binary(variant: ReadyVariant | None, seed: int) -> Iterator[Path | None]:
    """Where a file lies in memory, and how it was linked, each move its speed by about 1%."""
    # A copy of a wrapper script would start the same file.
    if variant is None or variant.installation.bits is None:
        yield None
        return
    with scratch("binary") as folder, disk.watched():
        binary = folder / variant.installation.binary.name
        if variant.shuffled and variant.build:
            # The round's seed, so that the luck of a layout cancels between variants of one build.
            variant.build.link_shuffled(seed, binary)
        else:
            shutil.copy(variant.installation.binary, binary)
        yield binary
