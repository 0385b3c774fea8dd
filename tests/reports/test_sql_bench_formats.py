import re

import pytest

from pipeline import analysis, reports
from pipeline.model.errors import InputError
from pipeline.model.sample import OPEN_ROUND, Sample
from tests.runs import noisy_run, run_with, with_facts


def timed(variant, case, seconds, count=None, engine="myisam", number=1, **fields):
    metrics = {"seconds": seconds} | ({"queries": count} if count else {})
    fields = {"metrics": metrics, "within": case.rpartition("/")[0], **fields}
    return Sample(variant, "sql-bench", case, engine, 1, number, **fields)


def lost(variant, case, status, reason):
    return timed(variant, case, 0, metrics={}, status=status, reason=reason)


def run_of(*samples, **fields):
    return run_with(samples, list(dict.fromkeys(s.variant for s in samples)), (), **fields)


def relative(run):
    return reports.render(run, analysis.analyse(run), "relative")


def rows(text):
    found = ([entry.strip() for entry in line.split("|")] for line in text.splitlines())
    return {row[0]: row[1:-1] for row in found if len(row) > 2}


RUN = run_of(
    *(timed("base", "insert", seconds, number=n) for n, seconds in ((1, 0.001), (2, 0.004))),
    timed("base", "insert", 99, number=3, marks=(OPEN_ROUND,)),
    timed("base", "insert", 99, number=4, purpose="profile"),
    timed("base", "insert/load", 0.000100, 10),
    timed("base", "insert/scan", 0.000400, 5),
    timed("base", "select", 2),
    timed("base", "select/load", 0.000100, 20),
    timed("base", "select/a_name_of_more_than_thirty_five_letters", 1, 7),
    lost("base", "transactions", "skipped", "it cannot"),
    timed("new", "insert", 0.003, marks=("estimated", "wrong")),
    timed("new", "insert/load", 0.000150, 10),
    timed("new", "insert/scan", 0.000100, 6, marks=("estimated", "wrong")),
    timed("new", "select", 1),
    timed("new", "select/load", 0.000150, 20),
    timed("new", "select/a_name_of_more_than_thirty_five_letters", 0.5, 7),
    timed("../x y", "insert", 0.002),
    timed("../x y", "insert/load", 0.000100, 10),
    timed("../x y", "insert/scan", 0.000400, 5),
    lost("../x y", "select", "failed", "the server\ndied"),
)


def test_the_relative_table_sums_operations_keeps_marks_and_never_flatters_a_failure():
    text = relative(RUN)
    assert list(rows(text).items())[2:] == [
        ("insert", ["0.002000", "?+1.500", "1.000"]),
        ("select", ["2.000000", "0.500", "failed"]),
        ("transactions", ["skipped", "", ""]),
        ("a_name_of_more_than_thirty_five_letters (7)", ["1.000000", "0.500", "failed"]),
        ("load (30)", ["0.000200", "1.500", "failed"]),
        ("scan (5)", ["0.000400", "*?+0.250", "1.000"]),
        ("TOTALS", ["1.000600", "*?+0.500", "failed"]),
    ]
    assert len({len(line) for line in text.splitlines() if line.endswith(("|", "--", "=="))}) == 1
    assert "- ../x y, myisam: select failed: the server died" in text


def test_whole_seconds_of_an_imported_run_give_no_ratio_with_zero():
    times = {"all/a": (0, 2), "all/b": (4, 0), "all/c": (4, 5), "all/TOTALS": (9, 7)}
    run = run_of(
        *(timed("old", case, pair[0], engine="") for case, pair in times.items()),
        *(timed("heap", case, pair[1], engine="memory") for case, pair in times.items()),
        interleaved=False,
    )
    assert list(rows(relative(run)).values())[2:] == [
        ["0.00", "-"],
        ["4.00", "-"],
        ["4.00", "1.250"],
        ["9.00", "0.778"],
    ]
    assert "not interleaved" in relative(run)


def test_each_engine_has_its_own_table_unless_there_is_one_variant():
    samples = [
        timed(variant, "insert", seconds * factor, engine=engine)
        for variant, seconds in (("base", 1), ("new", 2))
        for engine, factor in (("myisam", 1), ("innodb", 3))
    ]
    both = re.findall(r"^insert .*", relative(run_of(*samples)), re.M)
    assert [rows(line)["insert"] for line in both] == [["1.00", "2.000"], ["3.00", "2.000"]]
    alone = rows(relative(run_of(*samples[:2])))
    assert (alone[""], alone["insert"]) == (["base, myis", "base, inno"], ["1.00", "3.000"])


def test_a_run_that_was_broken_off_has_no_total_for_the_variant_that_lags():
    done = [timed(v, case, 1, 1) for v in ("base", "new") for case in ("insert", "insert/load")]
    run = run_of(*done, timed("base", "select", 1), status="partial")
    assert rows(relative(run))["TOTALS"] == ["1.00", "failed"]


def test_run_files_hold_microseconds_and_leave_out_sums_that_lack_a_failed_test():
    files = reports.files(RUN, analysis.analyse(RUN), "sql-bench")
    assert list(files) == ["RUN-1_base-myisam", "RUN-2_new-myisam", "RUN-3_.._x_y-myisam"]
    base, new, failed = (
        [" ".join(line.split()) for line in t.splitlines()] for t in files.values()
    )
    assert {
        "Server version: MariaDB 10.11.18",
        "insert: Total time: 0.002000 wallclock secs (0.00 usr 0.00 sys = 0.00 CPU)",
        "transactions: Test skipped because it cannot",
        "a_name_of_more_than_thirty_five_let 1.000000 0.00 0.00 0.00 7",
        "load 0.000200 0.00 0.00 0.00 30",
    } <= set(base)
    assert base[-1] == "TOTALS 1.000600 0.00 0.00 0.00 42"
    assert "scan 0.000100 0.00 0.00 0.00 6 +?" in new
    assert {"select: Failed (the server died)", "Of 2 tests, 1 tests didn't work"} <= set(failed)
    assert failed[-2].startswith("Operation")
    assert failed[-1].startswith("scan")
    together = reports.render(RUN, analysis.analyse(RUN), "sql-bench")
    assert re.findall(r"==> (.*) <==", together) == list(files)


def test_the_run_file_of_an_imported_variant_has_the_header_that_it_came_with():
    own = {"options": ("--fast",), "variables": {"Date of test": "2010-12-08 10:00:00"}}
    run = with_facts(run_of(timed("old", "insert", 3), started="2030-01-01T00:00:00"), old=own)
    lines = reports.render(run, analysis.analyse(run), "sql-bench").splitlines()
    assert {"Date of test:        2010-12-08 10:00:00", "Arguments:           --fast"} <= set(lines)


@pytest.mark.parametrize("name", ["relative", "sql-bench"])
def test_a_run_of_another_suite_is_refused_and_has_no_files(name):
    run = noisy_run()
    with pytest.raises(InputError, match="no sql-bench results"):
        reports.render(run, analysis.analyse(run), name)
    assert reports.files(run, analysis.analyse(run), "sql-bench") == {}
