"""One run, killed at moments that a seed chooses, and resumed each time."""

import random
import shutil
import time

import pytest

from pipeline.results import folder as runs
from pipeline.system import paths
from tests.command import background, closed_rounds, document, family, journal
from tests.faults.small import small
from tests.support import eventually

# What each kill waits for, how often, and the longest that it then waits at random.
MOMENTS = {
    "nothing": (16, 0.9),
    "preparing": (8, 0.4),
    "open": (8, 0.1),
    "mariadbd": (6, 0.1),
    "sysbench": (6, 0.1),
    "sample": (3, 0.002),
    "close": (3, 0.002),
}
FIFTY = [moment for moment, (times, _) in MOMENTS.items() for _ in range(times)]


def has_come(moment, job, records):
    if moment == "preparing":
        return any(paths.cache().glob("scratch/prepare-*")) or has_come("sample", job, records)
    if moment in ("mariadbd", "sysbench"):
        return moment in family(job.pid)
    return moment == "nothing" or moment in [record["kind"] for record in journal()[records:]]


def counted():
    """As any task reads them."""
    states = map(runs.read, runs.all_runs())
    return [sample for state in states for cell in state.samples.values() for sample in cell]


# More rounds than the kills can let pass, so that each of them meets an unfinished run.
@pytest.mark.parametrize(
    ("moments", "rounds"),
    [
        pytest.param(list(MOMENTS), 4, id="one of each"),
        pytest.param(FIFTY, 10, id="fifty", marks=pytest.mark.slow),
    ],
)
def test_kills_lose_no_sample_and_leave_nothing_behind(moments, rounds, no_process_is_left):
    lots = random.Random(50)
    twins = ["--vary", "sort_buffer_size=1M,2M", "--schedule", "turns", "--rounds", rounds]
    for moment in lots.sample(moments, len(moments)):
        records, samples = journal(), counted()
        if moment == "preparing":
            shutil.rmtree(paths.cache() / "data", ignore_errors=True)
        with background(*(["resume"] if runs.all_runs() else ["bench", *small(*twins)])) as job:
            eventually(lambda: job.poll() is not None or has_come(moment, job, len(records)), 90)  # noqa: B023
            time.sleep(lots.uniform(0, MOMENTS[moment][1]))
            assert job.poll() is None, job.err.read_text()
            seen = journal()
        eventually(lambda: not no_process_is_left(), 10)
        assert not {"Traceback", "error:", "damaged;"} & set(job.err.read_text().split())
        assert (seen[: len(records)], journal()[: len(seen)]) == (records, seen)
        assert counted()[: len(samples)] == samples

    kept, run = counted(), document("resume")
    assert (run["status"], closed_rounds()) == ("complete", [*range(1, rounds + 1)])
    assert [(s["round"], s["status"], s["marks"]) for s in run["samples"]] == [
        (number, "ok", []) for number in range(1, rounds + 1) for _ in "ab"
    ]
    assert len(kept) >= 2 * moments.count("close")
    assert [s["metrics"] for s in run["samples"][: len(kept)]] == [s.metrics for s in kept]
    assert list((paths.cache() / "scratch").iterdir()) == []
