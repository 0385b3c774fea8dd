"""From the results in users' files to the variants, cells and rounds of a run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.analysis.findings import listed
from pipeline.formats.readings import Reading
from pipeline.model.errors import InputError, suggest
from pipeline.model.run import CellFacts, VariantFacts
from pipeline.model.sample import Caveat, Cell, Sample
from pipeline.workflows.importer import workloads

MAX_VARIANTS = 200
# Each variant has a place in each cell of the report, whether it was measured there or not.
MAX_PLACES = 200_000


@dataclass(frozen=True)
class FileResult:
    file: Path
    reading: Reading
    # The --label that goes with its --path, and the name that the path has without one.
    label: str | None
    path_name: str


@dataclass(frozen=True)
class Arranged:
    variants: tuple[VariantFacts, ...]
    cells: tuple[CellFacts, ...]
    samples: tuple[Sample, ...]
    tools: dict[str, str]
    warnings: tuple[Caveat, ...]


def arrange(entries: Sequence[FileResult], baseline: str | None) -> Arranged:
    names = _names(entries)
    placed = workloads.with_unset(_placed([entry.reading for entry in entries]))
    readings, separated = workloads.separated(placed, names)
    rounds: dict[tuple[str, Cell], list[Reading]] = defaultdict(list)
    by_variant: dict[str, list[Reading]] = defaultdict(list)
    by_cell: dict[Cell, list[Reading]] = defaultdict(list)
    samples = []
    for entry, name, reading in zip(entries, names, readings, strict=True):
        cell = reading.cell
        for group in (rounds[name, cell], by_variant[name], by_cell[cell]):
            group.append(reading)
        samples.append(_sample(entry.file, reading, name, len(rounds[name, cell])))
    if len(by_variant) > MAX_VARIANTS or len(by_variant) * len(by_cell) > MAX_PLACES:
        raise InputError(
            f"These files hold {len(by_variant):,} variants and {len(by_cell):,} cells; the limit "
            f"is {MAX_VARIANTS} variants, and {MAX_PLACES:,} for the two multiplied.",
            "Give repeated runs one --label, or import fewer files.",
        )
    if baseline is not None and baseline not in by_variant:
        cause = f"--baseline: there is no variant '{baseline}'."
        raise InputError(cause, suggest(baseline, by_variant))
    order = sorted(by_variant, key=lambda name: name != baseline)
    return Arranged(
        variants=tuple(_variant(name, by_variant[name]) for name in order),
        cells=tuple(_facts(cell, own) for cell, own in by_cell.items()),
        samples=tuple(samples),
        tools=_merged(reading.tools for reading in readings),
        warnings=(*separated, *_doubts(rounds, by_cell)),
    )


def _names(entries: Sequence[FileResult]) -> list[str]:
    """A file's own variants go before the label, which then only keeps the paths apart."""
    own, tables, seen = [], dict[tuple[Path, int, str], str](), Counter[str]()
    for entry in entries:
        name = entry.reading.variant
        if entry.reading.table:
            if (key := (entry.file, entry.reading.table, name)) not in tables:
                seen[name] += 1
                tables[key] = name if seen[name] == 1 else f"{name} ({seen[name]})"
            name = tables[key]
        elif not name and not entry.label:
            # RUN files of different servers or settings are no repeats of each other.
            server = entry.reading.server
            name = ", ".join(filter(None, (server.version, server.remarks.get("Comments"))))
        own.append(name)
    owners, members = defaultdict(set), defaultdict(set)
    for entry, name in zip(entries, own, strict=True):
        owners[name].add(entry.label or entry.path_name)
        members[entry.label or entry.path_name].add(name)
    names = []
    for entry, name in zip(entries, own, strict=True):
        group = entry.label or entry.path_name
        alone = len(members[group]) == 1
        if not name or (alone and (entry.label or not entry.reading.variant)):
            names.append(group)
        else:
            names.append(f"{group}/{name}" if len(owners[name]) > 1 else name)
    return names


