import dataclasses
import json
import re
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from pipeline import suites
from pipeline.experiment import loader, plan
from pipeline.model.errors import InputError
from pipeline.suites.protocol import Request
from pipeline.suites.scenario import identity, model, statements
from tests import manual
from tests.command import SMALL_LOG, document, sqldyno

AWKWARD = r"""]] ]=] %s %d {% x %} {# {{"a": 1}} $1 ? -- ; \ " ' `<script>` é 表 🙂"""


def load(text, **request):
    Path("s.toml").write_text(text)
    return suites.load(["s.toml"], Request(**request))


def run(scenario, *words, status=0):
    Path("s.toml").write_text(scenario if isinstance(scenario, str) else tomli_w.dumps(scenario))
    return document("bench", "--suite", "s.toml", "--rounds", 1, *SMALL_LOG, *words, status=status)


def must(condition):
    """A statement that fails unless the condition holds."""
    return f"SELECT IF({condition}, 1, (SELECT 1 UNION SELECT 2)) FROM t LIMIT 1"


def test_the_manuals_example_runs_in_turns_with_exact_counts_and_weights(shared_cache):
    text = manual.example("suites.md", "orders.toml")
    words = [
        "--vary",
        "width=10,30",
        "--rows",
        501,
        "--schedule",
        "turns",
        "--warmup",
        0,
        "--time",
        0.4,
    ]
    found = run(text, *words, "--set", "innodb_flush_log_at_trx_commit=0")
    assert [variant["name"] for variant in found["variants"]] == ["width=10", "width=30"]
    assert not any("width" in option for v in found["variants"] for option in v["options"])
    for variant in ("width=10", "width=30"):
        samples = {s["case"]: s for s in found["samples"] if s["variant"] == variant}
        fill, work, read, pay = (
            samples[c]["metrics"] for c in ("fill", "work", "work/read", "work/pay")
        )
        assert fill["queries"] == samples["fill"]["counters"]["Com_insert"] == 501
        # Little's law, with some clients ending early. Rests in the time would halve this.
        assert 2 < fill["tps"] * fill["latency_avg_ms"] / 1000 <= 4
        assert read["queries"] + pay["queries"] == pytest.approx(work["queries"], abs=2)
        assert read["tps"] / pay["tps"] == pytest.approx(3, rel=0.5)
        counters = samples["work"]["counters"]
        assert (
            counters["Com_stmt_execute"] > counters["Com_commit"] > counters["Handler_update"] > 0
        )
    assert {c["case"]: c["metric"] for c in found["comparisons"]}["fill"] == "seconds"
    assert found["summaries"][0]["cells"] == 2


def test_text_and_values_reach_the_server_exactly_and_later_steps_see_the_rows(shared_cache):
    Path("words.txt").write_bytes(f"\ufeff1|{AWKWARD}\r\n".encode())
    Path("rows.csv").write_text("-1,a\\,b\n-2,\\N\n")
    literal = "'" + AWKWARD.replace("\\", "\\\\").replace("'", "''") + "'"
    same = f"HEX(a) = '{AWKWARD.encode().hex()}'"
    insert = "INSERT INTO t VALUES ({{n}}, %s)"
    scenario = {
        "engine": "myisam",
        "setup": [
            "CREATE TABLE t (n INT PRIMARY KEY, a TEXT CHARSET utf8mb4); DO 1;",
            "ALTER TABLE t ADD KEY unused (n) IGNORED",
            "CREATE PROCEDURE p() BEGIN SELECT 1; SELECT 2; END",
        ],
        "load": [{"table": "t", "file": "rows.csv"}],
        "parameters": {
            "n": {"sequence": 1},
            "listed": {"list": [AWKWARD]},
            "read": {"file": "words.txt", "delimiter": "|", "column": 2},
            "name": {"uniform": [7, 7], "format": "it's%03d"},
        },
        "step": [
            {"name": "a", "count": 2, "sql": [insert % literal, "CALL p()"]},
            {
                "name": "b",
                "count": 3,
                "prepared": True,
                "sql": "INSERT INTO t VALUES (10 + {{n}}, '{{listed}}')",
            },
            {
                "name": "c",
                "count": 1,
                "sql": 'INSERT INTO t VALUES (20, {{read}}), (21, "{{listed}}")',
            },
            {
                "name": "check",
                "count": 6,
                "reconnect": 2,
                "prepared": True,
                "sql": [
                    must(f"(SELECT SUM({same}) FROM t) = 7"),
                    must("(SELECT SUM(n = -1 AND a = 'a,b' OR n = -2 AND a IS NULL) FROM t) = 2"),
                    must("{{name}} = 'it''s007'"),
                ],
            },
            {"name": "atomic", "count": 1, "transaction": True, "sql": "DO 1"},
        ],
    }
    check, atomic = run(scenario, "--case", "check,atomic", "--threads", 1)["samples"]
    assert (check["status"], check["engine"], check["metrics"]["queries"]) == ("ok", "myisam", 18)
    assert check["counters"]["Connections"] == 2
    assert (atomic["status"], atomic["metrics"]) == ("skipped", {})
    assert "myisam has none" in atomic["reason"]


