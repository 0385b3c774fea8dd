import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.model.run import Pace
from pipeline.model.sample import Cell
from pipeline.results import folder as runs
from pipeline.workflows.explain import CellChoice, choose, commits_between, measurements
from tests import manual
from tests.command import SMALL_LOG, bench, document, lua, sqldyno
from tests.projects import GitRepository
from tests.reports import kinds
from tests.runs import CELL, edited, noisy_run
from tests.support import Said

OTHER = Cell("sysbench", "oltp_insert", "InnoDB", 8)


def names(found, kind):
    return [each["name"] for each in found["evidence"] if each["kind"] == kind]


def test_the_manuals_lost_index_is_explained_and_the_run_is_left_as_it_was(shared_cache):
    scenario = Path("lookups.toml")
    scenario.write_text(manual.example("causes.md", "lookups.toml"))
    pace = ["--rounds", 3, "--time", 0.2, "--warmup", 0, "--schedule", "whole", *SMALL_LOG]
    before = document("bench", "--suite", scenario, "--vary", "hint=USE,IGNORE", *pace)

    answer = document("explain", "--budget", 0, "--rounds", 2, "--output", "why.md")
    (found,) = answer["explanations"]
    plan = found["evidence"][0]
    assert plan["kind"] == "plan"
    assert "ref on k" in plan["baseline"]
    assert "full scan" in plan["candidate"]
    counters = {each["name"]: each for each in found["evidence"] if each["kind"] == "counter"}
    assert counters["Handler_read_rnd_next"]["baseline"] == "0"
    assert not {"Rows_sent", "Bytes_sent", "Created_tmp_tables"} & counters.keys()
    assert found["profile_rounds"] == 2
    assert names(found, "variable") == ["option.hint"]
    assert "do_command" in Path(found["flame_graph"]).read_text()
    assert "| plan |" in Path("why.md").read_text()
    after = document("show")
    assert all(after[key] == before[key] for key in ("status", "samples", "comparisons"))

    # Without its workload the run cannot be profiled, and what was found earlier is not lost.
    scenario.unlink()
    said = " ".join(sqldyno("explain").stdout.split())
    assert "No profile of functions and no query plans" in said
    assert f"Flame graph: {found['flame_graph']}" in said
    (stored,) = runs.read(runs.find("last")).run().explanations
    assert [each.name for each in stored.evidence] == [each["name"] for each in found["evidence"]]


def test_the_clearest_change_is_chosen_unless_flags_pick_another():
    calm = noisy_run({"base": 0, "a": -5, "b": 0})
    wild = noisy_run({"base": 0, "a": -8, "b": 0}, cells=(OTHER,), spread=6)
    run = replace(calm, cells=calm.cells + wild.cells, samples=calm.samples + wild.samples)

    def chosen(**flags):
        said = Said()
        return [(c.cell, c.candidate) for c in choose(run, CellChoice(**flags), said)], said.text

    assert chosen()[0] == [(CELL, "a")]
    assert chosen(threads="8", engine="innodb")[0] == [(OTHER, "a")]
    assert "No cell changed" in chosen(candidate="b")[1]
    with pytest.raises(InputError, match="Did you mean 'oltp_insert'"):
        chosen(case="oltp_inserts")
    with pytest.raises(InputError, match="one variant"):
        choose(noisy_run({"base": 0}), CellChoice(), Said())
    both = noisy_run({"base": 0, "a": -5, "b": 9, "c": 0})
    assert [c.candidate for c in choose(both, CellChoice(every=True), Said())] == ["a", "b"]


def test_the_commits_on_both_sides_are_named_while_the_source_is_at_hand(tmp_path):
    repository = GitRepository(tmp_path / "server", {"a": "1"})
    old = repository.commit({"a": "2"}, "Only in the old")
    repository.git("reset", "--hard", "HEAD~1")
    new = [repository.commit({"a": str(n)}, f"New {n}") for n in (3, 4)][-1]
    source = {"source": str(repository.path), "source_kind": "git"}
    builds = [source | {"revision": each, "tree": each} for each in (old, new)]

    (ends, *commits), notes = commits_between(*builds, Said(), built_here=False)
    assert "has 2 commits that the baseline lacks, and lacks 1" in ends.text
    assert [c.text.partition(" (")[0] for c in commits] == ["New 4", "New 3", "Only in the old"]
    assert notes == []

    builds[1]["source"] = repository.url
    assert "not on this machine" in commits_between(*builds, Said(), built_here=False)[1][0]
    builds[1]["source"] = str(repository.path)
    shutil.rmtree(repository.path)
    evidence, (note,) = commits_between(*builds, Said(), built_here=True)
    assert [each.name for each in evidence] == ["revision"]
    assert note.startswith("No list of commits")


