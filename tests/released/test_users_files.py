"""Experiments, profiles, templates, scenarios and sqldyno.toml go on meaning the same."""

import json
import os
import shutil
from pathlib import Path

import pytest

from pipeline import builds, servers, sources
from tests.released.user import HERE, as_released, golden, tiny_repository

CPU = min(os.sched_getaffinity(0))


@pytest.fixture(autouse=True)
def working_folder(private_state):
    shutil.copytree(HERE / "files", Path.cwd(), dirs_exist_ok=True)
    shutil.copytree(HERE / "scenarios", "scenarios")
    for file in Path("experiments").glob("*.toml"):
        file.write_text(file.read_text().replace("FIRST_CPU", str(CPU)))
    tiny_repository()


def portable(plan):
    """Without the estimates, and with this machine's paths replaced."""
    kept = {key: plan[key] for key in ("variants", "builds", "cells", "rounds_fixed")}
    text = json.dumps(kept | ({"rounds": plan["rounds"]} if plan["rounds_fixed"] else {}))
    text = text.replace(str(Path.cwd()), "/srv/bench")
    return json.loads(text.replace(str(servers.packaged().binary), "PACKAGED"))


@pytest.mark.parametrize("words", ["every-key", "every-key --full", "product"])
def test_an_experiment_gives_the_same_plan(sqldyno, words):
    released = golden("plans.json")[words]
    plan = sqldyno("bench", "--plan", "--experiment", *words.split())
    assert as_released(portable(plan), released) == released


@pytest.mark.parametrize(("words", "seconds"), [("every-key --full", 10_800), ("product", 300)])
def test_an_experiment_gives_the_same_budget(sqldyno, words, seconds):
    assert sqldyno("bench", "--plan", "--experiment", *words.split())["measure_seconds"] == seconds


def test_an_experiment_with_its_template_and_scenario_measures_the_same(sqldyno, shared_cache):
    run = sqldyno("bench", "--experiment", "measured")
    assert (run["status"], run["seed"]) == ("complete", 7)
    assert (run["stopping"]["rounds"], run["stopping"]["margin_pct"]) == (1, 2.5)
    workload = {"rows": "20", "tables": "1", "width": "30", "warmup": "0.1"}
    workload |= {"tcp": "True", "cold_cache": "True"}
    workload |= {"server_cpus": f"[{CPU}]", "client_cpus": f"[{CPU}]"}
    for cell in run["cells"]:
        assert as_released(cell["workload"], workload) == workload

    samples = {sample["case"]: sample for sample in run["samples"] if not sample["within"]}
    assert list(samples) == ["work", "in rounds"]
    manner = {(s["status"], s["engine"], s["threads"], s["schedule"]) for s in run["samples"]}
    assert manner == {("ok", "innodb", 2, "whole")}
    assert samples["in rounds"]["metrics"]["queries"] == 2 * 5
    assert {"Com_commit", "Com_stmt_execute"} <= samples["work"]["counters"].keys()

    variables = {
        "key_buffer_size": "8388608",  # from the template that it extends
        "max_heap_table_size": "2097152",  # by flavour and version
        "default_storage_engine": "MyISAM",
        "sort_buffer_size": "2097152",  # the last of two spellings
        "skip_name_resolve": "ON",
        "join_buffer_size": "1048576",  # included, and not the client's
        "max_error_count": "77",  # by init_sql
        "tmp_table_size": "3145728",  # by the experiment's `set`
    }
    assert as_released(run["variants"][0]["variables"], variables) == variables
    assert "option-replaced" in [warning["code"] for warning in run["warnings"]]


def test_a_scenario_gives_the_same_cells(sqldyno):
    plan = sqldyno("bench", "--plan", "--server", "packaged", "--suite", "every-key")
    cases = ("fill", "counted read", "change", "work", "in rounds", "open-ended")
    assert [(c["suite"], c["case"], c["engine"], c["threads"]) for c in plan["cells"]] == [
        ("scenario", case, "aria", 3) for case in cases
    ]


def test_a_profile_asks_for_the_same_build():
    profile, released = builds.load_profile("every-key"), golden("profile.json")
    assert as_released(profile.content, released) == released
    assert (profile.name, profile.description) == ("every-key", "Every key of a profile")
    shared = ["-m64", "-march=x86-64", "-O2", "-g", "-DNOTE=two words"]
    assert profile.all_cflags == [*shared, "-std=gnu11"]
    assert profile.all_cxxflags == [*shared, "-fno-rtti"]


def test_settings_name_the_same_sources_and_may_have_every_key_of_a_host():
    default, _ = sources.choose(None, rev_given=False)
    assert (default.name, default.kind, default.url) == ("mine", "git", str(Path.cwd() / "tiny"))
    release, _ = sources.choose("release", rev_given=False)
    assert release.url == "https://example.invalid/mariadb-10.11.8.tar.gz"
    assert release.sha256 == "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
