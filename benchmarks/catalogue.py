"""How fast a large store of runs is listed and read.

    python -m benchmarks.catalogue [RUNS]

One real run of two variants, two cells and five rounds is copied RUNS times, 10,000 by default.
The first listing finds no cached summary. The exit status is 1 if a target is missed.
"""

import os
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.command import empty_home, judge, timed

BENCH = [
    *("bench", "--server", "packaged", "--server", "packaged", "--threads", "1,2"),
    *("--rows", 2000, "--time", 0.2, "--warmup", 0.1, "--rounds", 5, "--schedule", "whole"),
]


def fill(home: Path, count: int) -> None:
    real = home / "runs" / timed(*BENCH)[0]["run"]
    for number in range(count - 1):
        (copy := real.with_name(f"20200101-{number:06d}-0000")).mkdir()
        for name in ("manifest.json", "journal.jsonl"):
            (copy / name).hardlink_to(real / name)


def show(home: Path) -> float:
    os.environ["SQLDYNO_HOME"] = str(home)
    return timed("show", "--run", "last")[1]


def main() -> int:
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with empty_home() as home:
        fill(home, count)
        listed, first = timed("runs")
        assert listed["total"] == count
        later = statistics.median(timed("runs")[1] for _ in range(5))
        last, lonely = Path("runs", listed["runs"][-1]["run"]), Path(home, "lonely")
        shutil.copytree(home / last, lonely / last)
        # In turn, as the machine's speed wanders by more than the difference.
        pairs = [(show(home), show(lonely)) for _ in range(9)]
        among_all, alone = map(statistics.median, zip(*pairs, strict=True))
    shown = f"show --run last: {among_all:.2f} s, and {alone:.2f} s when it is the only run"
    met = [
        judge(first < 1, f"runs with {count:,} stored, the first time: {first:.2f} s", "under 1 s"),
        judge(later < 1, f"runs with {count:,} stored, median of 5: {later:.2f} s", "under 1 s"),
        judge(among_all - alone < 0.2, shown, "under 0.2 s more"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