@pytest.mark.parametrize("words", [["--rounds", "1"], ["--output", "why.csv"]])
def test_a_wrong_flag_is_refused_before_anything_is_looked_up(words):
    assert "no runs" not in sqldyno("explain", *words, status=2).stderr


@pytest.mark.slow
def test_a_function_that_only_the_candidate_runs_is_named(shared_cache):
    script = lua('con:query("DO IF(@@server_id = 2, BENCHMARK(300, CRC32(REPEAT(1, 9000))), 0)")')
    bench(
        "--suite",
        script,
        "--server",
        "packaged",
        "--vary",
        "server_id=1,2",
        "--schedule",
        "auto",
        "--rounds",
        3,
    )
    (found,) = document("explain", "--budget", 0, "--rounds", 4, "--time", 0.5)["explanations"]
    assert names(found, "variable") == ["server_id"]
    assert "Item_func_repeat::val_str" in names(found, "function")[:3]
    assert any("Item_func_benchmark" in e["text"] for e in found["evidence"] if e["kind"] == "path")


@pytest.mark.slow
def test_nothing_stands_out_between_twins_with_perf_or_without(shared_cache, tmp_path, monkeypatch):
    bench("--server", "packaged", "--server", "packaged", "--schedule", "auto", "--rounds", 4)
    (found,) = document("explain", "--rounds", 3)["explanations"]
    assert (found["evidence"], found["profile_rounds"]) == ([], 3)
    assert "Nothing stands out" in found["summary"]

    (tmp_path / "bin").mkdir()
    for program in Path(shutil.which("perf")).parent.iterdir():
        if program.name != "perf":
            (tmp_path / "bin" / program.name).symlink_to(program)
    monkeypatch.setenv("PATH", os.fspath(tmp_path / "bin"))
    assert "perf is missing" in sqldyno("explain").stdout


def test_all_takes_a_changed_operation_of_a_test_that_did_not_change():
    run = edited(kinds.sql_bench(), lambda s: s.case == "insert", {"seconds": 9.0})
    run = edited(run, lambda s: (s.case, s.variant) == ("select", "new"), {"seconds": 900.0})
    assert [c.case for c in choose(run, CellChoice(every=True), Said())] == [
        "select",
        "insert/wisc",
    ]


@pytest.mark.slow
def test_a_wait_for_a_hot_row_is_named_first(shared_cache):
    script = lua(
        """
        con:query("BEGIN")
        con:query("UPDATE t SET n = n + 1 WHERE id = " .. sysbench.tid * sysbench.opt.pause)
        con:query("DO SLEEP(0.005)")
        con:query("COMMIT")
        """,
        prepare="""
        con:query("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
        con:query("INSERT INTO t SELECT seq, 0 FROM seq_0_to_9")
        """,
    )
    flags = ["--set", "innodb_flush_log_at_trx_commit=0", "--threads", 8, "--rounds", 1]
    bench("--suite", script, "--vary", "option.pause=1,0", *flags)
    (found,) = document("explain", "--budget", 0, "--rounds", 2)["explanations"]
    assert (found["evidence"][0]["kind"], found["evidence"][0]["name"]) == ("wait", "row locks")
    assert found["evidence"][1]["kind"] == "lock"
    assert "Stack: dispatch_command > mysql_parse" in found["evidence"][1]["text"]
    before, after = found["time_split"]["locks"]
    assert after > 3 * before > 6000
    assert names(found, "variable") == ["option.pause"]


@pytest.mark.parametrize(("time", "seconds"), [(None, measurements.ROUND_SECONDS), (0.25, 0.25)])
def test_a_short_round_is_lengthened_for_sampling_unless_its_time_was_asked_for(time, seconds):
    session = SimpleNamespace(plan=SimpleNamespace(experiment=Experiment(time=time)))
    pace = Pace("turns", "", 0.25, 0.03, 0.01)
    assert measurements._lengthened(session, pace, measurements.PerfRounds()).seconds == seconds
