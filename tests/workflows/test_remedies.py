import json
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.formats.sql_hints import hinted
from pipeline.model.answers import Table
from pipeline.model.definitions import Column, Definition, Index
from pipeline.model.remedy import Cure, Effect, Remedy
from pipeline.model.sample import Access
from pipeline.reports import markdown, remedies, text
from pipeline.runner.trials import Setting
from pipeline.servers import tunables
from pipeline.servers.dialect import Dialect
from pipeline.workflows.remedies import ideas, offers
from pipeline.workflows.remedies.survey import Survey
from tests.command import SMALL_LOG, document, sqldyno

MYSQL, MARIADB = Dialect("mysql", (8, 4, 2)), Dialect("mariadb", (10, 11, 0))
DUMP = """CREATE DATABASE post; USE post;
CREATE TABLE letter (id INT PRIMARY KEY, sender INT, receiver INT, note VARCHAR(30), KEY (sender),
  KEY (receiver));
INSERT INTO letter SELECT seq + 7700000, seq * 7 % 2003 + 880000, seq * 13 % 1999 + 880000,
  CONCAT('CANARY', seq) FROM seq_1_to_12000;
"""
EITHER = (
    "SELECT COUNT(*) FROM letter WHERE (sender = 880417 OR receiver = 880417) AND note <> 'CANARY5'"
)
LOOK_UP = "SELECT note FROM letter WHERE id = 7700123"


def logged(*statements):
    Path("post.sql").write_text(DUMP)
    Path("log.sql").write_text("USE post;\n" + "".join(f"{sql};\n" for sql in statements) * 3)
    return ["--server", "packaged", "--data", "post.sql", "--suite", "log.sql", *SMALL_LOG]


def test_a_lost_plan_is_cured_and_reproduced_without_any_of_the_data(shared_cache):
    flag = "optimizer_switch=index_merge=on,index_merge=off"
    document("bench", *logged(EITHER, LOOK_UP), "--vary", flag, "--rounds", 2, "--time", 0.1)
    (found,) = document("explain", "--budget", 20, "--time", 0.2)["explanations"]
    setting = next(each for each in found["remedies"] if each["kind"] == "setting")
    assert setting["change"] == "SET GLOBAL optimizer_switch = 'index_merge=on';"
    assert setting["low_pct"] < setting["recovered_pct"] < setting["high_pct"]
    assert setting["recovered_pct"] > 80 and setting["others_measured"] == 1
    assert setting["whole"]["speed_change_pct"] > 0
    assert "CANARY" not in json.dumps(found) and "880417" not in json.dumps(found)

    made = document("report", "--format", "repro", "--output", "bug", "--budget", 25)
    assert made["is_verified"] and made["factor"] - 1 >= (made["run_factor"] - 1) / 2
    assert made["statement"] == "SELECT 1 FROM letter WHERE sender = 1 OR receiver = 1"
    sql, report = (Path("bug", name).read_text() for name in ("repro.sql", "report.md"))
    assert "`note`" not in sql and len(sql.splitlines()) < 40
    assert "index_merge=off" in sql and "innodb-buffer-pool-size" not in sql
    assert "index_merge " in report and setting["change"] in report
    assert not any(secret in sql + report for secret in ("CANARY", "8804", "7700"))


@pytest.mark.slow
def test_a_failing_statement_is_explained_first_and_cured_and_reproduced(shared_cache):
    grouped = "SELECT sender, id FROM letter WHERE id = 7700123 GROUP BY sender"
    modes = "sql_mode=NO_ENGINE_SUBSTITUTION,ONLY_FULL_GROUP_BY"
    document("bench", *logged(EITHER, grouped), "--vary", modes, "--rounds", 2)
    said = " ".join(sqldyno("explain").stdout.split())
    assert "A setting cures it: SET GLOBAL sql_mode = '';" in said[:400]
    assert document("report", "--format", "repro", "--output", "bug")["is_verified"]
    assert "this statement fails" in Path("bug/repro.sql").read_text().splitlines()[0]


