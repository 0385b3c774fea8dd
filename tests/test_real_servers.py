"""The slow tier: the distribution's source, really built, and the MySQL releases."""

import subprocess
from pathlib import Path

import pytest

from tests.command import bench, document
from tests.releases import CACHE, MYSQL, server_flags

pytestmark = pytest.mark.slow


def test_the_distributions_source_builds_with_no_configuration_and_is_benchmarked(monkeypatch):
    monkeypatch.setenv("SQLDYNO_CACHE", CACHE)
    built = document("build", "--profile", "amd64-max")
    assert built["elf_class"] == 64
    assert {"InnoDB", "MyISAM", "Aria", "MEMORY", "partition"} <= set(built["engines"])
    assert {"-m64", "-O3", "-fno-omit-frame-pointer"} <= set(built["flags"]["cxx"])
    assert "MariaDB" in subprocess.check_output([built["server"], "--version"], text=True)
    assert (Path(built["prefix"]) / "sql-bench/run-all-tests").is_file()

    twins = ["--profile", "amd64-max"] * 2 + ["--schedule", "auto"]
    run = bench(
        *twins, "--case", "oltp_read_write", "--engine", "innodb,myisam,aria", "--rounds", 2
    )
    assert (run["status"], len(run["samples"])) == ("complete", 12)
    assert all(v["shuffled"] and v["optimised"] and not v["assertions"] for v in run["variants"])


@pytest.mark.parametrize("study", ["key-cache", "string-patch", "datetime"])
def test_a_studys_patch_applies_and_its_cells_get_numbers(study, monkeypatch):
    monkeypatch.setenv("SQLDYNO_CACHE", CACHE)
    run = document("bench", "--experiment", study, "--rounds", 1)
    assert run["status"] == "complete"
    assert len({variant["binary_sha256"] for variant in run["variants"]}) == 2


@pytest.mark.parametrize("connection", [[], ["--tcp"]])
def test_every_mysql_release_is_compared_with_the_packaged_mariadb(connection, shared_cache):
    servers = server_flags()
    work = ["--case", "oltp_read_only,oltp_read_write", "--engine", "innodb,myisam"]
    sizes = ["--rows", 2000, "--time", 0.3, "--warmup", 0.1, "--threads", 2, "--rounds", 1]
    run = document("bench", *servers, *work, *connection, *sizes, "--schedule", "whole")
    assert (run["status"], len(run["comparisons"])) == ("complete", 4 * len(MYSQL))
    assert [variant["flavour"] for variant in run["variants"][1:]] == ["mysql"] * len(MYSQL)


def test_scenarios_do_the_same_work_on_every_mysql_release(shared_cache):
    servers = server_flags()
    work = ["--suite", "datetime", "--suite", "update-select", "--engine", "innodb,memory"]
    sizes = ["--rows", 600, "--option", "lookups=50", "--smack-rounds", 20, "--threads", 2]
    run = document("bench", *servers, *work, *sizes, "--rounds", 1, "--schedule", "whole")
    assert (run["status"], len(run["comparisons"])) == ("complete", 12 * len(MYSQL))
    assert {sample["metrics"]["queries"] for sample in run["samples"]} == {600, 50, 100, 80, 40}
    assert "rows-differ" not in {warning["code"] for warning in run["warnings"]}
