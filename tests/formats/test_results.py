import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats import timings
from pipeline.formats.readings import FormatError
from pipeline.formats.results import parse
from tests.outputs import INTERVALS, TABLE, barrel, run_file, sysbench_log

CSV = "variant,case,seconds\nold,scan,1.25\nnew,scan,1.5\n"
PORTS = "SCAN time for port 1, size 2, cycle 1: 1.25\nSCAN time for port 2, size 2, cycle 1: 2.5\n"
COMPLETE = [*map(sysbench_log, INTERVALS), run_file(), TABLE, barrel(read=1234.56)]
CHATTER = st.lists(
    st.sampled_from(["", "=== run 2 ===", "FATAL: no", "# warm", "Hi all, I'm using MySQL 5.7.1."])
).map(lambda lines: "".join(f"{line}\n" for line in lines))


def figures(text):
    return [(r.variant, r.case, r.status, r.metrics, r.marks) for r in parse(text)]


@pytest.mark.parametrize("version", INTERVALS)
def test_every_sysbench_version_gives_the_same_figures(version):
    (found,) = parse(sysbench_log(version, tps=123.4))
    expected = {"tps": 123.4, "qps": 2468, "queries": 24680, "transactions": 1234, "seconds": 10}
    expected |= {"read_queries": 17276, "write_queries": 4936, "ignored_errors": 0}
    assert found.metrics.items() >= {**expected, "latency_p95_ms": 12.75}.items()
    assert (found.threads, found.case, found.guessed) == (8, "oltp_read_write", True)
    assert found.tools == {"sysbench": version.partition("-")[0]}
    assert [(i["second"], i["tps"]) for i in found.intervals] == [(1, 9), (2, 9)] * (
        version >= "0.5"
    )


def test_a_percentile_keeps_its_name_and_one_of_zero_is_absent():
    (p99,) = parse(sysbench_log("0.5", percentile=99))
    (zero,) = parse(sysbench_log().replace("12.75", "0.00"))
    assert [name for name in p99.metrics if "_p" in name and "ms" in name] == ["latency_p99_ms"]
    assert "latency_p95_ms" not in zero.metrics


def test_the_command_or_the_file_names_the_test_and_no_password_is_taken():
    command = (
        "$ sysbench --test=db/update_index.lua \\\n --mysql-password=x --oltp-table-size=7 run\n"
    )
    (found,) = parse(command + sysbench_log("0.5"), "oltp_delete.log")
    assert (found.case, found.workload) == (
        "oltp_update_index",
        {"sysbench": "0.5", "table_size": "7"},
    )
    assert parse(sysbench_log(), "8-oltp-delete.log")[0].case == "oltp_delete"
    assert parse(sysbench_log(writes=0))[0].case == "oltp_read_only"


def test_prepare_is_chatter_but_a_fatal_error_fails_even_a_run_with_a_summary():
    prepare = "sysbench 1.0.20 (using system LuaJIT)\n\nCreating table 'sbtest1'...\n"
    fatal = sysbench_log().replace("SQL stat", "FATAL: error 2013: Lost connection\nSQL stat")
    found = parse(prepare + sysbench_log() + fatal)
    assert [(r.status, r.reason) for r in found] == [
        ("ok", None),
        ("failed", "FATAL: error 2013: Lost connection"),
    ]
    assert not found[1].metrics


def test_a_checkpoint_is_not_taken_for_the_summary():
    head, mark, summary = sysbench_log(tps=5).partition("SQL statistics:")
    checkpoint = f"{head}[ 5s ] Checkpoint report:\n{mark}{summary}"
    assert [r.status for r in parse(checkpoint)] == ["failed"]
    rest = sysbench_log(tps=7).partition(mark)[2].replace("10.0000s", "15.0000s")
    (whole,) = parse(checkpoint + mark + rest)
    assert (whole.metrics["tps"], whole.metrics["seconds"]) == (7, 10)


