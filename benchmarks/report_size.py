"""The time and size of the HTML report of a large run.

    python -m benchmarks.report_size [--rounds 10] [--seconds 30] [--keep FILE]

The run has 8 tests x 7 thread counts x 4 build profiles, so every chart that grows with a run is
drawn. Its samples are as large as real ones, but their figures are made up, as measuring them
would take a day. The exit status is 1 if a target is missed.
"""

import argparse
import json
import math
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import empty_home, judge, timed
from pipeline.model.metrics import METRICS
from pipeline.model.run import CellFacts, Stopping, VariantFacts
from pipeline.model.sample import Cell, Sample
from pipeline.results import folder, records

TESTS = ("delete", "insert", "point_select", "read_only", "read_write", "write_only")
CELLS = [
    Cell("sysbench", f"oltp_{test}", "innodb", threads)
    for test in (*TESTS, "update_index", "update_non_index")
    for threads in (1, 4, 8, 16, 32, 64, 128)
]
SPEEDS = {"m64": 1.0, "m64-k8": 1.03, "m32": 0.75, "native": 1.002}


def sample(cell: Cell, number: int, variant: str, seconds: int, rng: random.Random) -> Sample:
    qps = 40_000 * SPEEDS[variant] * (1 - math.exp(-cell.threads / 6)) * rng.gauss(1, 0.008)
    own = {"server_cpu_seconds": 3.0 * seconds, "seconds": seconds}
    own |= {"qps": qps, "tps": qps / 16, "latency_p95_ms": 24_000 * cell.threads / qps}
    rates = (round(qps * rng.gauss(1, 0.03), 3) for _ in range(seconds))
    return Sample(
        variant,
        **vars(cell),
        round=number,
        metrics={name: rng.random() for name in list(METRICS)[:25]} | own,
        intervals=tuple(
            {"second": second, "tps": round(rate / 16, 3), "qps": rate, "errors_per_second": 0}
            for second, rate in enumerate(rates, 1)
        ),
        counters={f"Innodb_counter_{index}": rng.randrange(10**6) for index in range(40)},
        commands={
            side: ["--an-option-with-a-path=/var/tmp/x"] * 20 for side in ("server", "client")
        },
    )


def journal(rounds: int, seconds: int) -> Iterator[records.Record]:
    rng = random.Random(1)
    for number in range(1, rounds + 1):
        for cell in CELLS:
            yield records.Opened(cell, number)
            for variant in SPEEDS:
                yield records.Sampled(sample(cell, number, variant, seconds, rng))
            yield records.Closed(cell, number, 4.0 * seconds)
    yield records.Ended()


def store(rounds: int, seconds: int) -> None:
    variables = {f"variable_{index}": "ON" for index in range(650)}
    manifest = records.Manifest(
        started="",
        command=("sqldyno", "bench"),
        folder="",
        seed=1,
        machine={},
        tools={},
        stopping=Stopping(rounds=rounds),
        experiment={},
        pins=(),
        variants=tuple(VariantFacts(n, build={"profile": n}, variables=variables) for n in SPEEDS),
        cells=tuple(map(CellFacts, CELLS)),
    )
    lines = (json.dumps(records.RECORD.dump_python(each)) for each in journal(rounds, seconds))
    (folder.create(manifest) / folder.JOURNAL).write_text("\n".join(lines) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=30, help="of each sample's timeline")
    parser.add_argument("--keep", help="copy the page to this file")
    asked = parser.parse_args()
    with empty_home() as home:
        store(asked.rounds, asked.seconds)
        page = Path(home, "report.html")
        # The first of them also makes matplotlib's font cache.
        times = [timed("report", "--output", page)[1] for _ in range(5)]
        megabytes = page.stat().st_size / 1e6
        if asked.keep:
            shutil.copyfile(page, asked.keep)
    run = f"{len(CELLS)} cells x {len(SPEEDS)} variants, {asked.rounds} rounds of {asked.seconds} s"
    figure = f"report of {run}: first {times[0]:.1f} s, at most {max(times):.1f} s in 5"
    met = [
        judge(max(times) < 5, figure, "under 5 s"),
        judge(megabytes < 5, f"its size: {megabytes:.1f} MB", "under 5 MB"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
