"""The slow tier: the distribution's sql-bench, checked against its own tools."""

import re
import subprocess
from pathlib import Path

import pytest

from pipeline import sources
from pipeline.model.progress import Progress
from pipeline.suites.sql_bench import CASES
from tests.command import document, sqldyno
from tests.releases import CACHE, server_flags

pytestmark = pytest.mark.slow
ONCE = ["--suite", "sql-bench", "--time", 0.1, "--rounds", 1, "--schedule", "whole"]


@pytest.fixture(autouse=True)
def kept_source(private_state, monkeypatch):
    monkeypatch.setenv("SQLDYNO_CACHE", CACHE)


def test_every_test_runs_on_mariadb_and_every_mysql_release():
    run = document("bench", *ONCE, *server_flags(), "--engine", "innodb,myisam")
    assert run["status"] == "complete"
    assert {sample["case"].partition("/")[0] for sample in run["samples"]} == set(CASES)
    assert {(s["case"], s["engine"]) for s in run["samples"] if s["status"] != "ok"} == {
        ("transactions", "myisam")
    }
    assert not any(figures["marks"] for figures in run["figures"])


def ratios(table):
    found = re.findall(r"^([^\s|]{1,35})[^|\n]*\|[^|\n]*\| *(\d+\.\d{3})\|$", table, re.M)
    return {name: float(ratio) for name, ratio in found}


def test_the_original_compare_results_reads_the_run_files_and_prints_the_same_ratios():
    work = ["--case", "create,insert", "--engine", "myisam", "--option", "fast=on"]
    document("bench", *ONCE, *["--server", "packaged"] * 2, *work)
    sqldyno("show", "--run", "last", "--format", "sql-bench", "--output", "output")
    tree = sources.fetch(sources.choose("distro", rev_given=False)[0], None, None, Progress())
    original = sources.unpack(tree) / "sql-bench/compare-results.sh"
    theirs = ratios(subprocess.check_output(["perl", original, "--relative"], text=True))
    ours = ratios(sqldyno("show", "--run", "last", "--format", "relative").stdout)
    assert len(list(Path("output").iterdir())) == 2
    assert {"create", "insert", "select_key", "TOTALS"} <= ours.keys()
    # A RUN file holds whole microseconds, and some operations take only a few hundred.
    assert theirs == pytest.approx(ours, rel=0.02)
