"""How often a server is said to do other work than itself, across the shipped suites.

    python -m benchmarks.different_work [--rounds 4]

Whole runs are short and noisy, so that the variants get through unequal numbers of events. An alarm
after any round counts, as it would end the cell. sql-bench needs the distribution's source package.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchmarks.command import empty_home, judge, parser_for
from pipeline import api
from pipeline.analysis import analyse
from pipeline.model.run import Run
from pipeline.suites.sysbench import CASES
from pipeline.system import paths

TARGET = 0.01
SUITES: dict[str, dict[str, Any]] = {
    "sysbench": {"case": CASES, "threads": [1, 8], "rows": 5000, "warmup": 0.1},
    **{name: {"suite": name, "warmup": 0.1} for name in paths.named("scenarios", ".toml")},
    "sql-bench": {"suite": "sql-bench", "engine": "myisam", "option": {"size": "tiny"}},
}


def alarms(run: Run, rounds: int) -> Iterator[tuple[str, str, str]]:
    for count in range(1, rounds + 1):
        so_far = replace(run, samples=tuple(s for s in run.samples if s.round <= count))
        for c in analyse(so_far).comparisons:
            for caveat in c.warnings:
                if caveat.code == "work-differs":
                    yield str(c.execution), c.candidate, caveat.message


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    rounds, compared, alarmed = parser.parse_args().rounds, 0, 0
    with empty_home():
        for name, settings in SUITES.items():
            run = api.bench(
                server=["packaged"] * 4,
                set={"innodb_log_file_size": "8M"},
                schedule="whole",
                time=0.2,
                rounds=rounds,
                **settings,
            )
            count = sum(c.rounds > 0 for c in run.comparisons if not c.within)
            found = {(cell, variant): text for cell, variant, text in alarms(run.record, rounds)}
            print(f"{name}: {len(found)} of {count}", *found.values(), sep="\n  ", flush=True)
            compared, alarmed = compared + count, alarmed + len(found)
    figure = f"false alarms: {alarmed} of {compared} comparisons"
    return int(not judge(alarmed <= TARGET * compared, figure, "at most 1 of 100"))


if __name__ == "__main__":
    sys.exit(main())
