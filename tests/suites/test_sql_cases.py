"""Which cases the suites shapes, tpcc and tpch give. tests/runner/test_sql_suites.py runs them."""

import shutil
from pathlib import Path

import pytest

from pipeline import api, suites
from pipeline.model.errors import InputError
from pipeline.servers.dialect import FEATURES, Dialect
from pipeline.suites import shapes
from pipeline.suites.protocol import Request, Target
from pipeline.suites.sql_cases import folder
from tests.command import ROOT, document, sqldyno


def load(suite, *cases, **options):
    return suites.load([suite], Request(cases, options=options))


def names(suite, *cases):
    return [workload.case for workload in load(suite, *cases)]


def on(flavour, *version, engine="innodb"):
    return Target(None, engine, engine == "innodb", 1, dialect=Dialect(flavour, version))


def test_every_shape_is_named_after_its_group_has_an_answer_and_needs_what_is_known():
    every = load("shapes")
    assert (
        len({w.case for w in every})
        == len(every)
        == len(shapes.ANSWERS.read_text().splitlines()) - 1
    )
    for w in every:
        assert w.case.startswith(f"{w.group}-") and w.block.statements
        assert w.expected.rows > 0, w.case
        assert w.block.check or not w.block.after, w.case
    blocks = [*every[0].data.blocks, *(w.block for w in every)]
    of_remedies = {"optimizer-hints", "join-order-hints", "set-var", "set-statement"}
    known = {*FEATURES, "innodb", "transactions"} - of_remedies
    assert {need for b in blocks for need in b.needs} == known


def test_even_the_oldest_server_runs_over_150_shapes_and_says_why_it_skips_the_others():
    reasons = {w.case: w.skip_reason(on("mysql", 5, 7, 20)) for w in load("shapes")}
    assert list(reasons.values()).count(None) > 150
    assert reasons["window-ranks"] == "the server lacks window functions"


def test_a_case_that_rolls_back_is_skipped_on_an_engine_that_cannot():
    (case,) = load("shapes", "write-delete")
    assert "myisam has none" in case.skip_reason(on("mariadb", 10, 11, engine="myisam"))
    assert case.threads == (1,)


@pytest.mark.parametrize("asked", ["fulltext", "FullText", "fulltext-*", "fulltext_*"])
def test_a_group_or_a_pattern_chooses_its_cases(asked):
    expected = [f"fulltext-{name}" for name in ("word", "ranked", "boolean", "phrase")]
    assert names("shapes", asked, "fulltext-word") == expected


def test_a_query_is_found_under_its_usual_names():
    assert names("tpch", "Q1", "q02", "22") == ["q1", "q2", "q22"]
    assert len(names("tpch")) == 22


@pytest.mark.parametrize(
    ("suite", "cases", "options", "said"),
    [
        ("shapes", ["join-hash-larg"], {}, "join-hash-large"),
        ("shapes", [], {"scale": "0.5"}, "not a whole number"),
        ("shapes", [], {"warehouses": "2"}, "No chosen case has the option"),
        ("tpch", ["q23"], {}, "no case 'q23'"),
        ("tpch", [], {"scale": "1,5"}, "not a number from 0.01 to 300"),
        ("tpch", [], {"time_limit": "soon"}, "Option time_limit"),
        ("tpcc", [], {"warehouses": "0"}, "out of range"),
    ],
)
def test_bad_input_is_named(suite, cases, options, said):
    with pytest.raises(InputError, match=said):
        load(suite, *cases, **options)


def test_all_cases_and_thread_counts_share_data_that_follows_the_scale():
    assert len({w.data_key(threads) for w in load("shapes") for threads in (1, 8)}) == 1
    for suite, option in (("shapes", "scale"), ("tpch", "scale"), ("tpcc", "warehouses")):
        one, two = (load(suite, **{option: size})[0] for size in "12")
        assert one.data_key(1) == one.data_key(8) != two.data_key(1)


def test_a_users_scenario_keeps_a_name_that_a_built_in_suite_also_has():
    Path("scenarios").mkdir()
    shutil.copy(ROOT / "scenarios/select-key.toml", "scenarios/tpcc.toml")
    assert {workload.suite for workload in load("tpcc")} == {"scenario"}


def test_a_routines_body_stays_one_statement(tmp_path):
    text = (
        "-- About.\n\n-- data\nCREATE PROCEDURE p()\n  BEGIN\n    DO 1;\n  END;\nDO {{ scale }};\n"
    )
    (tmp_path / "1-own.sql").write_text(text)
    (file,) = folder.read(tmp_path, 7)
    assert file.blocks[0].statements == ("CREATE PROCEDURE p()\n  BEGIN\n    DO 1;\n  END", "DO 7")


def test_shapes_have_a_shorter_budget_unless_another_suite_runs_too():
    assert api.plan(server="packaged", suite="shapes").stopping.budget == 270
    assert api.plan(server="packaged", suite=["shapes", "tpcc"]).stopping.budget == 600


def test_every_suite_group_and_case_is_listed_with_a_line():
    def flat(entries):
        return [each for entry in entries for each in (entry, *flat(entry["members"]))]

    listed = flat(document("suites")["suites"])
    assert all(entry["about"] for entry in listed)
    expected = {*suites.BUILT_IN, *shapes.CASES, "join", "q22", "ATIS", "oltp_insert", "datetime"}
    assert {entry["name"] for entry in listed} >= expected
    assert "shapes" in sqldyno("suites", "--suite", "shape", status=2).stderr