def _placed(readings: Sequence[Reading]) -> list[Reading]:
    """A run that failed before saying what it was goes to the one cell that it can belong to."""
    families: dict[str, set[str]] = defaultdict(set)
    known: dict[tuple[str, str, str, int], set[Cell]] = defaultdict(set)
    for reading in readings:
        families[reading.suite] |= {reading.family} - {""}

    def named(reading: Reading) -> Reading:
        case, several = reading.case or "unknown", len(families[reading.suite]) > 1
        if not reading.family:
            return replace(reading, case=case)
        if several:
            return replace(reading, case=f"{reading.family}/{case}")
        return replace(reading, case=case, workload=reading.workload | {"workload": reading.family})

    placed = list(map(named, readings))
    for before, reading in zip(readings, placed, strict=True):
        if reading.status == "ok":
            for case in ("", before.case):
                for threads in (0, reading.threads):
                    known[reading.suite, reading.family, case, threads].add(reading.cell)
    for index, reading in enumerate(readings):
        if reading.status == "failed" and not (reading.case and reading.threads):
            cells = known[reading.suite, reading.family, reading.case, reading.threads]
            if len(cells) == 1:
                placed[index] = replace(placed[index], **vars(next(iter(cells))))
    return placed


def _sample(file: Path, reading: Reading, variant: str, number: int) -> Sample:
    place = f"{file}:{reading.line}"
    failed = reading.status == "failed"
    options = [f"{name}={value}" for name, value in reading.options.items() if value]
    return Sample(
        variant,
        **vars(reading.cell),
        round=number,
        status=reading.status,
        reason=f"{reading.reason} ({file})" if failed else reading.reason,
        metrics=reading.metrics,
        marks=reading.marks,
        intervals=reading.intervals,
        within=reading.within,
        commands={"import": [place]} | ({"options": options} if options else {}),
    )


def _merged(tables: Iterable[dict[str, str]]) -> dict[str, str]:
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for table in tables:
        for key, value in table.items():
            values[key][value] = None
    return {key: listed(found) for key, found in values.items()}


def _variant(name: str, readings: Sequence[Reading]) -> VariantFacts:
    return VariantFacts(
        name,
        version=listed(filter(None, (reading.server.version for reading in readings))),
        options=readings[0].server.arguments,
        variables=_merged(reading.server.remarks for reading in readings),
    )


def _facts(cell: Cell, readings: Sequence[Reading]) -> CellFacts:
    timed = cell.is_program or any("qps" not in r.metrics for r in readings if r.metrics)
    metric = "seconds" if timed else "tps" if cell.case == "bulk_insert" else "qps"
    measured = [reading for reading in readings if reading.metrics]
    if any("rate" in reading.workload for reading in measured):
        # The throughput is then the same on every variant that keeps up.
        shared = set.intersection(*(set(reading.metrics) for reading in measured))
        percentiles = sorted(name for name in shared if re.fullmatch(r"latency_p\d+_ms", name))
        metric = percentiles[0] if percentiles else "latency_avg_ms"
    return CellFacts(cell, metric, _merged(_workloads(readings)))


def _workloads(readings: Sequence[Reading]) -> list[dict[str, str]]:
    """An option that one command gives has its default in those that leave it out."""
    named = {key for reading in readings for key in reading.workload}
    return [
        r.workload | {key: value for key, value in r.options.items() if value and key in named}
        for r in readings
    ]


def _differences(readings: Sequence[Reading], servers: bool) -> list[str]:
    good = [reading for reading in readings if reading.status == "ok"]
    facts = [
        workload | ({"server": r.server.version} if servers else {})
        for r, workload in zip(good, _workloads(good), strict=True)
    ]
    found = {key: {each.get(key) or "unset" for each in facts} for key in _merged(facts)}
    return [f"{key} ({' against '.join(sorted(v)[:3])})" for key, v in found.items() if len(v) > 1]


def _doubts(
    rounds: dict[tuple[str, Cell], list[Reading]], by_cell: dict[Cell, list[Reading]]
) -> Iterator[Caveat]:
    mixed = [f"{n}: {d}" for (n, _), own in rounds.items() for d in _differences(own, True)]
    if mixed:
        yield Caveat(
            "rounds-differ",
            f"Runs that count as rounds of one variant differ: {listed(mixed)}. If they are not "
            "repeats, give each kind its own --path and --label.",
        )
    elif unlike := [d for own in by_cell.values() for d in _differences(own, False)]:
        yield Caveat("workload-differs", f"The variants' workloads differ: {listed(unlike)}.")
    if capped := [
        f"{n} in {cell}" for (n, cell), own in rounds.items() if any(r.capped for r in own)
    ]:
        yield Caveat(
            "percentile-capped",
            f"A percentile was at the top of sysbench's scale, so the real one may be far higher: "
            f"{listed(capped)}. It was left out; read the mean and the maximum instead.",
        )
    if guessed := [cell.case for cell, own in by_cell.items() if any(r.guessed for r in own)]:
        yield Caveat(
            "case-guessed",
            f"A sysbench log does not name its test, so its share of reads and writes did: "
            f"{listed(guessed)}. If it is another, put the test's name in the file's.",
        )