def test_a_run_file_gives_tests_operations_and_marks():
    cpu = {"client_user_seconds": 0.1, "client_system_seconds": 0.02}
    assert figures(run_file(count=499)) == [
        ("", "insert", "ok", {"seconds": 20, **cpu}, ("estimated",)),
        ("", "select", "ok", {"seconds": 40, **cpu}, ()),
        ("", "transactions", "skipped", {}, ()),
        ("", "all/drop_it", "ok", {"seconds": 0, "queries": 1, **cpu}, ()),
        ("", "all/lookup", "ok", {"seconds": 40, "queries": 499, **cpu}, ("wrong",)),
        ("", "all/fill", "ok", {"seconds": 20, "queries": 30, **cpu}, ("estimated",)),
        ("", "all/TOTALS", "ok", {"seconds": 60, "queries": 530, **cpu}, ()),
    ]
    assert "hunter2" not in repr(parse(run_file()))


def test_the_total_of_a_run_with_a_failed_test_is_no_number():
    found = {r.case: r for r in parse(run_file(insert="failed"))}
    assert [case for case, r in found.items() if r.status == "failed"] == ["insert", "all/TOTALS"]
    assert found["all/TOTALS"].reason == "its TOTALS of 40.00 s lacks insert"


@pytest.mark.parametrize("text", [TABLE, " ".join(TABLE.split())])
def test_a_relative_table_gives_seconds_with_or_without_its_line_ends(text):
    assert [row[1:] for row in figures(text) if row[0] == "new"] == [
        ("insert", "ok", {"seconds": 30}, ("estimated",)),
        ("select", "ok", {"seconds": 30}, ()),
        ("all/drop_it", "ok", {"seconds": 2, "queries": 1}, ()),
        ("all/lookup", "ok", {"seconds": 30}, ("wrong", "different-count")),
        ("all/lookup_with_a_long_name", "ok", {"seconds": 4}, ()),
        ("all/only_new", "ok", {"seconds": 3}, ("different-count",)),
        ("all/TOTALS", "ok", {"seconds": 60}, ()),
    ]
    assert parse(text)[1].server.version == "MySQL 5.5.2 MariaDB"


def test_a_table_in_seconds_with_a_test_missing_has_no_total():
    text = TABLE.replace("Relative results", "Results").replace("+1.500", "      ")
    new = {row[1]: row[2:4] for row in figures(text) if row[0] == "new"}
    assert new["select"] == ("ok", {"seconds": 0.75})
    assert (new["insert"], new["all/TOTALS"]) == (("skipped", {}), ("failed", {}))


def test_headings_name_the_servers_of_barrel_reports():
    text = "".join(
        f"-----\nMySQL {v} static\n-----\n{barrel(read=9, write=3)}\n" for v in (4.1, 4.2)
    )
    found = parse(text + "MySQL 4.2 is faster.\n")
    assert [(r.variant, r.family, r.case) for r in found] == [
        (f"MySQL {v}", "reads", case) for v in (4.1, 4.2) for case in ("read", "write")
    ]
    assert found[0].metrics == {
        "queries": 600,
        "qps": 9,
        "latency_max_ms": 7,
        "latency_min_ms": 0,
        "connect_max_ms": 9,
        "connect_min_ms": 1,
        "connect_avg_ms": 4,
    }


def test_a_barrel_fails_if_clients_are_missing_or_it_gave_up():
    assert parse(barrel(read=9).replace("12 clients", "7 clients"))[0].status == "failed"
    (found,) = parse("# super-smack a.smack 3 1\nsuper-smack: aborting on failed query\n")
    assert found.reason == "super-smack: aborting on failed query"


@pytest.mark.parametrize(
    "text",
    [
        "My timings\n\nVariant;Case;Seconds;Note\nold;scan;1,25;x\n;;;\nnew;scan;1,5;\n",
        '"case"\t"variant"\t"seconds"\nscan\told\t1.25\nscan\tnew\t15e-1\n',
        "```\nvariant,case,seconds,threads\nold,scan,1.25,1.0\nnew,scan,1.5,1.0\n```\n",
        "variant, case, seconds\nold, scan, 1.25\nvariant, case, seconds\nnew, scan, 1.5",
    ],
)
def test_a_csv_may_come_as_spreadsheets_save_it(text):
    assert figures(text) == figures(CSV)


