"""What the pipeline itself costs, on the packaged MariaDB with the default data.

    python -m benchmarks.overheads

The exit status is 1 if a target is missed.
"""

import statistics
import sys
import time
from pathlib import Path

from benchmarks.command import INVOKE, empty_home, judge, own_processes, timed
from pipeline.system import process

TWINS = ["--server", "packaged", "--server", "packaged"]
# The schedule and each variant's seconds. A round of under 5 s gets the shortest turns.
ROUNDS = {"10 ms turns": ("turns", 4.9), "25 ms turns": ("turns", 15), "whole runs": ("whole", 30)}


def listing() -> bool:
    times = []
    for _ in range(11):
        began = time.monotonic()
        process.run([*INVOKE, "--list"])
        times.append(time.monotonic() - began)
    seconds = statistics.median(times)
    return judge(seconds < 0.4, f"invoke --list, median of 11: {seconds:.2f} s", "under 0.4 s")


def first_run() -> bool:
    _, seconds = timed("bench")
    return judge(seconds < 120, f"bench with an empty cache: {seconds:.0f} s", "under 2 minutes")


def setting_up() -> bool:
    """All of a round that is not load: restore, binary, start, preload, client start and stop."""
    run, _ = timed("bench", "--case", "oltp_read_write", "--rounds", 10, "--time", 1)
    costs = [
        wall - sample["metrics"]["seconds"] - sample["metrics"]["warmup_seconds"]
        for wall, sample in zip(run["cells"][0]["round_seconds"], run["samples"], strict=True)
    ]
    figure = f"restore, start and stop: median {statistics.median(costs):.2f} s of 10 samples"
    return judge(max(costs) < 1.5, f"{figure}, at most {max(costs):.2f} s", "under 1.5 s")


def while_measuring(name: str, log: Path) -> bool:
    """The pipeline and its watchdog, in the middle of one round."""
    schedule, seconds = ROUNDS[name]
    words = ["bench", *TWINS, "--schedule", schedule, "--time", str(seconds), "--rounds", "1"]
    with process.spawn([*INVOKE, *words], log=log) as child:
        while "measured in each round" not in log.read_text():
            if child.wait(0.2) is not None:
                raise RuntimeError(log.read_text())
        assert name in log.read_text(), log.read_text()
        time.sleep(4)
        ours = own_processes(child.pid)
        began, before = time.monotonic(), sum(sum(p.cpu_times()[:2]) for p in ours)
        time.sleep(min(seconds, 20))
        used = sum(sum(p.cpu_times()[:2]) for p in ours) - before
        share = 100 * used / (time.monotonic() - began)
        megabytes = sum(p.memory_info().rss for p in ours) / 1e6
    figure = f"the pipeline in {name}: {share:.1f}% of a core, {megabytes:.0f} MB"
    return judge(share < 2 and megabytes < 150, figure, "under 2% and 150 MB")


def main() -> int:
    with empty_home() as home:
        met = [listing(), first_run(), setting_up()]
        met += [while_measuring(each, Path(home, each)) for each in ROUNDS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
