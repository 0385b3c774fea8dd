"""Whether `explain` names the right wait first, on the packaged server.

    python -m benchmarks.waits [flush] [row] [redo] [pool]

Each part takes about a minute. The exit status is 1 if a target is missed.
"""

import sys
from pathlib import Path

from benchmarks.command import empty_home, judge, parser_for, timed
from pipeline.model.explanation import Wait

HOT_ROW = """
threads = 8
variables.keys = 1000
parameters.id = { uniform = [1, "{{keys}}"] }
setup = [
    "CREATE TABLE t (id INT PRIMARY KEY, n INT)",
    "INSERT INTO t SELECT seq, 0 FROM seq_1_to_1000",
]

[[step]]
name = "count"
transaction = true
sql = "UPDATE t SET n = n + 1 WHERE id = {{id}}"
"""
LARGE = "--rows 200000 --option rand_type=uniform"
NO_FLUSH = "--set innodb_flush_log_at_trx_commit=0"
PARTS = {
    "flush": ("--case oltp_update_index --vary innodb_flush_log_at_trx_commit=0,1", Wait.REDO_LOG),
    "row": ("--suite HOT_ROW --vary keys=1000,1", Wait.ROWS),
    "redo": (
        f"--case oltp_write_only {LARGE} {NO_FLUSH} --vary innodb_log_file_size=512M,4M",
        Wait.CHECKPOINT,
    ),
    "pool": (
        f"--case oltp_point_select {LARGE} --vary innodb_buffer_pool_size=512M,8M",
        Wait.READS,
    ),
}


def named_first(name: str, scenario: Path) -> bool:
    flags, wanted = PARTS[name]
    words = [scenario if word == "HOT_ROW" else word for word in flags.split()]
    timed("bench", *words, "--schedule", "whole", "--warmup", 0.5, "--time", 1.5, "--rounds", 3)
    (found,) = timed("explain", "--rounds", 3)[0]["explanations"]
    for each in (each for each in found["evidence"] if each["kind"] == "wait"):
        print(f"       {each['name']}: {each['text']}")
    first = found["evidence"][0]["name"]
    return judge(first == wanted, f"{name}: {found['outcome']}; first is '{first}'", f"'{wanted}'")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    if unknown := set(parts := parser.parse_args().parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with empty_home() as home:
        (scenario := home / "hot-row.toml").write_text(HOT_ROW)
        met = [named_first(name, scenario) for name in parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
