"""What --host costs, through a real sshd on loopback, and what cut connections cost.

    python -m benchmarks.remote [--pairs 5] [--cuts 20]

The exit status is 1 if a target is missed.
"""

import argparse
import contextlib
import importlib
import json
import os
import random
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.command import INVOKE, empty_home, judge, timed
from pipeline.system import paths, process

SMALL = ["--rows", "2000", "--time", "0.3", "--warmup", "0.1", "--schedule", "whole"]
BENCH = ["bench", "--server", "packaged", *SMALL]
HOST = ["--host", "pitbull"]


def submission(pairs: int) -> bool:
    words = [*BENCH, "--rounds", "1"]
    timed(*words)
    _, first = timed(*words, *HOST)
    print(f"       the first submission, which installs sqldyno: {first:.0f} s")
    added = [timed(*words, *HOST)[1] - timed(*words)[1] for _ in range(pairs)]
    figure = f"a warm submission adds {statistics.median(added):.2f} s, median of {pairs} pairs"
    return judge(statistics.median(added) < 3, f"{figure}, at most {max(added):.2f} s", "under 3 s")


def cut_connections(machine: Any, cuts: int) -> bool:
    """Each cut comes at a random moment after the client is back, all of them during one run."""
    rounds, log, chance = 2 * cuts + 4, Path("log"), random.Random(1)
    command = [*INVOKE, *BENCH, "--server", "packaged", "--rounds", str(rounds), *HOST]
    made = 0
    with process.spawn([*command, "--output", "run.json"], log=log) as client:
        while client.wait(0.05) is None:
            said = log.read_text()
            if made < cuts and ", kept in " in said and said.count("to pitbull again") == made:
                time.sleep(chance.random())
                machine.relay.cut()
                made += 1
    if client.poll():
        raise RuntimeError(log.read_text())
    run, said = json.loads(Path("run.json").read_text()), log.read_text()
    here, there = (
        (home / "runs" / run["run"] / "journal.jsonl").read_bytes()
        for home in (paths.home(), machine.state)
    )
    shown, _ = timed("show", "--run", run["run"])
    got = [(s["variant"], s["round"]) for s in shown["samples"] if s["status"] == "ok"]
    lost, doubled = 2 * rounds - len(set(got)), len(got) - len(set(got))
    survived = said.count("to pitbull again")
    figure = (
        f"{survived} cut connections: of {2 * rounds} samples {lost} lost, {doubled} duplicated"
    )
    met = survived >= cuts and not lost and not doubled and here == there
    return judge(met, figure, f"{cuts} cuts, none and none")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--cuts", type=int, default=20)
    asked = parser.parse_args()
    # The tests' own sshd. By name, as the tests have no types to check.
    lab = importlib.import_module("tests.remote.lab").Lab()
    with lab, empty_home() as home, contextlib.chdir(home):
        os.environ["SQLDYNO_QUEUE"] = str(lab.queue)
        machine = lab.add("pitbull")
        Path("sqldyno.toml").write_text(lab.setting("pitbull"))
        met = [submission(asked.pairs), cut_connections(machine, asked.cuts)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
