"""Real starts, shutdowns and recoveries."""

from pathlib import Path

import pytest

from pipeline import api
from pipeline.measure.rounds import phases
from tests.command import document
from tests.releases import server_flags

pytestmark = pytest.mark.usefixtures("shared_cache")
SMALL = ["--suite", "lifecycle", "--rows", 2000, "--tables", 20, "--option", "commits=200"]
PACKAGED = ["--server", "packaged", "--set", "innodb_log_file_size=16M"]
RECOVERY = {
    "suite": "lifecycle",
    "case": "recovery",
    "rows": 2000,
    "rounds": 1,
    "server": "packaged",
}


def test_each_case_has_its_time_and_its_amount_of_work():
    run = document("bench", *SMALL, *PACKAGED, "--rounds", 1)
    found = {sample["case"]: sample["metrics"] for sample in run["samples"]}
    assert list(found) == ["startup", "shutdown", "recovery", "warmup", "startup-many-tables"]
    assert all(metrics["seconds"] > 0 for metrics in found.values())
    assert found["shutdown"]["dirty_bytes"] > 0 and found["warmup"]["steady_qps"] > 0
    recovery = found["recovery"]
    assert (recovery["lost_commits"], recovery["acknowledged_commits"] >= 200) == (0, True)
    (log,) = Path("../home/runs").glob("**/*recovery*/round-1/*/server.log")
    # MariaDB says where it began, and from 10.8 on where the log ended.
    began, ended = (
        int(log.read_text().split(words)[-1].split()[0])
        for words in ("checkpoint LSN=", "log at LSN=")
    )
    assert recovery["recovered_log_bytes"] == pytest.approx(ended - began, rel=0.1)


def test_lost_commits_fail_a_recovery_only_where_they_were_promised(monkeypatch):
    positions = phases.log_positions

    def deleted(server):
        return server.query("SELECT ROW_COUNT()")[0]

    def losing(server):
        """After the recovery, as a faulty server would."""
        if server.query("SHOW GLOBAL STATUS LIKE 'Com_commit'")[0][1] == "0":
            server.query("DELETE FROM lifecycle_commits WHERE number = 1 LIMIT 1")
            server.query(
                "UPDATE lifecycle_1 SET changes = changes - 50 * %s LIMIT 1", deleted(server)
            )
        return positions(server)

    monkeypatch.setattr(phases, "log_positions", losing)
    settings = {"set": {"innodb_log_file_size": "16M"}, "option": {"commits": 200}}
    run = api.bench(**RECOVERY, **settings, vary={"innodb_flush_log_at_trx_commit": [0, 2]})
    allowed, promised = sorted(run.samples, key=lambda sample: sample.variant)
    assert allowed.status == "ok" and allowed.metrics["lost_commits"] > 0
    assert [caveat.code for caveat in allowed.warnings] == ["commits-lost"]
    assert promised.status == "failed" and "lost 1 of" in promised.reason


@pytest.mark.slow
def test_a_recovery_is_explained_by_its_functions():
    words = ["--case", "recovery", "--rows", 20000, "--option", "commits=1500", "--rounds", 3]
    sizes = ["--server", "packaged", "--vary", "innodb_log_file_size=4M,64M"]
    run = document("bench", "--suite", "lifecycle", *words, *sizes)
    assert "amount-differs" in {warning["code"] for warning in run["warnings"]}
    (found,) = document("explain", "--budget", 0, "--rounds", 2)["explanations"]
    assert (found["per"], found["profile_rounds"]) == ("in all", 2)
    assert "innodb_log_file_size" in [each["name"] for each in found["evidence"]]


@pytest.mark.slow
def test_every_mysql_goes_through_every_case():
    run = document("bench", *SMALL, *server_flags()[2:], "--rounds", 1)
    assert {sample["status"] for sample in run["samples"]} == {"ok"}
    recoveries = [sample["metrics"] for sample in run["samples"] if sample["case"] == "recovery"]
    assert all(each["lost_commits"] == 0 and "recovered_log_bytes" in each for each in recoveries)
