"""Whole jobs through a real sshd."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from pipeline import servers
from pipeline.system.queue import reserve_machine
from tests.command import (
    alive,
    background,
    bench,
    closed_rounds,
    document,
    family,
    lua,
    quick,
    sqldyno,
)
from tests.projects import (
    BazaarBranch,
    GitRepository,
    answer,
    cmake_project,
    fingerprint,
    tarball,
    write,
)
from tests.runner.test_from_source import MAIN
from tests.support import Said, eventually
from tests.workflows.test_bundle_code import bundle
from tests.workflows.test_remedies import EITHER, logged

# One worker installs sqldyno on the hosts, and their queue is not shared with other tests.
pytestmark = pytest.mark.xdist_group("remote")

# Named, as the default would be the tiny project that one of these tests builds.
PACKAGED = ["--server", "packaged"]


def submitted(client):
    """The id of the only job. A client that has failed is not waited for."""

    def record():
        assert client.poll() is None, client.err.read_text()
        return next(Path("../home/jobs").glob("*.json"), None)

    return eventually(record, 300).stem


def rounds_there(machine, run):
    journal = machine.state / "runs" / run / "journal.jsonl"
    return journal.read_text().count('"kind": "close"') if journal.exists() else 0


def job_process(machine, run):
    started = json.loads((machine.state / "remote/jobs" / run / "started.json").read_text())
    return started["pid"]


def test_a_run_with_local_files_survives_cuts_and_ends_as_a_local_one_would(lab):
    pitbull, trap = lab.machines["pitbull"], "$(touch pwned) `touch pwned` ';x"
    write(
        Path("my conf"),
        {
            "main.cnf": "[mysqld]\n!include more.cnf\n",
            "more.cnf": "[mysqld]\nsort_buffer_size=300000\nloose-x=HUSH\n[sst]\ny=HUSH\n",
        },
    )
    script = lua('con:query("SELECT 1")', name="it's mine.lua")
    words = ["--suite", script, "--template", "my conf/main.cnf", "--set", f"init_connect={trap}"]
    words += [
        "--vary",
        "join_buffer_size=262144,524288",
        "--rounds",
        "2",
        *PACKAGED,
        "--host",
        "pitbull",
        "--set",
        "loose-z=HUSH",
    ]
    with background(
        "bench", *quick(*words), "--output", "report.md", "--fail-on-regression"
    ) as job:
        run = submitted(job)
        for cuts in (1, 2):
            eventually(lambda: (pitbull.state / "runs" / run).exists(), 120)
            pitbull.relay.cut()
            eventually(lambda n=cuts: job.err.read_text().count("to pitbull again") == n, 60)
        status = job.wait(120)

    said = job.err.read_text()
    assert said.count(f"Run {run}, kept in {os.environ['SQLDYNO_HOME']}/runs/{run}") == 1, said
    assert f"Wrote {Path.cwd()}/report.md." in said
    shown = sqldyno("show", "--fail-on-regression", status=status)
    assert status in (0, 3, 4) and job.out.read_text() == shown.stdout
    assert Path("report.md").read_text() == sqldyno("show", "--format", "markdown").stdout
    assert closed_rounds() == [1, 2]
    manifest = json.loads(Path(f"../home/runs/{run}/manifest.json").read_text())
    assert manifest["variants"][0]["variables"]["sort_buffer_size"] == "300000"
    assert any(trap in caveat["message"] for caveat in manifest["warnings"])
    assert not list(pitbull.folder.rglob("pwned"))
    places = ("runs/**/*", "jobs/**/*", "remote/jobs/**/*", "remote/trees/*/templates/**/*")
    left = [p for top in (pitbull.state, Path("../home")) for at in places for p in top.glob(at)]
    assert [path for path in left if path.is_file() and b"HUSH" in path.read_bytes()] == []
    assert {p.stat().st_mode & 0o777 for p in Path("../home").glob(places[0])} == {0o600, 0o700}
    assert (pitbull.state / "runs" / run).stat().st_uid == pitbull.uid != 0

    # A second pull mends a damaged file, changes nothing else, and installs nothing again.
    log = next(Path("../home/runs").rglob("*.log"))
    before, sent = (
        {p: data for p, (_, data) in fingerprint(Path("../home/runs")).items()},
        pitbull.relay.bytes,
    )
    log.write_text("damaged")
    assert document("pull", "--run", run[:-1])["status"] == "complete"
    assert {p: data for p, (_, data) in fingerprint(Path("../home/runs")).items()} == before
    assert pitbull.relay.bytes - sent < 100_000


def test_jobs_queue_across_accounts_and_outlive_their_clients(lab, terrier, monkeypatch):
    pitbull = lab.machines["pitbull"]
    with background("bench", *quick("--rounds", "1000", *PACKAGED, "--host", "pitbull")) as client:
        first = submitted(client)
        eventually(lambda: rounds_there(pitbull, first), 120)
        client.kill()
    with background("bench", *quick("--rounds", "1", *PACKAGED, "--host", "terrier")) as client:
        eventually(lambda: "1 ahead" in client.err.read_text(), 120)
        client.send_signal(signal.SIGINT)
        assert client.wait(30) == 1
    assert f"Waiting for job {first} (bench) by pitbull" in client.err.read_text()

    # A refused resume leaves the job its own report.
    record = Path(f"../home/jobs/{first}.json")
    before = record.read_text()
    refused = sqldyno("resume", "--run", first, "--output", "other.md", status=2)
    assert first in refused.stderr and record.read_text() == before

    # From another folder, which has no sqldyno.toml.
    monkeypatch.chdir("..")
    measuring, waiting = document("jobs")["jobs"]
    second = waiting["run"]
    assert f"sqldyno cancel --run {second}" in Path("cwd", client.err).read_text()
    assert (measuring["state"], waiting["state"]) == ("running", "waiting")
    assert "1 ahead" in waiting["parts"][0]["detail"]

    # Killed in the queue, the second job has no run yet; `resume` begins it again.
    os.kill(job_process(terrier, second), signal.SIGKILL)
    assert [job["state"] for job in document("jobs", "--run", second)["jobs"]] == ["killed"]
    pid = job_process(pitbull, first)
    started = eventually(lambda: (found := family(pid)).get("sysbench") and found)
    cancelled = document("cancel", "--run", first)
    assert (cancelled["state"], cancelled["status"]) == ("cancelled", "partial")
    assert not any(alive(process) for each in started.values() for process in each)
    assert closed_rounds() == [*range(1, rounds_there(pitbull, first) + 1)]
    resumed = document("resume")
    assert (resumed["run"], resumed["status"]) == (second, "complete")
    assert "1 ahead" in sqldyno("logs", "--run", second).stdout


@pytest.mark.slow
def test_rates_metrics_and_client_options_reach_the_host(lab):
    words = ["--case", "oltp_read_only", "--vary", "option.range_size=10,20", "--rate", "50,100"]
    run = bench(*words, "--metric", "p50,memory", "--rounds", 2, *PACKAGED, "--host", "pitbull")
    assert {(c["rate"], c["metric"]) for c in run["comparisons"]} == {
        (rate, metric)
        for rate in (50, 100)
        for metric in ("latency_p50_ms", "server_peak_rss_bytes")
    }
    assert all(sample["histogram"] for sample in run["samples"])


@pytest.mark.slow
def test_the_sql_of_a_suite_and_the_generator_of_its_data_reach_the_host(lab):
    words = ["--suite", "tpch", "--case", "q1", "--option", "scale=0.01", "--rounds", 1]
    (sample,) = document("bench", *words, *PACKAGED, "--host", "pitbull")["samples"]
    assert sample["metrics"]["rows_sent_per_event"] == 4


def test_a_job_that_a_restart_ended_is_resumed_with_each_round_once(lab):
    pitbull = lab.machines["pitbull"]
    run = bench("--rounds", 3, *PACKAGED, "--host", "pitbull", "--detach")["run"]
    eventually(lambda: rounds_there(pitbull, run), 120)
    os.kill(job_process(pitbull, run), signal.SIGKILL)
    started = pitbull.state / "remote/jobs" / run / "started.json"
    started.write_text(json.dumps(json.loads(started.read_text()) | {"boot": "an earlier one"}))
    # Another machine of the user's knows nothing of the job.
    next(Path("../home/jobs").iterdir()).unlink()
    listed = sqldyno("jobs", "--host", "pitbull").stdout
    assert re.search("killed: .*restart", listed) and f"resume --run {run}" in listed
    assert document("resume", "--run", run, "--host", "pitbull")["status"] == "complete"
    assert closed_rounds() == [1, 2, 3]


def test_a_repository_and_its_uncommitted_files_are_built_there(lab, tmp_path):
    pitbull = lab.machines["pitbull"]
    library = GitRepository(tmp_path / "library", answer(7))
    repository = GitRepository(
        tmp_path / "my server", {**cmake_project(), "big": os.urandom(300_000).hex()}
    )
    repository.git("submodule", "add", library.path, "library")
    repository.commit(answer(2))
    repository.git("tag", "-a", "-m", "Two", "two")
    repository.commit(answer(3))
    Path("mine.toml").write_text('extends = "debug"\n')

    def built(*words):
        made = document("build", "--host", "pitbull", "--profile", "mine.toml", *words)["builds"]
        assert all(build["server"].startswith(str(pitbull.home)) for build in made)
        return made, [subprocess.check_output([build["server"]], text=True) for build in made]

    before = fingerprint(repository.path)
    made, answers = built("--source", repository.path, "--rev", "two", "--rev", "HEAD@{0}")
    assert answers == ["2\n", "3\n"] and made[0]["label"] == "two"
    assert fingerprint(repository.path) == before

    write(repository.path, {**answer(4), "new file": "untracked"})
    sent = pitbull.relay.bytes
    (made,), answers = built("--source", repository.path)
    assert answers == ["4\n"] and pitbull.relay.bytes - sent < 100_000
    assert made["tree"] == document("fetch", "--source", repository.path)["id"]


def test_split_cells_make_one_run_and_a_failed_host_costs_only_its_part(lab, terrier):
    with Path("sqldyno.toml").open("a") as settings:
        settings.write(lab.setting("broken", "terrier", 'python = "/no/python"'))
    hosts = ["--host", "pitbull", "--host", "broken", "--host", "terrier", "--no-queue"]
    words = quick("--threads", "1,2,3", "--rounds", 1, *PACKAGED, *hosts, "--split", "--json")
    done = sqldyno("bench", *words, status=1)
    run = json.loads(done.stdout)
    assert re.search("/no/python .*broken", done.stderr)
    assert run["status"] == "partial" and [s["threads"] for s in run["samples"]] == [1, 3]
    assert (
        "--part 2/3" in next(w for w in run["warnings"] if w["code"] == "part-missing")["message"]
    )
    assert document("show") == run


@pytest.mark.slow
def test_each_hosts_ratios_stand_side_by_side(lab, terrier):
    twins = ["--server", "packaged", "--rounds", 1, *PACKAGED, "--no-queue"]
    words = quick(*twins, "--host", "pitbull", "--host", "terrier", "--output", "both.json")
    heading, row = sqldyno("bench", *words).stdout.split("== Side by side ==\n")[1].splitlines()
    assert heading.split() == ["pitbull", "terrier"] and row.count("%") == 2
    both = json.loads(Path("both.json").read_text())
    assert [c["host"] for c in both["comparisons"]] == ["pitbull", "terrier"]
    assert document("show", "--run", both["hosts"]["terrier"]["run"])["status"] == "complete"
    one = document("explain", "--run", both["hosts"]["terrier"]["run"], "--rounds", 0)
    assert one["run"] == both["hosts"]["terrier"]["run"]
    assert (both["status"], len(both["samples"])) == ("complete", 4)


@pytest.mark.slow
def test_every_kind_of_local_source_travels(lab, tmp_path):
    branch = BazaarBranch(tmp_path / "branch", cmake_project())
    folder = write(tmp_path / "folder", {**cmake_project(), **answer(3)})
    archive = tarball(tmp_path / "server.tar.gz", folder)
    repository = GitRepository(tmp_path / "git", {**cmake_project(), **answer(5)})
    for top, number in ((branch.path, 2), (folder, 4), (repository.path, 6)):
        write(top, answer(number))

    def answers(flag, *values):
        words = [word for value in values for word in (flag, value)]
        made = document("build", "--host", "pitbull", "--profile", "debug", *words)["builds"]
        return [int(subprocess.check_output([build["server"]])) for build in made]

    assert answers("--rev", f"{branch.path}@1") == [1]
    assert answers("--source", branch.path, archive, folder, repository.url) == [2, 3, 4, 5]
    freed = document("clean", "--host", "pitbull", "--sources")["freed_bytes"]
    assert freed["received files"] > 0
    assert answers("--source", repository.path) == [6]


@pytest.mark.slow
def test_a_tarball_that_a_host_builds_arrives_here(lab, tmp_path):
    source = write(tmp_path / "folder", {**cmake_project(), **answer(7)})
    sqldyno("build", "--host", "pitbull", "--source", source, "--output", "fast.tar.gz")
    subprocess.run(["tar", "xf", "fast.tar.gz"], check=True)
    (server,) = Path("fast/bin").iterdir()
    assert int(subprocess.check_output([server])) == 7


@pytest.mark.slow
def test_a_waiting_bisection_keeps_the_branch_as_it_was_submitted(lab, tmp_path, monkeypatch):
    main = MAIN.replace("PACKAGED", str(servers.packaged().binary))
    # The revision's answer is the server's id, and a query takes that many milliseconds.
    repository = GitRepository(
        tmp_path / "tiny", {**cmake_project(), "sql/main.c": main, **answer(4)}
    )
    culprit = repository.commit(answer(60))
    words = [
        "--source",
        repository.path,
        "--suite",
        lua('con:query("DO SLEEP(@@server_id / 1000)")'),
    ]
    words += ["--threads", 1, "--time", 0.15, "--warmup", 0, "--rounds", 3, "--schedule", "whole"]
    words += ["--host", "pitbull", "--detach"]
    monkeypatch.setenv("SQLDYNO_QUEUE", str(lab.queue))
    with reserve_machine("a test", Said()):
        first = document("bisect", *words, "--good", 1, "--bad", "main")["run"]
        repository.git("reset", "--hard", "HEAD~")
        later = repository.commit(answer(5))
        second = document("history", *words, "--range", "1..main", "--output", "h.csv")["run"]
    found = document("logs", "--follow", "--run", first)
    assert found["culprit"]["id"] == culprit
    assert [
        p["commit"] for p in document("logs", "--follow", "--run", second)["history"]["points"]
    ] == [later]
    assert later[:10] in Path("h.csv").read_text()
    kept = Path(f"../home/runs/{found['run']}/inputs/experiment.json").read_text()
    assert {each["source"] for each in json.loads(kept)["variant"]} == {str(repository.path)}
    assert str(lab.folder) not in kept
    assert {run["run"] for run in document("runs")["runs"]} >= {first, found["run"], second}
    assert "server_id" in sqldyno("explain", "--run", found["run"], "--rounds", 0).stdout


def test_a_host_plans_a_bundle_without_running_its_code(lab):
    file = bundle(server=["packaged"])
    done = sqldyno("bench", "--experiment", file, "--plan", "--host", "pitbull")
    assert "sysbench own" in done.stdout and "Lua scripts: own.lua" in done.stderr
    assert not Path("ran").exists()


def test_a_dump_and_a_log_go_to_the_host_and_their_rows_do_not_come_back(lab):
    Path("folder").mkdir()
    Path("folder/shop.t-schema.sql").write_text("CREATE TABLE t (a TEXT);")
    Path("d.sql").write_text("source rows.sql")
    Path("rows.sql").write_text("INSERT INTO t VALUES ('HUSH');")
    Path("q.sql").write_text("SELECT a FROM t WHERE a = 'HUSH';")
    words = ["--data", "folder", "--data", "d.sql", "--suite", "q.sql", "--rounds", 1]
    words += ["--host", "pitbull"]
    whole, *_ = bench(*words, *PACKAGED)["samples"]
    assert whole["metrics"]["rows_sent_per_event"] == 1
    kept = (file for file in Path("../home/runs").rglob("*") if file.is_file())
    assert not any(b"HUSH" in file.read_bytes() for file in kept)


@pytest.mark.slow
def test_a_check_on_a_host_brings_back_its_findings_and_its_status(lab):
    Path("d.sql").write_text("CREATE TABLE t (a TEXT) COLLATE utf8mb4_0900_ai_ci;")
    words = ["check", "--data", "d.sql", "--host", "pitbull", *PACKAGED]
    (fault,) = json.loads(sqldyno(*words, "--json", status=3).stdout)["faults"]
    sqldyno(*words, "--adapt", "--output", "r.md")
    assert fault["change"] in Path("r.md").read_text().replace("\\", "")


@pytest.mark.slow
def test_a_hosts_loss_is_cured_and_reproduced_there_and_the_files_arrive_here(lab):
    words = [*logged(EITHER), "--vary", "optimizer_switch=index_merge=on,index_merge=off"]
    document("bench", *words, "--rounds", 2, "--time", 0.1, "--host", "pitbull")
    (found,) = document("explain", "--budget", 20, "--time", 0.2)["explanations"]
    assert any("index_merge=on" in each["change"] for each in found["remedies"])
    Path('a "né"').mkdir()
    made = document("report", "--format", "repro", "--output", 'a "né"/bug', "--budget", 25)
    assert made["is_verified"] and made["path"] == str(Path('a "né"/bug').absolute())
    sql, report = (Path(name).read_text() for name in made["files"])
    assert made["statement"] in sql and "index_merge=on" in report and "CANARY" not in sql + report