def test_what_the_setup_left_to_chance_is_no_different_answer(shared_cache):
    scenario = {
        "variables": {"price": 1},
        "setup": [
            "CREATE TABLE t SELECT UUID() u, RAND() r, NOW(6) n, {{price}} price",
            # The second variant has one more table, which does not spare it the check.
            "CREATE TABLE t{{price}} SELECT 1 a FROM t WHERE price > 1",
        ],
        "step": [
            {"name": "chance", "count": 1, "sql": "SELECT u, r, n FROM t"},
            {"name": "differs", "count": 1, "sql": "SELECT u, price FROM t"},
        ],
    }
    found = run(scenario, "--vary", "price=1,2", "--schedule", "whole")
    assert [c["case"] for c in found["comparisons"] if c["withheld"]] == ["differs"]


def test_neither_a_transaction_nor_a_connections_id_makes_another_answer(shared_cache):
    Path("s.toml").write_text("""
        variables = { atomic = false }
        setup = "CREATE TABLE t (a INT, b INT)"
        parameters = { a = { uniform = [1, 1000] } }
        [[step]]
        name = "write"
        count = 9
        transaction = "{{atomic}}"
        sql = ["INSERT INTO t VALUES ({{a}}, CONNECTION_ID())", "SELECT SUM(a) FROM t"]
    """)
    Path("e.toml").write_text("""
        variant = [
            { name = "plain" },
            { name = "atomic", set = { atomic = true } },
            { name = "more-threads", set = { event_scheduler = "ON" } },
        ]
    """)
    words = ["--suite", "s.toml", "--rounds", 1, "--schedule", "whole", *SMALL_LOG]
    found = document("bench", "--experiment", "e.toml", *words)
    assert len(found["comparisons"]) == 2
    assert "rows-differ" not in {warning["code"] for warning in found["warnings"]}


def test_different_rows_forbid_a_verdict_and_an_error_is_a_failed_sample(shared_cache):
    steps = [
        {
            "name": "same",
            "count": 1,
            "sql": ["SELECT 1 UNION SELECT 2", "SELECT RAND(), @@pid_file"],
        },
        {"name": "differs", "count": 1, "sql": "SELECT 1 / 3"},
        {"name": "broken", "count": 1, "sql": "DELETE FROM nowhere"},
    ]
    found = run(
        {"step": steps}, "--vary", "div_precision_increment=4,6", "--schedule", "whole", status=1
    )
    assert [c["case"] for c in found["comparisons"] if c["withheld"]] == ["differs"]
    assert "rows-differ" in {warning["code"] for warning in found["warnings"]}
    broken = [sample for sample in found["samples"] if sample["case"] == "broken"]
    assert {(s["status"], "nowhere" in s["reason"], len(s["metrics"])) for s in broken} == {
        ("failed", True, 0)
    }


def test_the_shipped_scenarios_do_their_counts(shared_cache):
    suites = ["--suite", "datetime", "--suite", "select-key", "--suite", "update-select"]
    sizes = ["--rows", 600, "--option", "lookups=20", "--option", "scans=3", "--smack-rounds", 5]
    found = document("bench", *suites, *sizes, *SMALL_LOG, "--threads", 3, "--rounds", 1)
    samples = {sample["case"]: sample for sample in found["samples"]}
    assert {case: sample["metrics"]["queries"] for case, sample in samples.items()} == {
        "INSERT": 600,
        "SELECT1": 20,
        "SELECT2": 3,
        "select-key": 30,
        "select-key/select_index": 30,
        "update-select": 30,
        "update-select/select_index": 15,
        "update-select/update_index": 15,
    }
    assert samples["SELECT2"]["counters"]["Rows_sent"] >= 1800
    assert samples["update-select"]["counters"]["Com_update"] == 15


