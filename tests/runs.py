"""Synthetic runs, for tests of what is done with a run."""

import math
import random
from dataclasses import replace

from pipeline.model.run import CellFacts, Run, Stopping, VariantFacts
from pipeline.model.sample import Cell, Sample

CELL = Cell("sysbench", "oltp_read_only", "InnoDB", 4)
CASES = (
    "oltp_delete",
    "oltp_insert",
    "oltp_read_only",
    "oltp_read_write",
    "oltp_point_select",
    "select_random_points",
    "oltp_update_index",
    "oltp_update_non_index",
)
MANY_CELLS = tuple(
    Cell("sysbench", case, "InnoDB", threads)
    for case in CASES
    for threads in (1, 4, 8, 16, 32, 64, 128)
)
MACHINE = {"host": "pitbull", "cpu": "Xeon", "cores": 2, "memory_bytes": 8e9, "kernel": "6.1"}


def sample(variant, number, qps, cell=CELL, **fields):
    """Two healthy seconds at `qps`."""
    metrics = {
        "qps": qps,
        "tps": qps / 16,
        "queries": qps * 2,
        "transactions": qps / 8,
        "seconds": 2.0,
        "latency_p95_ms": 1e5 / qps,
        "server_cpu_us_per_query": 1.4e6 / qps,
        "server_cpu_seconds": min(cell.threads, 2) * 1.4,
        "client_cpu_seconds": min(cell.threads, 2) * 0.55,
        "ignored_errors": 0,
        "errors_per_second": 0,
        "other_cpu_pct": 1.0,
        "steal_pct": 0.0,
    }
    intervals = tuple({"second": second, "qps": qps} for second in (1, 2))
    fields = {"metrics": metrics, "schedule": "turns", "intervals": intervals, **fields}
    return Sample(variant, **vars(cell), round=number, **fields)


def run_with(samples, names=("base", "new"), cells=(CELL,), metric="qps", **fields):
    defaults = {
        "id": "r1",
        "machine": MACHINE,
        "variants": tuple(VariantFacts(name, "MariaDB", "10.11.18") for name in names),
        "cells": tuple(CellFacts(cell, metric, {"rows": "50000"}) for cell in cells),
        "round_seconds": dict.fromkeys(cells, (5.5,)),
    }
    return Run(samples=tuple(samples), **{**defaults, **fields})


def run_of(rates, **fields):
    """One cell, from each variant's qps round by round."""
    samples = [
        sample(name, number, qps)
        for name, series in rates.items()
        for number, qps in enumerate(series, 1)
    ]
    return run_with(sorted(samples, key=lambda s: s.round), list(rates), **fields)


def noisy_run(changes=None, rounds=12, cells=(CELL,), spread=1.2, seed=1, **fields):
    """Variants with true `changes` in percent, on a machine whose speed swings between rounds."""
    changes = {"base": 0, "new": 0} if changes is None else changes
    rng = random.Random(seed)
    samples = []
    for number in range(1, rounds + 1):
        for cell in cells:
            machine = 20_000 * math.exp(rng.gauss(0, 0.06))
            for name, change in changes.items():
                noise = math.exp(rng.gauss(0, spread / 100 / math.sqrt(2)))
                samples.append(sample(name, number, machine * (1 + change / 100) * noise, cell))
    return run_with(samples, list(changes), cells, **fields)


def fixed(rounds, **fields):
    return Stopping(rounds=rounds, **fields)


def edited(run, where=lambda sample: True, extra=None, **fields):
    """The run with other fields, or `extra` metrics, in the samples that `where` picks."""

    def edit(old):
        return replace(old, **{"metrics": {**old.metrics, **(extra or {})}, **fields})

    return replace(run, samples=tuple(edit(s) if where(s) else s for s in run.samples))


def failing(run, variant, *rounds, cell=CELL, reason="the server died: signal 11"):
    def where(s):
        return s.variant == variant and s.round in rounds and s.cell == cell

    return edited(run, where, status="failed", reason=reason, metrics={})


def with_facts(run, **by_variant):
    variants = (replace(v, **by_variant.get(v.name, {})) for v in run.variants)
    return replace(run, variants=tuple(variants))


def slowed(run, percent, where):
    """The variant `new` with a lower rate in the samples that `where` picks."""

    def slow(s):
        return replace(s, metrics=s.metrics | {"qps": s.metrics["qps"] * (1 - percent / 100)})

    return replace(
        run, samples=tuple(slow(s) if s.variant == "new" and where(s) else s for s in run.samples)
    )