@pytest.mark.slow
def test_durability_is_named_as_the_cause_and_is_not_offered(shared_cache):
    flags = ["--case", "oltp_update_non_index", "--threads", 1, "--rows", 2000, *SMALL_LOG]
    document("bench", *flags, "--vary", "innodb_flush_log_at_trx_commit=0,1", "--budget", "20s")
    (found,) = document("explain", "--rounds", 2)["explanations"]
    assert found["remedies"] == []
    assert [(each["kind"], each["change"]) for each in found["causes"]] == [
        ("durability", "SET GLOBAL innodb_flush_log_at_trx_commit = 0;")
    ]


@pytest.mark.slow
def test_a_loss_in_the_sql_itself_gets_no_remedy_and_no_reproduction(shared_cache):
    step = "SELECT BENCHMARK({{times}}, MD5(1))"
    Path("spin.toml").write_text(
        f'threads = 1\nvariables.times = 1\n[[step]]\nname = "s"\nsql = "{step}"'
    )
    document("bench", "--suite", "spin.toml", "--vary", "times=100,5000", "--rounds", 3, *SMALL_LOG)
    (found,) = document("explain", "--rounds", 2)["explanations"]
    assert found["remedies"] == [] and "optimizer_switch flags" in " ".join(found["ruled_out"])
    refusal = sqldyno("report", "--format", "repro", "--output", "bug", status=2).stderr
    assert "differ in their SQL" in refusal


@pytest.mark.slow
def test_a_loss_that_needs_the_real_values_says_so_until_they_may_be_shown(shared_cache):
    needs = "SELECT BENCHMARK(IF(@@sort_buffer_size < 1e6 AND MD5(note) < '1', 3000, 1), MD5(id))"
    words = logged(
        f"{needs} FROM letter WHERE id = 7700001".replace(
            "MD5(note) < '1'", "note + '' = 0 AND ASCII(note) = 67"
        )
    )
    document("bench", *words, "--vary", "sort_buffer_size=2M,64K", "--rounds", 3)
    done = sqldyno("report", "--format", "repro", "--output", "bug", "--budget", 30, status=4)
    assert "NOT a reproduction" in done.stdout and "--real-data" in done.stdout
    assert "NOT a reproduction" in Path("bug/repro.sql").read_text().splitlines()[0]
    assert document("report", "--format", "repro", "--output", "bug", "--real-data")["is_verified"]
    assert Path("bug/repro.sql").read_text().count("'CANARY1'") == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--format", "repro"], "needs a folder"),
        (["--real-data"], "only for --format repro"),
        (["--format", "csv", "--host", "lab"], "only for --format repro"),
    ],
)
def test_a_wrong_flag_of_report_is_refused(words, said):
    assert said in sqldyno("report", *words, status=2).stderr


def table(name, *indexes):
    columns = (
        Column("id", "int"),
        Column("k", "int"),
        Column("code", "char(9)"),
        Column("body", "text"),
    )
    return Definition(Table("d", name), "InnoDB", "", columns, indexes)


def tried(sql, old, new, dialect=MYSQL, **more):
    tables = {
        "a": table("a", Index("PRIMARY", "PRIMARY", ("id",), ("",)), Index("k", "", ("k",), ("",))),
        "b": table("b", Index("code", "", ("code",), ("(3)",))),
    }
    plans = tuple(tuple(Access(*each.split(), "", "") for each in plan) for plan in (old, new))
    survey = Survey(plans=plans, sql=sql, tables=tables, **more)
    found = ideas.families(survey, dialect, {}, takes_hints=True)
    return [offers.typed(idea.changes, sql) for family in found for idea in family.ideas]