STEP = '[[step]]\nname = "a"\nsql = "SELECT 1"\n'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "s.toml:1: step: field required"),
        (STEP + "cuont = 3", "s.toml:4: step.cuont: unknown key.\nDid you mean 'count'?"),
        (STEP + STEP + "count = 0", "s.toml:7: step.count: 0 is out of range"),
        (STEP + "count = 1\ntime = 1", "s.toml:1: step: give only one of count, rounds, time"),
        (STEP + STEP, "s.toml:5: step.name: two steps are named 'a'"),
        (
            'setup = """\nx = 1\n[y]"""\n' + STEP.replace("1", "{{k}}"),
            "s.toml:6: step.sql: {{k}} is not",
        ),
        (
            "\nparameters.k.uniform = [9, 1]\n" + STEP,
            "s.toml:2: parameters.k.uniform: give the lowest",
        ),
        (
            'parameters.k.file = "none.txt"\n' + STEP,
            "s.toml:1: parameters.k: there is no file none.txt",
        ),
        ('parameters.k = {list = [1], format = "%d"}\n' + STEP, "format does not go with"),
        ('parameters.k = {sequence = 1, format = "%s"}\n' + STEP, "must hold one %d"),
        (
            '[[load]]\ntable = "t"\nrows = 1\ngenerate = "%q"\n' + STEP,
            "s.toml:4: load.generate: '%q'",
        ),
        (
            "parameters.k.sequence = 1\n" + STEP.replace("1", "'a{{k}}'") + "prepared = true",
            "whole value",
        ),
        ("x = " + "[" * 20 + "]" * 20, "nested more than 8 deep"),
        ("x = " + "[" * 5000, "not valid TOML"),
        (STEP * 201, "at most 200"),
        ("#" * 4_000_001, "larger than 4 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gives_the_file_the_line_and_the_cause(text, said):
    with pytest.raises(InputError) as raised:
        load(text)
    assert said in str(raised.value)


def test_a_mistake_exits_2_before_anything_starts():
    Path("s.toml").write_text(STEP + "weigth = 1")
    assert "s.toml:4" in sqldyno("bench", "--suite", "s.toml", status=2).stderr
    assert document("runs")["total"] == 0


def test_a_variable_that_all_variants_must_share_cannot_be_varied():
    Path("s.toml").write_text('variables.e = "myisam"\nengine = "{{e}}"\n' + STEP)
    with pytest.raises(InputError, match="all variants of a cell share"):
        plan.make(loader.load({"suite": "s.toml", "vary": ["e=myisam,innodb"]}))


def test_only_counted_writes_shape_the_data_of_later_steps():
    steps = [("timed", "time = 1"), ("counted", "count = 5"), ("last", "")]
    timed, counted, last = load(
        "".join(f'[[step]]\nname = "{n}"\nsql = "DELETE FROM t"\n{k}\n' for n, k in steps)
    )
    assert timed.data_key(1) == counted.data_key(1) != last.data_key(1)


@given(st.text(st.sampled_from("{}%'\"`\\]# -\n;?$é1"), max_size=40))
def test_text_without_a_name_stays_as_it_is(sql):
    assert "".join(statements.parse(sql, {}, ["k"], [], prepared=False)) == sql


KEYS = "step query sql name count time rounds weight parameters variables list uniform load table k"
VALUES = st.recursive(
    st.sampled_from([0, -1, 2, 1.5, True, "", "a", "{{k}}", "'{{k}}", "9" * 30]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.sampled_from(KEYS.split()), st.integers(0, 2), VALUES)
def test_any_value_under_any_key_is_taken_or_refused_as_bad_input(key, place, value):
    data = {"parameters": {"k": {"uniform": [1, 2]}}, "step": [{"name": "a", "sql": "DO {{k}}"}]}
    (data, data["step"][0], data["parameters"]["k"])[place][key] = value
    try:
        assert all(json.dumps(each.facts) and each.examples() for each in load(tomli_w.dumps(data)))
    except InputError as error:
        assert re.search(r"s\.toml:\d+", error.cause)


def test_a_new_field_or_class_name_changes_no_identity():
    @dataclasses.dataclass(frozen=True)
    class Later(model.ClientGroup):
        rate: int = 0

    queries = (model.Query("", (("DO ", model.Slot(0)),), ("n",)), 0.5)
    assert identity.text(Later(queries)) == (
        "Crew(queries=(Query(name='', statements=(('DO ', Slot(draw=0, quote='')),), "
        "draws=('n',), weight=1), 0.5), rounds=None, threads=None, session=())"
    )
