from dataclasses import replace

import pytest

from pipeline import reports
from pipeline.analysis import analyse
from pipeline.model.run import Stopping
from tests.runs import edited, noisy_run, run_with, with_facts


def phase_run(phase, amount, more, slower, **fields):
    """`new` has `more` times the amount, and takes `slower` times as long."""

    def timed(sample):
        new, noise = sample.variant == "new", 20_000 / sample.metrics["qps"]
        metrics = {"seconds": noise * (slower if new else 1), amount: 1e7 * (more if new else 1)}
        return replace(sample, metrics=metrics, phase=phase, intervals=(), schedule="whole")

    return run_with(map(timed, noisy_run().samples), metric="seconds", **fields)


@pytest.mark.parametrize(
    ("phase", "amount", "more", "slower", "option", "verdict", "code"),
    [
        ("recovery", "recovered_log_bytes", 1.02, 0.7, "", "faster", None),
        ("recovery", "recovered_log_bytes", 0.5, 0.7, "", "inconclusive", "work-differs"),
        ("recovery", "recovered_log_bytes", 0.5, 1, "", "inconclusive", "work-differs"),
        ("recovery", "recovered_log_bytes", 0.5, 1.5, "", "slower", "amount-differs"),
        ("recovery", "recovered_log_bytes", 0.85, 0.2, "", "faster", "amount-differs"),
        ("recovery", "recovered_log_bytes", 5, 3, "log-file-size=1G", "slower", "amount-differs"),
        (
            *("recovery", "recovered_log_bytes", 0.5, 0.7, "flush-log-at-trx-commit=0"),
            *("inconclusive", "work-differs"),
        ),
        ("shutdown", "dirty_bytes", 0.5, 0.7, "", "inconclusive", "work-differs"),
        ("warmup", "steady_qps", 0.5, 0.05, "buffer-pool-size=8M", "inconclusive", "work-differs"),
    ],
)
def test_less_work_is_not_called_faster_unless_the_settings_compared_are_there_to_decide_it(
    phase, amount, more, slower, option, verdict, code
):
    run = phase_run(phase, amount, more, slower)
    found = analyse(with_facts(run, new={"options": (f"--innodb-{option}",)}))
    assert found.comparisons[0].verdict == verdict
    assert [caveat.code for caveat in found.warnings] == [code] * bool(code)


def test_the_time_alone_can_be_judged_and_the_reports_show_the_amount():
    allowed = Stopping(allow_different_work=True)
    found = analyse(run := phase_run("recovery", "recovered_log_bytes", 0.5, 0.7, stopping=allowed))
    assert found.comparisons[0].verdict == "faster"
    assert "log applied" in reports.render(run, found, "table")
    assert reports.render(run, found, "csv").splitlines()[0].endswith(",recovered_log_bytes")


REPLICA = {"replica_catch_up_seconds": 0.01, "replicated_transactions": 1000}


@pytest.mark.parametrize(
    ("extra", "code"),
    [
        (REPLICA, None),
        (REPLICA | {"replicated_transactions": 0}, "nothing-replicated"),
        (REPLICA | {"replica_catch_up_seconds": 1}, "replica-behind"),
        ({"round_trip_ms": 0.05, "link_used_pct": 30}, None),
        ({"round_trip_ms": 0.05, "link_used_pct": 90}, "network-bound"),
        ({"round_trip_ms": 0.15, "link_used_pct": 30}, "network-bound"),
    ],
)
def test_a_limit_outside_the_server_is_warned_of(extra, code):
    found = analyse(edited(noisy_run(), extra=extra))
    assert [caveat.code for caveat in found.warnings] == [code] * bool(code)


def test_lag_under_another_load_is_warned_of():
    run = edited(noisy_run(stopping=Stopping(metrics=("replica_catch_up_seconds",))), extra=REPLICA)
    run = edited(run, lambda sample: sample.variant == "new", {"replicated_transactions": 700})
    assert "load-differs" in [caveat.code for caveat in analyse(run).warnings]
