"""Whether the suites shapes, tpcc and tpch are quick enough, and whether shapes finds changes.

    python -m benchmarks.suites FOLDER [shapes] [tpcc] [tpch] [--runs 3] [--beside tpcc.lua]

`shapes` builds a server with slowdowns in FOLDER, which benchmarks.tables can share, and takes 5
minutes a run. `--beside` names the script of Percona's sysbench-tpcc, whose rate `tpcc` must reach.
The exit status is 1 if a target is missed.
"""

import shutil
import statistics
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks import planted, real_source
from benchmarks.command import empty_home, judge, parser_for, run_parts, timed
from benchmarks.real_source import BASE

# Quick and slow cases, reads and writes, each with a text that only its statement begins with.
SLOWED = {
    "access-unique-key": "FROM customer WHERE email = ",
    "join-single-row": "SELECT c.name, r.name, i.place",
    "sort-top-rows": "SELECT id, note FROM purchase ORDER BY coupon",
    "optimizer-many-indexes": "FROM many_indexes WHERE kind",
    "write-delete": "DELETE FROM indexed WHERE id = 800",
    "bulk-update": "UPDATE plain SET k = k + 1 WHERE id <=",
}
FIRST_LOOP, CHANGE_PCT = 2_000_000, 30
TWINS = ["--server", "packaged"] * 2


def slowed(repository: Path, loops: Mapping[str, int]) -> list[object]:
    edits = planted.in_statements(*((SLOWED[case], count, 0) for case, count in loops.items()))
    rev = planted.revision(repository, "shapes-" + "-".join(map(str, loops.values())), edits)
    timed("build", "--source", repository, "--rev", rev)
    return ["--source", repository, "--rev", BASE, "--rev", rev, "--suite", "shapes"]


def alone(server: list[object]) -> dict[str, Any]:
    return timed("bench", *server, "--case", ",".join(SLOWED), "--rounds", 6, "--time", 0.2)[0]


def shapes(folder: Path, runs: int) -> bool:
    repository = real_source.built_in(folder)
    loops = dict.fromkeys(SLOWED, FIRST_LOOP)
    for _ in range(2):  # a long loop leaves the caches colder, so the first estimate is too large
        sized = alone(slowed(repository, loops))["comparisons"]
        loops = {c["case"]: round(loops[c["case"]] * CHANGE_PCT / c["change_pct"]) for c in sized}
    server, met = slowed(repository, loops), []
    for _ in range(runs):
        run, seconds = timed("bench", *server)
        cases = [c for c in run["comparisons"] if c["change_pct"] is not None]
        called = {c["case"]: c["verdict"] for c in cases if c["verdict"] in ("slower", "faster")}
        found = [case for case in SLOWED if called.pop(case, None) == "slower"]
        rounds = statistics.median(c["rounds"] for c in cases)
        print(f"       {run['run']}: {len(cases)} cases, {rounds:g} rounds; also called: {called}")
        sizes = (f"{c['case']} {c['change_pct']:+.0f}%" for c in cases if c["case"] in SLOWED)
        print(f"       {', '.join(sizes)}")
        met.append(judge(len(found) == len(SLOWED), f"{len(found)} were called", "all 6"))
        met.append(judge(seconds <= 300, f"the whole command took {seconds:.0f} s", "5 minutes"))
    return all(met)


def tpcc(beside: Path | None) -> bool:
    work: list[object] = ["--server", "packaged", "--suite", "tpcc", "--threads", 4]
    with empty_home() as home:
        cold, warm = (timed("bench", *work, "--rounds", 1, "--time", 1)[1] for _ in range(2))
        met = [judge(cold - warm < 60, f"loading 2 warehouses: {cold - warm:.0f} s", "under 60 s")]
        if beside:
            # Under its own name, its case would have the same name as ours.
            copy = shutil.copytree(beside.parent, home / "beside") / beside.name
            work += ["--suite", copy.rename(copy.with_stem("beside")), "--rounds", 6]
            work += ["--option", "scale=2", "--option", "use_fk=0"]
            ours, theirs = (f["metrics"]["tps"] for f in _whole(timed("bench", *work)[0]))
            figure = f"{ours:.0f} transactions a second, and {theirs:.0f} with {beside.name}"
            met.append(judge(ours >= theirs, figure, "at least as many"))
    return all(met)


def _whole(run: dict[str, Any]) -> list[dict[str, Any]]:
    return [figures for figures in run["figures"] if not figures["within"]]


def tpch() -> bool:
    with empty_home():
        run, seconds = timed("bench", *TWINS, "--suite", "tpch", "--rounds", 1)
    measuring = sum(sum(cell["round_seconds"]) for cell in run["cells"])
    figure = f"a round of two servers: {measuring:.0f} s, and {seconds:.0f} s with loading"
    return judge(measuring < 120 and run["status"] == "complete", figure, "under 2 minutes")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["shapes", "tpcc", "tpch"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--beside", type=Path)
    asked = parser.parse_args()
    parts: dict[str, Callable[[], bool]] = {
        "shapes": lambda: shapes(asked.folder, asked.runs),
        "tpcc": lambda: tpcc(asked.beside),
        "tpch": tpch,
    }
    return run_parts(parser, parts, asked.parts)


if __name__ == "__main__":
    sys.exit(main())
