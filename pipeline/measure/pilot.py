"""A short run of each variant that counts toward no verdict, and shows how the cell behaves."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.measure import probes
from pipeline.measure.conditions import CellWork
from pipeline.measure.side import Side
from pipeline.measure.window import Window
from pipeline.model.experiment import Experiment

SLICE_SECONDS = 0.1
MIN_SLICES = 9
MAX_SECONDS = 30.0
FINITE_SECONDS = 1.5
# A rate counts as level when its last third is within this share of the third before.
LEVEL = 0.1
# Each pair: a counter of cache misses, and one of the pages that the cache holds.
_CACHES = (
    ("Innodb_buffer_pool_reads", "Innodb_buffer_pool_pages_data"),
    ("Key_reads", "Key_blocks_used"),
    ("Aria_pagecache_reads", "Aria_pagecache_blocks_used"),
)


@dataclass(frozen=True)
class Behaviour:
    # Active seconds until the rate was level; None if it never was.
    warmup: float | None
    # The share of the CPU time open to its threads that server and client used.
    busy: float
    query_seconds: float
    memory_bytes: float
    # How long finite work took, if it ended while it was watched.
    duration: float | None = None


def is_level(rates: Sequence[float]) -> bool:
    third = len(rates) // 3
    before, last = sum(rates[-2 * third : -third]), sum(rates[-third:])
    return len(rates) >= MIN_SLICES and last > 0 and abs(last - before) <= LEVEL * last


def slices_to_warm(rates: Sequence[float]) -> int:
    """How many slices passed before the rate first reached its final level."""
    tail = rates[-(len(rates) // 3) :]
    level = sum(tail) / len(tail)
    rising = rates[0] < level
    reached = (r >= level * (1 - LEVEL) if rising else r <= level * (1 + LEVEL) for r in rates)
    return next(index for index, there in enumerate(reached) if there) + 1


def _cache_filling(before: dict[str, float], after: dict[str, float]) -> bool:
    grown = probes.changed_counters(before, after)
    return any(
        grown.get(misses, 0) > 0 and grown.get(pages, 0) > 0.01 * after.get(pages, 0)
        for misses, pages in _CACHES
    )


def observe(side: Side, experiment: Experiment, work: CellWork) -> Behaviour:
    """Run until the rate is level and the caches have stopped filling, then a moment more.

    Finite work is watched from its start, for long enough to know whether it needs repeating.
    """
    finite, threads = work.workload.finite, work.cell.threads
    if finite:
        warmup: float | None = 0.0
        watched = max(least_seconds(experiment, work), FINITE_SECONDS)
    else:
        warmup, watched = (
            _warm(side) if experiment.fixed_warmup is None else experiment.fixed_warmup,
            0.4,
        )
        side.work(max(0.3 - side.active, 0))
        side.freeze()
    window, machine, queued = Window(side), probes.MachineWatch(), side.queued_seconds()
    before = side.client.counts()
    side.work(watched)
    side.freeze()
    queued = max(side.queued_seconds() - queued, 0)
    taken = sum(machine.shares(window.cpu_seconds()).values()) / 100
    used, seconds = window.used(), window.seconds
    queries = side.client.counts().since(before).queries
    # Closing shows a hang or a failure. Finite work that is still going is simply broken off.
    metrics = window.close().metrics if side.ended or not finite else {}
    server, client = (used.get(f"{who}_cpu_seconds", 0) / seconds for who in ("server", "client"))
    queries = metrics.get("queries", queries)
    return Behaviour(
        warmup,
        busy=busy_share(experiment, threads, server, client, taken, queued / seconds),
        query_seconds=threads * seconds / queries if queries else 0 if finite else seconds,
        memory_bytes=used.get("server_rss_bytes", 0) + side.data_bytes,
        duration=metrics["seconds"] if side.ended else None,
    )


def least_seconds(experiment: Experiment, work: CellWork) -> float:
    """The time up to which finite work is repeated."""
    least = work.workload.min_seconds
    return (experiment.time or least) if least else 0.0


def busy_share(
    experiment: Experiment, threads: int, server: float, client: float, taken: float, queued: float
) -> float:
    """How near the work is to filling its cores. `taken` is the share that others had; `server`,
    `client` and `queued` are the mean numbers of threads that ran, or were ready and had to wait.
    """
    everywhere = os.sched_getaffinity(0)
    servers, clients = (
        set(experiment.server_cpus or everywhere),
        set(experiment.client_cpus or everywhere),
    )

    def filled(running: float, cores: int) -> float:
        left = max(cores * (1 - taken), 0.1)
        # On a machine with no idle time any work fills what is left, so it must also ask for more.
        return min(running / min(threads, left), (running + queued) / min(threads, cores))

    return max(
        filled(server + client, len(servers | clients)),
        filled(server, len(servers)),
        filled(client, len(clients)),
    )


def _warm(side: Side) -> float | None:
    rates: list[float] = []
    ends: list[float] = []
    counters, filled = side.counters(), 0.0
    while side.active < MAX_SECONDS:
        for _ in range(3):
            began, before = side.active, side.client.counts()
            side.work(SLICE_SECONDS)
            rates.append(side.client.counts().since(before).transactions / (side.active - began))
            ends.append(side.active)
        side.freeze()
        earlier, counters = counters, side.counters()
        if _cache_filling(earlier, counters):
            filled = side.active
        elif is_level(rates):
            return max(ends[slices_to_warm(rates) - 1], filled)
    return None
