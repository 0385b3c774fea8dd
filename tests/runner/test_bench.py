import csv
import json
import os
from pathlib import Path

import pytest

from pipeline.model.units import format_size
from pipeline.system import paths
from tests.command import bench, document, lua, quick, sqldyno

pytestmark = pytest.mark.usefixtures("shared_cache")
# A workload whose speed the server's settings decide, so that the true change is known.
SLEEP_BY_SETTING = 'con:query("DO SLEEP(@@long_query_time)")'


def test_a_run_records_what_was_measured_and_reads_back_the_same():
    run = bench("--rounds", 2, "--time", 1.5, "--threads", "1", "--set", "sort_buffer_size=512K")
    assert (run["status"], run["comparisons"]) == ("complete", [])
    first, second = run["samples"]
    assert (first["variant"], first["suite"], first["case"]) == (
        "packaged",
        "sysbench",
        "oltp_read_only",
    )
    assert (first["engine"], first["threads"], first["round"], second["round"]) == (
        "innodb",
        1,
        1,
        2,
    )
    metrics = first["metrics"]
    assert metrics["qps"] * metrics["seconds"] == pytest.approx(metrics["queries"], abs=1)
    assert metrics["qps"] == pytest.approx(16 * metrics["tps"], rel=0.1)
    assert 0 < metrics["latency_p50_ms"] <= metrics["latency_p95_ms"]
    assert metrics["server_cpu_seconds"] == pytest.approx(
        metrics["server_cpu_us_per_query"] * metrics["queries"] / 1e6, rel=0.01
    )
    assert 1_000_000 < metrics["client_rss_bytes"] < metrics["server_rss_bytes"]
    assert {"server_write_bytes", "client_cpu_seconds", "ignored_errors"} <= set(metrics)
    assert [round(i["second"] * 2) for i in first["intervals"]] == [2, 3]
    assert "--threads=1" in first["commands"]["client"]
    assert run["variants"][0]["variables"]["sort_buffer_size"] == "524288"
    assert run["machine"]["cores"] == len(os.sched_getaffinity(0))
    assert run["tools"]["sysbench"].startswith("1.")
    assert document("show", "--run", run["run"][:-1]) == run
    assert [(row["run"], row["samples"]) for row in document("runs")["runs"]] == [(run["run"], 2)]


def test_a_failed_cell_is_recorded_and_the_others_go_on():
    run = bench("--engine", "nosuch,innodb", "--rounds", 1, status=1)
    assert run["status"] == "partial"
    assert [(s["engine"], s["status"]) for s in run["samples"]] == [
        ("nosuch", "failed"),
        ("innodb", "ok"),
    ]
    assert "no engine 'nosuch'" in run["samples"][0]["reason"]


def test_tcp_works_and_its_password_is_not_recorded():
    run = bench("--tcp", "--rounds", 1)
    assert "--mysql-host=127.0.0.1" in run["samples"][0]["commands"]["client"]
    assert not [word for word in run["samples"][0]["commands"]["client"] if "password" in word]


@pytest.mark.slow
def test_templates_that_choose_different_engines_are_each_measured_on_their_own():
    run = bench("--template", "myisam", "--template", "innodb", "--rounds", 1)
    myisam, innodb = run["samples"]
    assert "--mysql-storage-engine=myisam" in myisam["commands"]["client"]
    assert "--mysql-storage-engine=innodb" in innodb["commands"]["client"]
    assert len(run["comparisons"]) == 1


def test_a_slowdown_of_known_size_is_called_early_and_fails_the_gate():
    # Long enough to dwarf the delay that a busy machine adds to every query.
    words = ["--suite", lua(SLEEP_BY_SETTING), "--vary", "long_query_time=0.025,0.05"]
    done = sqldyno("bench", *quick(*words, "--fail-on-regression", "--output", "out.csv"), status=3)
    assert "% slower" in done.stdout.splitlines()[0]
    (comparison,) = document("show")["comparisons"]
    assert (comparison["baseline"], comparison["verdict"]) == ("long_query_time=0.025", "slower")
    assert comparison["change_pct"] == pytest.approx(-49, abs=6)
    assert comparison["rounds"] < 15
    with Path("out.csv").open() as file:
        assert "slower" in [row["verdict"] for row in csv.DictReader(file)]


