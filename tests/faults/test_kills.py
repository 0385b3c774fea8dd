"""One run, killed at 50 moments that a seed chooses, and resumed each time."""

import random
import shutil
import time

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
# More than the kills can let pass, so that each of them meets an unfinished run.
ROUNDS = 10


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


def test_fifty_kills_lose_no_sample_and_leave_nothing_behind(no_process_is_left):
    lots = random.Random(50)
    moments = [moment for moment, (times, _) in MOMENTS.items() for _ in range(times)]
    lots.shuffle(moments)
    assert len(moments) == 50
    twins = ["--vary", "sort_buffer_size=1M,2M", "--schedule", "turns", "--rounds", ROUNDS]
    for moment in moments:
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
    assert (run["status"], closed_rounds()) == ("complete", [*range(1, ROUNDS + 1)])
    assert [(s["round"], s["status"], s["marks"]) for s in run["samples"]] == [
        (number, "ok", []) for number in range(1, ROUNDS + 1) for _ in "ab"
    ]
    assert len(kept) >= 6
    assert [s["metrics"] for s in run["samples"][: len(kept)]] == [s.metrics for s in kept]
    assert list((paths.cache() / "scratch").iterdir()) == []
