"""Made-up tables and statements, against the real ones on a real server."""

import re

import pytest

from pipeline import api
from pipeline.formats import sql_script
from pipeline.model.progress import Progress
from pipeline.runner import installations, session
from pipeline.suites.block import alone
from pipeline.workflows.repro import disguise, original, plain_client
from pipeline.workflows.repro.original import Original
from tests.command import sqldyno

REAL = """CREATE DATABASE bank; USE bank;
CREATE TABLE account (id INT PRIMARY KEY, owner VARCHAR(60) DEFAULT 'CANARY' COMMENT 'CANARY',
  state ENUM('CANARYa', 'CANARYb', 'CANARYc'), opened DATE, seen DATETIME, amount DECIMAL(9, 2),
  branch INT, photo BLOB, KEY (branch));
INSERT INTO account SELECT 555000 + seq, CONCAT('https://CANARY/', MD5(seq)), 1 + (seq % 50 = 0),
  '1987-03-04' + INTERVAL seq DIV 10 DAY, IF(seq % 4, NULL, '1987-03-04' + INTERVAL seq SECOND),
  seq * 37 % 1000 + 555.55, IF(seq % 10, 555, 555000 + seq), REPEAT('q', IF(seq = 77, 50000, 20))
  FROM seq_1_to_2000;
CREATE TABLE entry (account INT, place INT, PRIMARY KEY (account, place));
INSERT INTO entry SELECT 555001 + seq DIV 4, seq % 4 FROM seq_0_to_3999;
CREATE VIEW rich AS SELECT id, 'CANARY', IF(id = 555001, 1, 2) FROM account WHERE amount > 1455.55;
CREATE TABLE event (day DATE NOT NULL, tag CHAR(9), label CHAR(30) AS (CONCAT('CANARY', tag)))
  PARTITION BY RANGE (TO_DAYS(day)) (PARTITION a VALUES LESS THAN (TO_DAYS('1987-06-01')),
  PARTITION b VALUES LESS THAN MAXVALUE);
INSERT INTO event (day, tag) SELECT '1987-01-01' + INTERVAL seq DAY, seq FROM seq_1_to_300;
"""
COUNTS = [
    "account WHERE branch = 555",
    "account WHERE branch IN (555010, 555020, 555030)",
    "account WHERE state = 'CANARYb'",
    "account WHERE id BETWEEN 555501 AND 555521",
    "account WHERE id = 5559999",
    "bank.account WHERE opened < '1987-04-23' /* CANARY */",
    "account WHERE seen IS NULL",
    "account WHERE owner LIKE 'https://CANARY/a%'",
    "account WHERE LENGTH(photo) > 30000",
    "account a JOIN entry e ON e.account = a.id",
    "rich",
    "event WHERE day > NOW() - INTERVAL 100 DAY AND label IS NOT NULL",
]


@pytest.fixture
def client(shared_cache):
    plan = api.plan(server="packaged", set={"innodb_log_file_size": "4M"})
    variants = installations.resolve(plan.variants, None, Progress())
    with (
        session.opened(plan, variants, Progress()) as opened,
        plain_client.on_new_servers(opened, variants) as (found,),
    ):
        yield found


def test_made_up_data_has_none_of_the_real_but_conditions_select_as_much(client):
    assert not client.send([REAL], 60).error
    counts = ", ".join(f"(SELECT COUNT(*) FROM {each})" for each in COUNTS)
    session = ["USE bank", "SET timestamp = 562377600", "SET @pin = 5551", "SET sql_mode = 'ANSI'"]
    block = alone("all", f"SELECT {counts}", session)
    with original.reading(client._server, block) as reader:
        own = original.schema(reader, block)
        made = Original(reader, block, own, hides=True).made_up(1)
        real = Original(reader, block, own, hides=False).real(reader)

    def counted(script):
        assert not client.load(script).error
        lines = [f"{sql};" for sql in ("USE sqldyno_repro", *script.session, script.statement)]
        return list(map(int, client.send(lines, 60, "--skip-column-names").printed.split()))

    wanted = [1800, 3, 40, 21, 0, 499, 1500, 118, 1, 4000, 198, 100]
    assert counted(real) == pytest.approx(wanted, abs=15)
    assert counted(made) == pytest.approx(counted(real), rel=0.15)
    assert not re.search("CANARY|555|1987|bank", made.text())
    assert made.session == ("SET @pin = 6000", "SET sql_mode = 'ANSI'")
    assert "PARTITION p1" in made.text() and "GENERATED ALWAYS" in made.text()

    # What `suites` prints is for any client too.
    for case in ("routine-trigger-after", "subquery-exists-limit"):
        printed = sqldyno("suites", "--case", case).stdout
        assert not client.send([printed], 60).error
    assert "CREATE TABLE purchase" not in printed and printed.endswith("ORDER BY id LIMIT 5;\n")


@pytest.mark.slow
def test_a_scripts_statements_are_printed_as_it_sends_them(shared_cache):
    printed = sqldyno("suites", "--case", "oltp_read_only").stdout
    assert "CREATE TABLE `sbtest1`" in printed
    assert re.search(
        r"SELECT DISTINCT c FROM sbtest1 WHERE id BETWEEN \d+ AND \d+ ORDER BY c;", printed
    )


@pytest.mark.parametrize(
    ("literal", "wanted"),
    [
        ("4111111111111111", "4000000000000000"),
        ("73.25", "70.0"),
        ("'ann@example.org%'", "'xxxxxxxxxxxxxxx%'"),
        ("DATE '1987-03-04'", "DATE '2000-01-01'"),
        ("'1987-03-04 05:06:07'", "'2000-01-01 00:00:00'"),
        ("'%Y-%m'", "'%Y-%m'"),
        ("'$.salary'", "'$.k'"),
        ("x'DEAD'", "x'00'"),
        ("0xDEAD", "0x00"),
    ],
)
def test_a_literal_that_meets_no_column_keeps_only_its_kind(literal, wanted):
    assert disguise.blurred(literal.encode(), lambda _: False).decode() == wanted


@pytest.mark.parametrize(
    ("sql", "wanted"),
    [
        ("SET autocommit = 1, @@insert_id = 4711", "SET autocommit = 1, @@insert_id = 5000"),
        ("SET time_zone = 'Europe/Berlin'", "SET time_zone = '+00:00'"),
        ("SELECT 0b101, b'11', 44 ORDER BY 11", "SELECT 0x00, b'00', 40 ORDER BY 11"),
        ("SELECT CAST(12 AS DECIMAL(12,2))", "SELECT CAST(10 AS DECIMAL(12,2))"),
        ("SELECT /*!40101 a LIKE 'b' ESCAPE '!' */", "SELECT /*!40101 a LIKE 'x' ESCAPE '!' */"),
    ],
)
def test_only_what_is_part_of_the_syntax_stays(sql, wanted):
    assert disguise.blurred_text(sql, hides=True) == wanted


def test_a_statement_loses_its_comments_and_its_database_but_not_its_hints():
    sql = "SELECT /*+ NO_BNL() */ shop.x, -- Ann\n shop.shop.y FROM shop.shop /*+ 'Ann' */ # Ann"
    assert disguise.tidied(sql, {"shop"}) == "SELECT /*+ NO_BNL() */ shop.x, shop.y FROM shop"


def test_only_a_stored_program_gets_another_delimiter():
    assert sql_script.ended("CREATE TABLE t (c CHAR DEFAULT ';')").endswith(");")
    assert sql_script.ended("CREATE PROCEDURE p() BEGIN DO 1; END").endswith("END//\nDELIMITER ;")
