"""Keeping apart results of one case that were made with different workloads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from pipeline.analysis.findings import listed
from pipeline.formats.readings import Reading
from pipeline.model.sample import Caveat
from pipeline.reports.phrases import grouped

_COUNTS = {"queries": "statements", "read_queries": "reads", "write_queries": "writes"}


def separated(
    readings: Sequence[Reading], variants: Sequence[str]
) -> tuple[list[Reading], list[Caveat]]:
    """The readings in their order. Where a cell held several workloads, each is now a case.

    What differs only from one variant to the next stays in one cell, and the analysis judges it.
    A rate never does, as it decides what is measured.
    """
    found, parted = list(readings), []
    for tell_apart in (_by_options, _by_counts):
        for cell, places in grouped(range(len(found)), lambda n: found[n].cell).items():
            own, names = [found[n] for n in places], [variants[n] for n in places]
            suffixes = tell_apart(own, names)
            for place, reading, suffix in zip(places, own, suffixes, strict=False):
                found[place] = _renamed(reading, suffix)
            if suffixes:
                kinds = dict.fromkeys(
                    f"{name} has {suffix or 'none of these'}"
                    for name, suffix in zip(names, suffixes, strict=True)
                )
                parted.append(f"{cell} ({listed(kinds)})")
    message = (
        f"Results with different workloads were put in separate cells: {listed(parted)}. "
        "Variants are compared only within a cell."
    )
    return found, [Caveat("cells-separated", message)] if parted else []


def with_unset(readings: Sequence[Reading]) -> list[Reading]:
    """An option that one result has is unset in those of its cell that list all of theirs."""
    unset = {
        cell: {name: "unset" for reading in own for name in reading.options}
        for cell, own in grouped(readings, lambda reading: reading.cell).items()
    }
    return [replace(r, options=unset[r.cell] | r.options) if r.all_options else r for r in readings]


def _renamed(reading: Reading, suffix: str) -> Reading:
    if not suffix:
        return reading
    within = reading.within and f"{reading.within} {suffix}"
    return replace(reading, case=f"{reading.case} {suffix}", within=within)


def _by_options(readings: Sequence[Reading], variants: Sequence[str]) -> list[str]:
    """What to add to each case's name, or nothing if they belong together."""
    good = [(name, r) for name, r in zip(variants, readings, strict=True) if r.status == "ok"]
    values = {(name, *pair) for name, r in good for pair in _settings(r).items() if pair[1]}
    alike = grouped(values, lambda value: value[:2])
    keys = sorted({key for (_, key), each in alike.items() if len(each) > 1})
    rates = len({r.workload.get("rate") for _, r in good}) > 1
    if not (keys or rates):
        return []
    return [
        " ".join(
            [f"rate={r.workload.get('rate', 'unlimited')}"] * rates
            + [f"{key}={value}" for key in keys if (value := _settings(r).get(key))]
        )
        for r in readings
    ]


def _settings(reading: Reading) -> dict[str, str]:
    """Variants may differ in sql-bench's other arguments, such as the engine. Rounds may not."""
    words = (word.removeprefix("--") for word in reading.server.arguments)
    others = ",".join(sorted(w for w in words if w.partition("=")[0] not in reading.options))
    return reading.options | ({"arguments": others or "none"} if reading.cell.is_program else {})


def _by_counts(readings: Sequence[Reading], variants: Sequence[str]) -> list[str]:
    """The same, by the statements in a transaction, for logs that do not show their options."""
    counted = [n for n, r in enumerate(readings) if r.metrics.get("transactions")]
    suffixes: dict[int, list[str]] = {}
    for key, noun in _COUNTS.items():
        groups = list(_alike({n: readings[n] for n in counted if key in readings[n].metrics}, key))
        names = [name for group in groups for name in {variants[n] for n in group}]
        for group in groups if len(names) > len(set(names)) else ():
            mean = fmean(readings[n].metrics[key] / _attempts(readings[n]) for n in group)
            for n in group:
                suffixes.setdefault(n, []).append(f"{noun}={round(mean, 1):g}")
    return [" ".join(suffixes.get(n, ())) for n in range(len(readings))] if suffixes else []


def _alike(readings: dict[int, Reading], key: str) -> Iterator[list[int]]:
    """Groups of those whose ranges overlap."""
    group: list[int] = []
    reach = -math.inf
    for (low, high), place in sorted((_range(r, key), n) for n, r in readings.items()):
        if group and low > reach:
            yield group
            group = []
        group.append(place)
        reach = max(reach, high)
    yield group


def _attempts(reading: Reading) -> float:
    return reading.metrics["transactions"] + reading.metrics.get("ignored_errors", 0)


def _range(reading: Reading, key: str) -> tuple[float, float]:
    """How many statements one transaction may hold. An option changes that by one or more."""
    count, events = reading.metrics[key], reading.metrics["transactions"]
    # A transaction that met an error sent some of its statements, and was not counted.
    low, high = count / _attempts(reading), count / events
    # Unless the count is a whole multiple, a random mix or unfinished transactions blur it.
    blur = 2 / math.sqrt(events) + reading.threads / events if count % events else 0
    return low * (1 - blur) - 0.25, high * (1 + blur) + 0.25