def test_timing_lines_may_have_any_spacing():
    assert figures(PORTS.replace(" ", " \t", 9)) == figures(PORTS)


def test_timing_lines_give_ports_as_variants_and_the_script_that_printed_them_nothing():
    found = parse('print "SCAN time for port $port, cycle $cycle: $took\\n";\n' + PORTS)
    assert [(r.variant, r.case, r.family, r.metrics["seconds"]) for r in found] == [
        ("port 1", "SCAN", "size 2", 1.25),
        ("port 2", "SCAN", "size 2", 2.5),
    ]


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (CSV, "1.5", "fast", "'fast' is not a time"),
        (CSV, "1.5", "-1.5", "is not a time"),
        (CSV, "1.5", "nan", "is not a time"),
        (CSV, "1.5", "1,5", "more values than the header"),
        (CSV, "new,scan,1.5", "new,scan,", "lacks one of"),
        (CSV, "seconds", "minutes", "a column is missing"),
        ("variant;case;qps\na;b;7\na;b;1\n", "b;1", "b;1,234", "can mean two things"),
        (PORTS, "2.5", "soon", "is not a time"),
        (sysbench_log(), "4.25", "4.x5", "is not a figure"),
        (run_file(), "time: 40", "time: 4o", "is not a test's total time"),
        (run_file(), "40.00", "4o.00", "is not an operation"),
        (run_file(), "All 3", "All 4", "follows the results of 3 tests"),
        (TABLE, "    +1.500|", "  1.5o|", "is not a figure"),
        (barrel(read=9, write=3), "9.00", "9.oo", "is not a query type"),
        (barrel(read=9), "max=9ms", "max=ms", "line of connect times"),
    ],
    ids=lambda value: value[:12],
)
def test_a_mistake_gives_its_line_and_cause(text, old, new, cause):
    with pytest.raises(FormatError, match=cause) as caught:
        parse(text.replace(old, new, 1))
    assert caught.value.line == text[: text.index(old)].count("\n") + 1


@pytest.mark.parametrize("text", COMPLETE, ids=lambda text: text[:14])
def test_a_file_cut_anywhere_gives_the_right_figures_or_none(text):
    whole = figures(text)
    for end in range(len(text)):
        found = figures(text[:end])
        assert found == whole or all(row[2:4] == ("failed", {}) for row in found), text[:end]


@given(st.lists(st.tuples(CHATTER, st.sampled_from(COMPLETE)), max_size=4), st.booleans())
def test_chatter_line_ends_and_neighbours_change_no_figure(parts, windows):
    text = "".join(f"{chatter}{run}\n" for chatter, run in parts)
    text = "\ufeff" + text.replace("\n", "\r\n") if windows else text
    expected = [row for _, run in parts for row in figures(run)]
    assert sorted(map(repr, figures(text))) == sorted(map(repr, expected))


@given(st.sampled_from([*COMPLETE, CSV, PORTS]), st.data())
def test_a_damaged_file_gives_finite_figures_or_a_format_error(text, data):
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        junk = data.draw(st.text('09.,:|"-e\n\0 ²', max_size=5))
        text = text[:start] + junk + text[start + data.draw(st.integers(0, 40)) :]
    with contextlib.suppress(FormatError):
        assert all(0 <= v < math.inf for found in parse(text) for v in found.metrics.values())


@pytest.mark.parametrize(("end", "status"), [("5", "failed"), ("", "failed"), ("5.83", "ok")])
def test_a_timing_line_that_the_file_ends_in_is_no_number(end, status):
    line = "SCAN time for port 1, cycle 1: "
    assert [r.status for r in timings.parse_lines(f"{line}5.81\n{line}{end}")] == ["ok", status]
