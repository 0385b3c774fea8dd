"""Whether the variants return the same rows. It is checked once, outside the timing."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.formats import result_rows
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.data import DataStore
from pipeline.model.sample import Caveat

# For each read statement: its name, and the number and checksum of its rows.
Answers = list[tuple[str, int, int]]


def collect(store: DataStore, variant: ReadyVariant, work: CellWork, logs: Path) -> Answers:
    workload = work.workloads[variant.name]
    if not (reads := [example for example in workload.examples() if example.reads]):
        return []
    with store.served(variant, work, logs) as server:
        return [(read.name, *_summed(server.rows(read.sql, read.session))) for read in reads]


def _summed(rows: Iterable[object]) -> tuple[int, int]:
    """Their order is left out, as without ORDER BY it is the server's own choice."""
    count = checksum = 0
    for row in rows:
        count, checksum = count + 1, checksum + result_rows.checksum(row)
    return count, checksum


def compare(work: CellWork, answers: Mapping[str, Answers]) -> list[Caveat]:
    """Variants that were given different values of a variable are expected to differ."""
    warnings = []
    first: dict[int, str] = {}
    for variant, mine in answers.items():
        other = first.setdefault(id(work.workloads[variant]), variant)
        for (name, rows, checksum), (_, *theirs) in zip(mine, answers[other], strict=True):
            if [rows, checksum] != theirs:
                how = (
                    f"{rows:,} against {theirs[0]:,}"
                    if rows != theirs[0]
                    else "as many, but others"
                )
                message = (
                    f"{work.cell}: {variant} and {other} return different rows for {name} ({how}), "
                    "so they may not be doing the same work. Check the query on both."
                )
                warnings.append(Caveat("rows-differ", message))
                break
    return warnings
