"""Cells that share a start of the servers, on real ones."""

from collections import defaultdict

import pytest

from tests.command import bench, lua, quick, sqldyno

pytestmark = pytest.mark.usefixtures("shared_cache")
TURNS = ["--server", "packaged", "--server", "packaged", "--schedule", "turns", "--time", 0.1]
TABLE = 'con:query("CREATE TABLE t (a INT)"); con:query("INSERT INTO t VALUES (1)")'


def starts(run):
    """For each start of the baseline, the cells and rounds that it served."""
    assert {sample["status"] for sample in run["samples"]} == {"ok"}
    served = defaultdict(list)
    for s in run["samples"]:
        served[s["variant"], s["commands"]["server"][0]].append(
            (s["case"], s["threads"], s["round"])
        )
    first, second = (
        sorted(sorted(cells) for (variant, _), cells in served.items() if variant == each["name"])
        for each in run["variants"]
    )
    assert first == second
    return first


def test_on_innodb_readers_share_a_start_with_one_writer_and_a_steady_case_with_itself():
    cases = "oltp_delete,oltp_point_select,oltp_update_index"
    found = starts(bench(*TURNS, "--case", cases, "--threads", "2,1", "--rounds", 2))
    assert all(len({number for *_, number in cells}) == 1 for cells in found)
    # In the first round, the pilots that write have used up some starts.
    assert [[cell[:2] for cell in cells] for cells in found if cells[0][2] == 2] == [
        [("oltp_delete", 1), ("oltp_point_select", 1)],
        [("oltp_delete", 2), ("oltp_point_select", 2)],
        [("oltp_update_index", 1), ("oltp_update_index", 2)],
    ]


def checking(condition, statement):
    """The first thread fails unless the server is as it was prepared. Only it sends `statement`."""
    return lua(
        f"""
        if sysbench.tid > 0 then con:query("DO 1") return end
        if not checked then assert(con:query_row("SELECT {condition}") == "1") end
        checked = true
        con:query("{statement}")
        """,
        prepare=TABLE,
    )


@pytest.mark.parametrize(
    ("condition", "statement", "count"),
    [
        ("COUNT(*) FROM t", "INSERT INTO t VALUES (2)", 1),
        ("@@sort_buffer_size <> 65536", "SET GLOBAL sort_buffer_size = 65536", 2),
        (
            "COUNT(*) FROM information_schema.tables WHERE table_name IN ('t', 'u')",
            "CREATE TABLE IF NOT EXISTS u (a INT)",
            2,
        ),
    ],
    ids=["rows", "variable", "table"],
)
def test_a_cell_finds_nothing_that_the_one_before_it_did(condition, statement, count):
    words = ["--engine", "myisam", "--threads", "1,2", "--rounds", 1]
    assert len(starts(bench(*TURNS, "--suite", checking(condition, statement), *words))) == count


@pytest.mark.slow
def test_putting_rows_back_does_not_undo_what_a_template_did():
    settings = ["--set", "init_sql=CREATE OR REPLACE TABLE own ENGINE=MyISAM SELECT 1 AS a"]
    words = ["--engine", "myisam", "--threads", "1,2", "--rounds", 1]
    script = checking("COUNT(*) FROM t", "INSERT INTO t VALUES (2)")
    assert len(starts(bench(*TURNS, "--suite", script, *settings, *words))) == 2


@pytest.mark.parametrize(("rows", "loads"), [("4321", 1), ("4321 * sysbench.opt.threads", 3)])
def test_a_scripts_data_is_loaded_once_unless_it_depends_on_the_threads(rows, loads):
    script = lua(
        f'assert(tonumber(con:query_row("SELECT a FROM t")) == {rows})',
        prepare=f'con:query("CREATE TABLE t SELECT " .. {rows} .. " AS a")',
    )
    words = quick("--suite", script, "--threads", "1,2,3", "--rounds", 1, "--time", 0.1)
    assert sqldyno("bench", *words).stderr.count("Preparing") == loads


@pytest.mark.slow
def test_a_side_that_failed_though_its_client_ended_well_is_not_kept():
    words = ["--suite", lua("sqldyno.sleep(0.001)"), "--threads", "1,2", "--rounds", 1]
    run = bench(*TURNS, *words, status=1)
    assert {s["reason"].partition(".")[0] for s in run["samples"]} == {"The client sent no query"}
    assert max(max(cell["round_seconds"]) for cell in run["cells"]) < 60
