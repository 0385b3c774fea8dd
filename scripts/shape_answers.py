"""Stores the answers of the suite `shapes`, if all the servers that are named agree on them.

python scripts/shape_answers.py packaged conda:mysql=5.7 conda:mysql-server=8.4.2
"""

import sys

from pipeline import api
from pipeline.model.metrics import RESULT
from pipeline.suites import shapes


def main(servers: list[str]) -> int:
    stored = shapes.ANSWERS.read_text()
    lines = stored.splitlines()[:1]
    shapes.ANSWERS.write_text(lines[0])
    try:
        run = api.bench(suite=shapes.NAME, server=servers, rounds=1, option={"time_limit": "20s"})
    finally:
        shapes.ANSWERS.write_text(stored)
    faults = [f"{s.case} on {s.variant}: {s.reason}" for s in run.samples if s.status == "failed"]
    for case in shapes.CASES:
        answers = {
            s.variant: f"{s.metrics['rows_sent_per_event']:.0f} {s.metrics[RESULT]:.0f}"
            for s in run.samples
            if s.case == case and RESULT in s.metrics
        }
        if len(set(answers.values())) == 1:
            lines.append(f"{case} {answers.popitem()[1]}")
        else:
            faults.append(f"{case} has no one answer: {answers}")
    print(*faults, sep="\n")
    if not faults:
        shapes.ANSWERS.write_text("\n".join(lines) + "\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
