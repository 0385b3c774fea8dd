import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.sql_bench_output import SkippedTest, Timing, Unfinished, mean, parse


def took(seconds):
    return f"{seconds:.6f} wallclock secs ( 0.25 usr  0.50 sys +  0.00 cusr  0.00 csys =  0.75 CPU)"


OUTPUT = f"""Testing server '10.11' at noon

Time to load (100): {took(0.000125)}
time for lookup (7:700): {took(2)}
Time to load(50):  {took(1)}
Time for drop table(2): {took(9)}
Warning: a query returned 3 rows

Time for sum+up  (4): {took(1)}
Estimated time for scan (1000): {took(600)}
Estimated total time: {took(613)}
"""


def test_operations_are_read_summed_and_marked():
    report = parse(OUTPUT)
    assert report.operations == {
        "load": Timing(1.000125, 150, 0.5, 1.0),
        "lookup": Timing(2, 7, 0.25, 0.5),
        "sum+up": Timing(1, 4, 0.25, 0.5, frozenset({"wrong"})),
        "scan": Timing(600, 1000, 0.25, 0.5, frozenset({"estimated"})),
    }
    assert report.total == Timing(613, 1161, 0.25, 0.5, frozenset({"wrong", "estimated"}))


def test_a_warning_after_the_last_operation_still_marks_the_test():
    assert parse(f"Warning: odd\nTotal time: {took(1)}").total.marks == {"wrong"}


def test_a_test_that_gives_up_is_skipped_even_if_it_prints_a_total():
    with pytest.raises(SkippedTest, match="Test aborted"):
        parse(f"No ALTER TABLE\nTest aborted\n\nTotal time: {took(0)}\n")


def test_repetitions_are_averaged_only_if_they_did_the_same():
    one, other = (parse(f"Time for a (3): {took(s)}\nTotal time: {took(s)}") for s in (1, 2))
    assert mean([one, other]).operations == {"a": Timing(1.5, 3, 0.25, 0.5)}
    with pytest.raises(Unfinished, match="same operations"):
        mean([one, parse(OUTPUT)])


@given(st.integers(0, OUTPUT.rindex(" sys")))
def test_output_that_is_cut_off_gives_no_figure(end):
    with pytest.raises(Unfinished):
        parse(OUTPUT[:end])


@given(st.integers(0, len(OUTPUT)), st.text("0123456789.():- \nxé", max_size=4))
def test_garbled_output_raises_nothing_else_and_spoils_no_other_line(at, text):
    with contextlib.suppress(Unfinished):
        garbled = parse(OUTPUT[:at] + text + OUTPUT[at:])
        assert at > OUTPUT.index("Estimated total") or garbled.total.seconds == 613