def test_progress_and_the_list_of_runs_call_a_bare_folder_by_its_version(tmp_path, monkeypatch):
    (tmp_path / "srv1").symlink_to("/usr")
    monkeypatch.chdir(tmp_path)
    flags = ["--server", "srv1", "--server", "mine=srv1", "--rows", 100, "--time", 0.1]
    made = sqldyno("bench", *flags, "--schedule", "whole", "--warmup", 0, "--rounds", 1)
    said = made.stderr + made.stdout + sqldyno("runs").stdout
    assert "srv1" not in said and "mine" in made.stderr
    (row,) = document("runs")["runs"]
    assert (row["variants"], row["titles"][0].split()[0]) == (["srv1", "mine"], "MariaDB")


def test_a_spent_budget_is_inconclusive_and_more_budget_adds_rounds():
    twins = ["--vary", "sort_buffer_size=1M,1M"]
    run = bench(*twins, "--budget", 0.1, "--fail-on-regression", status=4)
    (comparison,) = run["comparisons"]
    assert (comparison["verdict"], comparison["rounds"], comparison["low_pct"]) == (
        "inconclusive",
        1,
        None,
    )
    # On a busy machine, two rounds can agree by chance and give a verdict.
    longer = document("resume", "--budget", 0.1, status=(0, 3, 4))
    assert longer["samples"][:2] == run["samples"]
    assert longer["comparisons"][0]["rounds"] == 2


def test_varied_values_that_the_server_makes_equal_are_an_error():
    failed = bench("--vary", "key_cache_segments=100,200", status=2)
    assert "'100' and '200' both come out as '64'" in failed["error"]
    assert "the same options" in bench("--vary", "tmpdir=/a,/b", status=2)["error"]
    assert document("runs")["runs"] == []


@pytest.mark.slow
def test_separate_runs_compare_with_a_warning():
    script = lua(SLEEP_BY_SETTING)
    ids = [
        bench("--suite", script, "--set", f"long_query_time={pause}", "--rounds", rounds)["run"]
        for pause, rounds in ((0.01, 3), (0.005, 4))
    ]
    compared = document("compare", "--run", ids[0], "--run", ids[1])
    assert compared["comparisons"][0]["verdict"] == "faster"
    assert any("not interleaved" in warning["message"] for warning in compared["warnings"])
    sqldyno("compare", "--run", ids[0], "--fail-on-regression", status=2)


def test_plan_fetches_builds_and_starts_nothing(monkeypatch):
    monkeypatch.delenv("SQLDYNO_CACHE")
    words = ["bench", "--source", "file:///absent.git", "--rev", "a", "--rev", "b", "--plan"]
    words += ["--threads", "1,4", "--rounds", 10]
    found = json.loads(sqldyno(*words, "--json").stdout)
    assert (len(found["builds"]), len(found["cells"]), found["rounds"]) == (2, 2, 10)
    assert found["measure_seconds"] > 2 * 2 * 10
    assert f"disk: {format_size(found['disk_bytes'])}" in sqldyno(*words).stdout
    assert [path for path in paths.home().rglob("*") if path.is_file()] == []


def test_clean_frees_caches_and_deletes_only_the_results_it_is_told_to(monkeypatch):
    monkeypatch.delenv("SQLDYNO_CACHE")
    run = bench("--rounds", 1)["run"]
    assert document("clean", "--sources")["freed_bytes"] == {"sources": 0}
    assert document("clean")["freed_bytes"]["data"] > 1_000_000
    assert not (paths.cache() / "data").exists()
    assert document("show")["run"] == run
    sqldyno("clean", "--run", run)
    assert document("runs")["runs"] == []
