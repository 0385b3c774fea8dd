"""Starts the real processes of one side, and keeps its server where the next cell can use it."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.measure import data, probes, statements, tables
from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant
from pipeline.measure.deployment import Deployment
from pipeline.measure.side import Side, Skipped
from pipeline.model.errors import SqldynoError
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
    kept, experiment = kept or KeptServers(), conditions.experiment
    workload = work.workloads[variant.name]
    with contextlib.ExitStack() as stack:
        if variant.name in kept.waiting:
            deployment, stop = kept.waiting.pop(variant.name)
            stack.push(stop)
        else:
            deployment = stack.enter_context(
                _deployed(conditions, store, variant, work, logs, seed)
            )
        if reason := deployment.skip_reason(work):
            if kept.wanted and deployment.freeze():
                kept.waiting[variant.name] = deployment, stack.pop_all()
            raise Skipped(reason)
        with contextlib.ExitStack() as own:
            own.enter_context(disk.watched())
            cold = experiment.cold_cache
            target = deployment.target(work, logs, cold=cold)
            target = replace(target, repeats=repeats, cold=cold, seconds=work.seconds)
            if remembered := kept.wanted:
                deployment.remember()
            client = workload.client(target, own.enter_context(scratch("client", short=True)), seed)
            command, log, cpus = client.command, logs / "client.log", experiment.client_cpus
            child = own.enter_context(
                process.spawn(command.argv, log=log, cwd=command.cwd, env=command.env, cpus=cpus)
            )
            server, clock, alone = deployment.server, conditions.clock, target.threads == 1
            side = Side(server, workload, client, child, log, clock, one_client=alone)
            side.engines, side.data_bytes = deployment.engines, deployment.copy.size
            side.database = deployment.copy.path / target.address.database
            if experiment.engine or not variant.dumps:  # a dump's tables have their own engines
                side.warnings = tables.other_engines(deployment.engines, target.engine)
            side.warnings += statements.directory_clauses(workload)
            if not workload.self_paced:  # such a client waits, so the next can start meanwhile
                side.wait_ready()
            yield side
            if side.failed or child.poll() != 0:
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
def _deployed(
    conditions: Conditions,
    store: data.DataStore,
    variant: ReadyVariant,
    work: CellWork,
    logs: Path,
    seed: int,
) -> Iterator[Deployment]:
    """A fresh binary, datadir and server."""
    prepared = store.prepared(variant, work, logs)
    with store.borrow(prepared) as copy, scratch("binary") as folder, disk.watched():
        binary = _fresh_binary(variant, folder, seed)
        # Else the kernel writes the copies back in the middle of the measurement.
        with process.spawn(["sync", "--file-system", copy.path], log=Path(os.devnull)) as sync:
            if conditions.experiment.cold_cache:
                sync.wait()
                data.evict(copy.path)
            with conditions.serve(variant, copy.path, logs / "server.log", binary) as server:
                if status := sync.wait():
                    raise SqldynoError(
                        f"The data was not written: sync {process.describe_exit(status)}."
                    )
                yield Deployment(variant, server, copy, work)
                if variant.trains and not copy.untouched:  # else it has been shut down
                    server.shutdown()


def _fresh_binary(variant: ReadyVariant, folder: Path, seed: int) -> Path | None:
    """Where a file lies in memory, and how it was linked, each move its speed by about 1%."""
    if variant.installation.bits is None:
        return None  # a copy of a wrapper script would start the same file
    binary = folder / variant.installation.binary.name
    if variant.shuffled and variant.build:
        # The round's seed, so that the luck of a layout cancels between variants of one build.
        variant.build.link_shuffled(seed, binary)
    else:
        shutil.copy(variant.installation.binary, binary)
    return binary
