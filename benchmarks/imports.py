"""How long importing takes, and how that grows with the input.

    python -m benchmarks.imports [LOGS]

Each log is five minutes of sysbench with a line every five seconds. The time is that of the whole
command, its JSON report included. The exit status is 1 if a target is missed.
"""

import random
import statistics
import sys
from pathlib import Path

from benchmarks.command import empty_home, judge, timed

_LOG = """sysbench 1.0.20 (using system LuaJIT 2.1.0-beta3)

Running the test with following options:
Number of threads: {threads}

Threads started!

{intervals}SQL statistics:
    queries performed:
        read:                            {reads}
        write:                           0
        other:                           0
        total:                           {reads}
    transactions:                        {reads} ({rate:.2f} per sec.)
    queries:                             {reads} ({rate:.2f} per sec.)
    ignored errors:                      0      (0.00 per sec.)
    reconnects:                          0      (0.00 per sec.)

General statistics:
    total time:                          300.0000s
    total number of events:              {reads}

Latency (ms):
         min:                                    0.02
         avg:                                    0.11
         max:                                   14.20
         95th percentile:                        0.31

Threads fairness:
    events (avg/stddev):           1000.0000/10.00
    execution time (avg/stddev):   299.0000/0.01
"""
_INTERVAL = (
    "[ {0}s ] thds: {1} tps: {2:.2f} qps: {2:.2f} (r/w/o: {2:.2f}/0.00/0.00) lat (ms,95%): 0.31 "
    "err/s: 0.00 reconn/s: 0.00\n"
)
VARIANTS = ("before", "after")


def seconds_for(count: int, folder: Path) -> float:
    rng = random.Random(count)
    for number in range(count):
        threads, rate = 2 ** (number // 2 % 5), rng.gauss(30_000, 600)
        lines = (_INTERVAL.format(s, threads, rng.gauss(rate, 300)) for s in range(5, 301, 5))
        log = folder / VARIANTS[number % 2] / f"run{number}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(
            _LOG.format(threads=threads, intervals="".join(lines), reads=int(rate * 300), rate=rate)
        )
    times = []
    for _ in range(3):
        run, seconds = timed("import", *(f"--path={folder / name}" for name in VARIANTS))
        if sum(sample["status"] == "ok" for sample in run["samples"]) != count:
            raise RuntimeError(f"Run {run['run']} lacks some of the {count} logs.")
        times.append(seconds)
    return statistics.median(times)


def main() -> int:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with empty_home() as home:
        few, many = (seconds_for(n, Path(home, str(n))) for n in (count, 10 * count))
    growth = f"{10 * count:,} logs: {many:.1f} s, {many / few:.1f} times as long"
    met = [
        judge(few < 10, f"{count:,} logs, median of 3: {few:.1f} s", "1,000 in under 10 s"),
        judge(many <= 12 * few, growth, "at most 12 times"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