def test_the_baselines_indexes_and_order_are_tried_as_hints():
    sql = "SELECT a.id FROM a JOIN b x ON x.k = a.k"
    plans = (["x ALL -", "a ref k"], ["a index PRIMARY", "x ALL -"])
    assert {
        "SELECT a.id FROM a FORCE INDEX (`k`) JOIN b x ON x.k = a.k",
        "SELECT a.id FROM a IGNORE INDEX (PRIMARY) JOIN b x ON x.k = a.k",
        "SELECT /*+ JOIN_ORDER(`x`, `a`) */ a.id FROM a JOIN b x ON x.k = a.k",
    } < {*tried(sql, *plans)}
    assert "SELECT a.id FROM b x STRAIGHT_JOIN a ON (x.k = a.k)" in tried(sql, *plans, MARIADB)
    assert not any(each.startswith("SELECT") for each in tried(sql, plans[0], plans[0]))


def test_an_index_is_tried_only_where_none_serves_the_conditions():
    sql = "SELECT 1 FROM a, b WHERE a.k = 1 AND a.id > 2 AND b.code IN (3) AND b.body = 4"
    found = tried(sql, ["a ALL -"], ["a ALL -"])
    assert found[-1] == "ALTER TABLE `d`.`b` ADD INDEX (`code`);"
    assert "ANALYZE TABLE `d`.`a` UPDATE HISTOGRAM ON `k`, `id`;" in found[-2]


def test_a_limit_that_a_warning_names_is_tried_first_also_if_it_is_not_known():
    variables = ({}, {"new_limit": "100", "sort_buffer_size": "32768", "sql_select_limit": "5"})
    said = {3170: "Capacity for 'new_limit' exceeded, as is sql_select_limit."}
    found = tried("SELECT 1", [], [], variables=variables, warnings=said)
    assert found[0] == "SET GLOBAL new_limit = 400;"
    assert not any("sql_select_limit" in each for each in found)


def test_settings_become_a_hint_where_the_server_has_one():
    changes = (Setting("optimizer_switch", "mrr=on"), Setting("optimizer_switch", "semijoin=off"))
    own = [
        hinted(b"SELECT 1", ideas.for_one_statement(changes, d).changes) for d in (MYSQL, MARIADB)
    ]
    assert own == [
        b"SELECT /*+ SET_VAR(optimizer_switch = 'mrr=on,semijoin=off') */ 1",
        b"SET STATEMENT optimizer_switch = 'mrr=on,semijoin=off' FOR SELECT 1",
    ]
    assert ideas.for_one_statement(changes, Dialect("mysql", (5, 7, 20))) is None


@pytest.mark.parametrize(
    ("setting", "price"),
    [
        ("innodb_flush_log_at_trx_commit=2", "durability"),
        ("sync_binlog=0", "durability"),
        ("innodb_doublewrite=OFF", "durability"),
        ("innodb_flush_method=nosync", "durability"),
        ("innodb_flush_method=O_DIRECT", None),
        ("transaction_isolation=READ-COMMITTED", "answers"),
        ("character_set_server=latin1", "answers"),
        ("require_secure_transport=OFF", "security"),
    ],
)
def test_what_a_setting_gives_up_is_known(setting, price):
    assert tunables.price(*setting.split("=")) == price


def test_no_setting_that_is_tried_unasked_gives_anything_up():
    assert not [each for each in tunables.known().values() if tunables.price(each.name, "")]


def test_harm_is_in_the_headline_and_what_to_type_stays_whole():
    hurt = Effect("d1", -40, -50, -30, True, "SELECT ?")
    change = "ALTER TABLE `t` ADD INDEX (" + "`column`, " * 12 + "`last`);"
    remedy = Remedy("index", change, 97.4, 90.2, 104.1, 3, harm=(hurt,), others_measured=4)
    cure = Cure(remedies=(remedy,))
    wanted = "An index recovers 97% of the loss (90% to 105%), but slows other work."
    assert remedies.sentence(cure) == wanted
    blocks = list(remedies.blocks(cure, ""))
    assert f"    {change}\n" in text.render(blocks) and f"```\n{change}\n```" in markdown.render(
        blocks
    )
    assert "d1 is 66.7% slower (+42.9% to 2.00x): SELECT ?" in text.render(blocks)
    cause = Cure(causes=(replace(remedy, kind="durability"),))
    assert "what survives a crash, so no remedy is offered" in remedies.sentence(cause)
