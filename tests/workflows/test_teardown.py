import json
import signal
from pathlib import Path

import psutil
import pymysql
import pytest

from pipeline.experiment import loading, plan
from pipeline.measure import side, tables
from pipeline.system import paths
from pipeline.workflows.bench import bench as run_plan
from tests.command import alive, background, closed_rounds, document, family, lua, quick, sqldyno
from tests.support import Said, eventually

pytestmark = pytest.mark.usefixtures("shared_cache")
TURNS = ["--vary", "sort_buffer_size=1M,2M", "--schedule", "turns", "--time", "0.5", "--json"]


def mid_round(job):
    """Waits until one round is closed and both sides of the next are up."""

    def both_sides():
        members = family(job.pid) if closed_rounds() else {}
        return members if len(members.get("sysbench", ())) == 2 else None

    return eventually(both_sides, 90)


@pytest.fixture
def bystander():
    """A server that the benchmark did not start."""
    up = document("start")
    yield up
    sqldyno("stop")


@pytest.mark.parametrize(
    # SIGTERM has the same handler as SIGINT.
    "number",
    [signal.SIGINT, signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)],
)
def test_nothing_outlives_a_signal_and_resume_repeats_no_finished_round(number, bystander):
    with background("bench", *quick(*TURNS, "--rounds", "3")) as job:
        members = [process for each in mid_round(job).values() for process in each]
        job.send_signal(number)
        assert job.wait() == (-number if number == signal.SIGKILL else 1)
        eventually(lambda: not any(map(alive, members)), 5)
    assert "Traceback" not in job.err.read_text()
    assert psutil.Process(bystander["pid"]).status() == psutil.STATUS_SLEEPING

    kept = document("show")
    finished = [sample for sample in kept["samples"] if not sample["marks"]]
    assert (kept["status"], len(finished) >= 2) == ("partial", True)
    assert list((paths.cache() / "scratch").iterdir()) == []

    resumed = document("resume")
    assert (resumed["status"], closed_rounds()) == ("complete", [1, 2, 3])
    assert resumed["samples"][: len(finished)] == finished


def test_a_server_that_dies_fails_its_own_sample_and_is_never_faster():
    with background("bench", *quick(*TURNS, "--rounds", "3")) as job:
        servers = mid_round(job)["mariadbd"]
        next(p for p in servers if any(word.endswith("size=2M") for word in p.cmdline())).kill()
        assert job.wait() == 1
    run = json.loads(job.out.read_text())
    (failed,) = [sample for sample in run["samples"] if sample["status"] != "ok"]
    assert (failed["variant"], failed["metrics"]) == ("sort_buffer_size=2M", {})
    assert "signal 9" in failed["reason"]
    assert len(run["samples"]) == 6
    assert run["comparisons"][0]["verdict"] in ("inconclusive", "slower")


def test_a_hang_is_a_failure_and_not_a_low_rate(monkeypatch):
    monkeypatch.setattr(side, "END_SECONDS", 0.5)
    script = lua('n = (n or 0) + 1; con:query(n < 10 and "DO SLEEP(0.02)" or "DO SLEEP(600)")')
    flags = {"suite": script, "time": 0.5, "warmup": 0, "rounds": 1}
    (sample,) = run_plan(plan.make(loading.load(flags)), Said()).samples
    assert (sample.status, "hangs" in sample.reason) == ("failed", True)
    assert not {"mariadbd", "sysbench"} & set(family(psutil.Process().pid))


def test_a_preparation_that_hangs_fails_its_cell(monkeypatch):
    monkeypatch.setattr(tables, "STALLED_SECONDS", 0.5)
    flags = {"suite": lua("", prepare='con:query("DO SLEEP(600)")'), "rounds": 1}
    (sample,) = run_plan(plan.make(loading.load(flags)), Said()).samples
    assert "come to a halt" in sample.reason


def test_resume_refuses_a_changed_template_or_script():
    Path("my.cnf").write_text("[mysqld]\nsort_buffer_size = 1M\n")
    script = lua('con:query("SELECT 1")')
    with background(
        "bench", *quick("--template", "my.cnf", "--suite", script, "--rounds", "99")
    ) as job:
        eventually(closed_rounds, 90)
        assert "still going" in sqldyno("resume", status=2).stderr
        assert document("runs")["runs"][0]["status"] == "running"
        job.terminate()
        job.wait()
    lua('con:query("SELECT 2")')
    assert "The workload or the machine" in sqldyno("resume", status=2).stderr
    Path("my.cnf").write_text("[mysqld]\nsort_buffer_size = 2M\n")
    assert "no longer gives the options" in sqldyno("resume", status=2).stderr


def test_a_second_benchmark_waits_for_the_first():
    with background("bench", *quick("--rounds", "99")) as first:
        eventually(closed_rounds, 90)
        with background("bench", *quick("--rounds", "1")) as second:
            eventually(lambda: f"pid {first.pid}" in second.err.read_text())
            assert "mariadbd" not in family(second.pid)
            assert "Running beside" in sqldyno("bench", *quick("--rounds", 1, "--no-queue")).stderr
            first.kill()
            assert second.wait() == 0


def test_start_leaves_a_server_up_until_stop():
    up = document("start", "--set", "sort_buffer_size=1M")
    try:
        with (
            pymysql.connect(unix_socket=up["socket"], user=up["user"]) as db,
            db.cursor() as cursor,
        ):
            cursor.execute("SELECT @@sort_buffer_size")
            assert cursor.fetchone() == (2**20,)
        server = psutil.Process(up["pid"])
    finally:
        assert document("stop") == {"stopped": [up["id"]]}
    assert not alive(server)
    assert not Path(up["folder"]).exists()
