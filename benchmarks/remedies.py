"""Whether `explain` finds the cure that is known, and claims none where there is none.

    python -m benchmarks.remedies [cures] [hidden] [planted] [--folder FOLDER] [--only NAME,...]

`planted` needs a FOLDER for the git repository and the cache, which benchmarks.verdicts can share.
The times are of all of `explain`, with its profile. The exit status is 1 if a target is missed.
"""

import contextlib
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import planted, real_source, slowdowns
from benchmarks.command import judge, parser_for, run_parts, timed
from benchmarks.real_source import BASE

CURED_PCT, CURE_SECONDS, HIDDEN_SECONDS = 80, 90, 120
# Values that are not the packaged server's own, and that make no difference to the work here.
_IDLE = """
back_log=99 binlog_cache_size=65536 bulk_insert_buffer_size=4194304 connect_timeout=11
delayed_insert_limit=101 delayed_queue_size=999 expire_logs_days=3 host_cache_size=200
innodb_io_capacity=300 innodb_lru_scan_depth=1000 innodb_purge_batch_size=200
innodb_max_dirty_pages_pct=80 innodb_old_blocks_time=900 innodb_read_io_threads=3
innodb_write_io_threads=3 innodb_sync_spin_loops=29 innodb_open_files=1500 interactive_timeout=9000
key_cache_age_threshold=400 key_cache_division_limit=90 long_query_time=9 max_connect_errors=99
max_error_count=63 max_relay_log_size=8192000 max_user_connections=900 max_write_lock_count=1000000
myisam_repair_threads=2 myisam_sort_buffer_size=8388608 net_read_timeout=40 net_retry_count=11
net_write_timeout=70 preload_buffer_size=65536 profiling_history_size=14 slave_net_timeout=50
slow_launch_time=3 stored_program_cache=512 table_definition_cache=500 thread_cache_size=50
wait_timeout=9000
"""
IDLE = dict(each.split("=") for each in _IDLE.split())
_POINTS = ["--case", "oltp_point_select", "--threads", "2"]
# Each with work that it slows.
HIDDEN = [
    ("general_log", "ON", _POINTS),
    ("tmp_table_size", "16384", slowdowns.log("grouped")),
    ("join_buffer_size", "256", slowdowns.log("unindexed-join")),
    ("optimizer_switch", "index_merge=off", slowdowns.log("either")),
    (
        "innodb_buffer_pool_size",
        "8M",
        [*_POINTS, "--rows", "200000", "--option", "rand_type=uniform"],
    ),
]
# Each with its loop's length, and the work that it is measured on.
IN_THE_CODE: dict[str, tuple[planted.Edits, Sequence[object]]] = {
    "each-command": (planted.loop(12_000), ["--case", "oltp_point_select", "--threads", 1]),
    "each-command-of-a-mix": (planted.loop(12_000), ["--case", "oltp_read_only", "--threads", 4]),
    "a-scan": (
        (by_text := planted.in_statements(("COUNT(*)", 6_000_000, 0), ("SUM(", 300_000, 0))),
        slowdowns.log("unindexed-join"),
    ),
    "a-join": (by_text, slowdowns.log("joined")),
    "a-merge": (by_text, slowdowns.log("either")),
}


def explained(name: str, *words: object) -> tuple[dict[str, Any], float]:
    run, _ = timed("bench", *words, "--budget", "20s")
    answer, seconds = timed("explain", "--run", run["run"])
    (found,) = answer["explanations"]
    print(f"  {name}: {found['outcome']}; explained in {seconds:.0f} s", flush=True)
    for each in (*found["remedies"], *found["causes"]):
        shares = f"{each['recovered_pct']:.0f}% ({each['low_pct']:.0f}% to {each['high_pct']:.0f}%)"
        print(f"    {each['kind']}, {shares}: {' '.join(each['change'].split())[:150]}", flush=True)
    for note in (*found["remedy_notes"], *(f"not decided: {each}" for each in found["untried"])):
        print(f"    {note[:200]}", flush=True)
    return found, seconds


def cures(known: dict[str, list[str]]) -> bool:
    results = [explained(name, *words) for name, words in known.items()]
    times = [
        seconds
        for found, seconds in results
        if any(each["recovered_pct"] >= CURED_PCT for each in found["remedies"])
    ]
    count = sum(seconds <= CURE_SECONDS for seconds in times)
    figure = f"{len(times)} of {len(known)} cured, and {count} of those in time"
    figure += f" ({min(times, default=0):.0f} to {max(times, default=0):.0f} s)"
    return judge(
        count >= len(known) - 2, figure, f"all but two by {CURED_PCT}%, each in {CURE_SECONDS} s"
    )


def hidden(trials: int) -> bool:
    times, named = [], 0
    for number in range(trials):
        name, value, work = HIDDEN[number % len(HIDDEN)]
        settings = [*IDLE.items(), (name, value)]
        random.Random(number).shuffle(settings)
        own = "".join(f'set.{key} = "{each}"\n' for key, each in settings)
        Path("hidden.toml").write_text(
            f'[[variant]]\nname = "old"\n[[variant]]\nname = "new"\n{own}'
        )
        found, seconds = explained(
            name, "--server", "packaged", "--experiment", "hidden.toml", *work
        )
        changes = [each["change"] for each in found["remedies"] if each["kind"] == "setting"]
        is_alone = (
            len(changes) == 1 and "\n" not in changes[0] and f" {name} = " in f" {changes[0]}"
        )
        named += is_alone and seconds <= HIDDEN_SECONDS
        times.append(seconds)
    figure = f"one of {len(IDLE) + 1} settings named alone in {named} of {trials}"
    figure += f", in {min(times):.0f} to {max(times):.0f} s"
    return judge(named == trials, figure, f"all, each in {HIDDEN_SECONDS} s")


def in_the_code(folder: Path) -> bool:
    repository, slower, claimed = real_source.built_in(folder), 0, 0
    for name, (edits, work) in IN_THE_CODE.items():
        rev = planted.revision(
            repository, "in-statements" if edits is by_text else "loop-12000", edits
        )
        found, _ = explained(name, "--source", repository, "--rev", BASE, "--rev", rev, *work)
        slower, claimed = slower + found["changed"], claimed + bool(found["remedies"])
    figure = f"a remedy is claimed for {claimed} of {slower} slowdowns in the code"
    return judge(not claimed and slower == len(IN_THE_CODE), figure, f"none of {len(IN_THE_CODE)}")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", default=["cures", "hidden"])
    parser.add_argument("--folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--only", default="", help="of the cures")
    parser.add_argument("--trials", type=int, default=10, help="of `hidden`")
    slowdowns.add_servers(parser)
    asked = parser.parse_args()
    if "planted" in asked.parts and not asked.folder:
        parser.error("planted needs a --folder")
    known = slowdowns.known(vars(asked))
    known = {name: known[name] for name in asked.only.split(",")} if asked.only else known
    parts = {
        "cures": lambda: cures(known),
        "hidden": lambda: hidden(asked.trials),
        "planted": lambda: in_the_code(asked.folder),
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        slowdowns.write_inputs()
        return run_parts(parser, parts, asked.parts)


if __name__ == "__main__":
    sys.exit(main())
