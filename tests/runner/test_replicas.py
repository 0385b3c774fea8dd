"""Real primaries and replicas. experiment/test_deployments.py has what needs no server."""

import itertools
from pathlib import Path

import pytest

from pipeline import api
from pipeline.model.progress import Progress
from pipeline.results import folder as runs
from pipeline.runner import manifest
from tests.command import bench, document, lua, quick, sqldyno
from tests.releases import MYSQL, prefix

pytestmark = pytest.mark.usefixtures("shared_cache")
WRITING = ["--server", "packaged", "--case", "oltp_write_only", "--rounds", 1]
ONE = ["--replicas", 1]
DELAY = "replica.init_sql=DO 0,CHANGE MASTER TO MASTER_DELAY = 2"
TABLE = (
    'con:query("CREATE TABLE t (id INT PRIMARY KEY, n INT)"); con:query("INSERT t VALUES (1, 0)")'
)


def metrics(run, name):
    return [sample["metrics"].get(name) for sample in run["samples"]]


def test_a_delayed_replica_lags_and_the_run_can_be_resumed_and_repeated():
    run = bench(*WRITING, *ONE, "--tls", "--rate", 50, "--time", 0.5, "--vary", DELAY)
    for name in ("replica_lag_max_seconds", "replica_catch_up_seconds"):
        prompt, delayed = metrics(run, name)
        # MASTER_DELAY counts in whole seconds.
        assert prompt < 0.8 < delayed < 4
    assert all(metrics(run, "replicated_transactions"))
    assert metrics(run, "rows_sent_per_event") == [0, 0]
    assert "replica-behind" in {warning["code"] for warning in run["warnings"]}
    with manifest.reopened(folder := runs.find("last"), Progress()) as session:
        plans = session.plan, api.plan(folder / "inputs/experiment.json")
        assert [len(each.replica.config.init_sql) for each in session.variants] == [1, 1]
    for plan in plans:
        assert [(each.replicas, each.primary_settings[1:]) for each in plan.variants] == [
            (1, ())
        ] * 2


def test_a_backlog_is_the_same_number_of_transactions_on_each_of_several_replicas():
    run = bench(
        *WRITING, "--replicas", 2, "--backlog", 200, "--set", "replica.slave_parallel_threads=2"
    )
    (sample,) = run["samples"]
    assert run["cells"][0]["metric"] == "replica_apply_tps"
    assert sample["metrics"]["replicated_transactions"] == 200
    assert sample["metrics"]["replica_apply_tps"] * sample["metrics"]["seconds"] == pytest.approx(
        200, 1e-3
    )
    assert "--slave-parallel-threads=2" in sample["commands"]["replica"]
    assert "--slave-parallel-threads=2" not in sample["commands"]["server"]


def test_a_stopped_applier_and_other_data_each_fail_the_sample():
    script = lua('con:query("UPDATE t SET n = n + 1 WHERE id = 1")', prepare=TABLE)
    changes = ["DROP TABLE IF EXISTS t", "CREATE OR REPLACE TABLE t SELECT 1 id\\, 7 n"]
    words = ["--suite", script, "--vary", f"replica.init_sql={','.join(changes)}", "--rounds", 1]
    stopped, other = sorted(
        sample["reason"]
        for sample in bench("--server", "packaged", *ONE, *words, status=1)["samples"]
    )
    assert "applier stopped" in stopped and "doesn't exist" in stopped and "1146" in stopped
    assert "`sbtest`.`t` has other values" in other


@pytest.mark.slow
def test_semi_synchronous_replication_really_runs_or_is_refused():
    switch = ["--vary", "rpl_semi_sync_master_enabled=0,1"]
    said = sqldyno("bench", *WRITING, *ONE, *switch, status=2).stderr
    assert "no replica acknowledges" in said
    switch += ["--set", "replica.rpl_semi_sync_slave_enabled=1"]
    for sample in bench(*WRITING, *ONE, *switch)["samples"]:
        acknowledged = sample["counters"].get("Rpl_semi_sync_master_yes_tx", 0)
        assert bool(acknowledged) == sample["variant"].endswith("=1")
    (_, failed) = sorted(
        bench(*WRITING, *ONE, *switch, "--set", "rpl_semi_sync_master_timeout=0", status=1)[
            "samples"
        ],
        key=lambda sample: sample["variant"],
    )
    assert "gave up semi-synchronous" in failed["reason"]


