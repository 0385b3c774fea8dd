import pytest

from pipeline import reports
from pipeline.analysis import analyse
from tests.runs import run_with, sample


def long_run(rates, **gauges):
    intervals = tuple(
        {"second": at + 1, "qps": 20 * rate, "tps": rate, "latency_p99_ms": 2.0}
        | {name: values[at] for name, values in gauges.items()}
        for at, rate in enumerate(rates)
    )
    return run_with([sample("base", 1, 2e4, intervals=intervals, schedule="whole")], ["base"])


def said(run):
    return {caveat.code: caveat.message for caveat in analyse(run).warnings}


def test_the_worst_second_and_the_share_of_stalls_are_reported():
    run = long_run([1000] * 9 + [0, 400, 600] + [1000] * 8, dirty_pages=[500] * 20)
    metrics = analyse(run).figures[0].metrics
    assert (metrics["worst_second_qps"], metrics["stalled_pct"]) == (0, 10)
    assert list(said(run)) == ["stalls"]
    assert "worst second" in reports.render(run, analyse(run))
    page = reports.render(run, analyse(run), "html")
    assert page.index("qps, 0 to") < page.index("p99 ms, 0 to") < page.index("dirty pages, 0 to")


def test_a_stall_counts_for_its_time_also_where_it_held_up_the_readings():
    run = long_run([1000] * 6 + [30])
    run.samples[0].intervals[-1]["second"] = 10
    assert analyse(run).figures[0].metrics["stalled_pct"] == 40


def test_a_run_that_mostly_stalls_is_not_taken_for_a_steady_slow_one():
    assert analyse(long_run([0, 0, 1000] * 3)).figures[0].metrics["stalled_pct"] > 60


@pytest.mark.parametrize("rates", [[1000, 0, 1000], [1, 0, 1, 0, 2, 0, 1, 1, 0, 3, 2, 4]])
def test_a_short_sample_or_one_of_few_events_shows_no_stall(rates):
    assert "stalled_pct" not in analyse(long_run(rates)).figures[0].metrics
    assert not said(long_run(rates))


def test_a_state_that_is_not_steady_is_told_from_one_that_is():
    falling = long_run(range(1500, 900, -20))
    assert "throughput was still falling" in said(falling)["not-steady"]
    growing = long_run([1000] * 30, history_list_length=range(0, 30_000, 1000))
    assert "the history list was still growing" in said(growing)["not-steady"]
    level = long_run([1000] * 30, checkpoint_age_bytes=[min(n, 5) * 1e7 for n in range(30)])
    assert not said(level)
