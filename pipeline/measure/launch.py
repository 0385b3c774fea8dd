"""Starts the real processes of one side."""

import contextlib
import random
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.measure import data, statements, tables
from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant
from pipeline.measure.side import Side, Skipped
from pipeline.system import disk, process
from pipeline.system.scratch import scratch


@contextlib.contextmanager
def start_side(
    conditions: Conditions,
    store: data.DataStore,
    variant: ReadyVariant,
    work: CellWork,
    logs: Path,
    seed: int,
    repeats: int,
) -> Iterator[Side]:
    """A fresh binary, datadir, server and client, frozen and ready for their first turn."""
    logs.mkdir(parents=True, exist_ok=True)
    experiment, prepared = conditions.experiment, store.prepared(variant, work, logs)
    engine, workload = work.engine_on(variant), work.workloads[variant.name]
    with contextlib.ExitStack() as stack:
        copy = stack.enter_context(store.borrow(prepared))
        folder = stack.enter_context(scratch("binary"))
        stack.enter_context(disk.watched())
        binary = _fresh_binary(variant, folder, seed)
        # Else the kernel writes the copies back in the middle of the measurement.
        process.run(["sync", "--file-system", copy.path], timeout=None)
        if experiment.cold_cache:
            data.evict(copy.path)
        server = stack.enter_context(
            conditions.serve(variant, copy.path, logs / "server.log", binary)
        )
        target = replace(tables.aim(server, engine, work.cell.threads), repeats=repeats)
        if reason := workload.skip_reason(target):
            raise Skipped(reason)
        if engine in tables.VOLATILE_ENGINES:
            tables.load(server, workload, target, logs / "prepare-client.log")
        elif not experiment.cold_cache:
            tables.preload(server, workload.data_bytes or copy.size)
        engines = tables.engines(server)
        if "innodb" in engines:
            server.count_commits()
        client = workload.client(target, stack.enter_context(scratch("client", short=True)), seed)
        command, log = client.command, logs / "client.log"
        child = stack.enter_context(
            process.spawn(
                command.argv, log=log, cwd=command.cwd, env=command.env, cpus=experiment.client_cpus
            )
        )
        side = Side(server, workload, client, child, log, conditions.clock)
        side.engines, side.data_bytes = engines, copy.size
        side.warnings = tables.other_engines(engines, engine) + statements.directory_clauses(
            workload
        )
        side.wait_ready()
        yield side
        if child.poll() == 0:
            copy.keep(server, variant, work)


def _fresh_binary(variant: ReadyVariant, folder: Path, seed: int) -> Path | None:
    """Where a file lies in memory, and how it was linked, each move its speed by about 1%."""
    if variant.installation.bits is None:
        return None  # a copy of a wrapper script would start the same file
    binary = folder / variant.installation.binary.name
    if variant.shuffled and variant.build:
        layout = random.Random(f"{seed} {variant.name}").randrange(1, 2**31)
        variant.build.link_shuffled(layout, binary)
    else:
        shutil.copy(variant.installation.binary, binary)
    return binary
