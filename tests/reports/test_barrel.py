import pytest

from pipeline import analysis, reports
from pipeline.model.errors import InputError
from pipeline.model.sample import Cell, Sample
from tests.runs import noisy_run, run_with

CELL = Cell("smack", "orders", "innodb", 4)


def barrel(run):
    return reports.render(run, analysis.analyse(run), "barrel")


def test_a_measured_barrel_prints_its_types_and_a_failed_one_its_reason():
    connect = {"connect_max_ms": 3.9, "connect_min_ms": 0.2, "connect_avg_ms": 1.5}
    times = {"latency_max_ms": 12.7, "latency_min_ms": 0.1}
    samples = [
        Sample("base", **vars(CELL), round=1, metrics={"qps": 40, "queries": 80, **connect}),
        *(
            Sample(
                "base",
                **vars(CELL) | {"case": name},
                round=1,
                within="orders",
                metrics={"qps": count / 2, "queries": float(count), **times},
            )
            for name, count in (("lookup", 60), ("audit", 20))
        ),
        Sample("new", **vars(CELL), round=1, status="failed", reason="the server died"),
    ]
    text = barrel(run_with(samples, cells=(CELL,)))
    assert (
        "Query Barrel Report for client orders\n"
        "connect: max=3ms  min=0ms avg= 1ms from 4 clients\n"
        "Query_type\tnum_queries\tmax_time\tmin_time\tq_per_s\n"
        "audit\t20\t12\t0\t10.00\n"
        "lookup\t60\t12\t0\t30.00\n"
    ) in text
    assert text.endswith("# orders, innodb, round 1\nfailed: the server died\n")


def test_a_run_of_another_suite_has_no_barrel_report():
    with pytest.raises(InputError, match="no round of a super-smack file"):
        barrel(noisy_run())