@pytest.mark.slow
def test_the_settings_of_a_production_pair_neither_stall_a_replica_nor_fail_the_checks():
    Path("my.cnf").write_text("""[mysqld]
        server_id = 7
        log_bin = /var/log/mysql/bin
        log_slave_updates
        binlog_ignore_db = mysql
        gtid_strict_mode = 1
        rpl_semi_sync_master_enabled = 1
        rpl_semi_sync_master_timeout = 600000
        rpl_semi_sync_slave_enabled = 1
        [sqldyno]
        init_sql = CREATE DATABASE IF NOT EXISTS extra
    """)
    run = bench(*WRITING, *ONE, "--template", "my.cnf")
    assert run["samples"][0]["counters"]["Rpl_semi_sync_master_yes_tx"] > 0
    assert run["variants"][0]["replica"]["variables"]["rpl_semi_sync_master_enabled"] == "OFF"


@pytest.mark.slow
def test_a_spike_in_the_warm_up_is_no_lag_and_catching_up_is_in_the_replicas_cpu_time():
    slow_once = """con:query("UPDATE t SET n = n + 1 + SLEEP(" .. (done and 0 or 0.7) .. ")")
        done = true"""
    words = ["--set", "binlog_format=statement", "--threads", 1, "--rate", 50, "--rounds", 1]
    words += ["--server", "packaged", *ONE, "--warmup", 3]
    run = bench(*words, "--suite", lua(slow_once, prepare=TABLE))
    assert metrics(run, "replica_lag_max_seconds")[0] < 0.4
    run = bench(*WRITING, *ONE, "--rate", 300, "--time", 0.5, "--vary", DELAY)
    assert min(used := metrics(run, "replica_cpu_seconds")) > max(used) / 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--set binlog_do_db=shop", 2, "keeps the database sbtest from the replicas"),
        ("--set skip_log_bin", 2, "log_bin = OFF"),
        ("--backlog 300 --set replica.relay_log_space_limit=100K", 1, "relay_log_space_limit"),
        ("--rows 200000 --threads 1 --set max_statement_time=0.1", 0, "most lag"),
    ],
)
def test_a_setting_that_is_in_the_way_is_named_or_kept_from_the_checks(words, status, cause):
    done = sqldyno("bench", *quick(*WRITING, *ONE, *words.split()), status=status)
    assert cause in done.stdout + done.stderr


@pytest.mark.slow
def test_a_dump_with_json_agrees_across_releases_and_reaches_no_other_host():
    Path("j.sql").write_text("""CREATE TABLE j (v JSON); INSERT INTO j VALUES ('{"p": 10.0}');""")
    old, new = map(prefix, MYSQL[:2])
    words = ["--server", old, *ONE, "--data", "j.sql", *WRITING[2:], "--rows", 2000, "--time", 0.3]
    sqldyno("bench", *words, "--warmup", 0, "--replica-server", new)
    said = sqldyno("bench", *words, "--set", "federated", status=2).stderr
    assert "could make a replica contact other hosts" in said


@pytest.mark.slow
def test_a_variant_without_replicas_keeps_a_binary_log_too():
    run = bench(*WRITING, "--vary", "replicas=0,1", "--engine", "innodb,myisam,memory")
    assert [variant["name"] for variant in run["variants"]] == ["replicas=0", "replicas=1"]
    assert {variant["variables"]["log_bin"] for variant in run["variants"]} == {"ON"}
    for sample in run["samples"]:
        assert ("replica_lag_max_seconds" in sample["metrics"]) == (
            sample["variant"] == "replicas=1"
        )


@pytest.mark.slow
def test_the_applier_is_what_explain_profiles_in_a_backlog():
    words = ["--backlog", 1000, "--vary", "replica.slave_parallel_threads=0,4", "--rounds", 3]
    bench("--server", "packaged", "--case", "oltp_write_only", *ONE, *words)
    (found,) = document("explain", "--budget", 0, "--rounds", 2)["explanations"]
    assert "replica.slave_parallel_threads" in [each["name"] for each in found["evidence"]]
    assert (found["per"], found["profile_rounds"]) == ("in all", 2)
    assert "apply_event" in Path(found["flame_graph"]).read_text()


@pytest.mark.slow
def test_every_mysql_replicates_to_itself_and_to_the_next_release():
    servers = [str(prefix(each)) for each in MYSQL]
    pairs = [*zip(servers, servers, strict=True), *itertools.pairwise(servers)]
    entries = [
        {"name": f"v{number}", "server": primary, "replica_server": replica}
        for number, (primary, replica) in enumerate(pairs)
    ]
    work = {"case": "oltp_write_only", "rows": 2000, "rounds": 1, "replicas": 1}
    for own in ({"time": 0.3, "warmup": 0}, {"backlog": 200}):
        run = api.bench(variant=entries, **work, **own)
        assert [sample.reason for sample in run.samples] == [None] * len(pairs)
        assert all(sample.metrics["replicated_transactions"] for sample in run.samples)
    said = sqldyno("bench", *WRITING, *ONE, "--replica-server", servers[0], status=2).stderr
    assert "cannot open that of MariaDB" in said
