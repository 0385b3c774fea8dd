"""Whether `explain` names what was planted in the real server, and nothing where nothing was.

    python -m benchmarks.explanation FOLDER [function] [mutex] [pool] [null]

FOLDER keeps the git repository, the cache and the runs; benchmarks.verdicts can share it. All parts
take about 15 minutes after the first build. The exit status is 1 if a target is missed.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import planted, real_source
from benchmarks.command import judge, parser_for, timed
from benchmarks.real_source import BASE
from benchmarks.verdicts import Document, Lab
from pipeline.model.explanation import MEASURED

PLANTED_IN = "dispatch_command"
READS = {"Innodb_buffer_pool_reads", "Innodb_data_reads"}


def explained(lab: Lab, label: str, *words: object) -> list[Document]:
    """The evidence for a new run of the base revision and whatever `words` add."""
    run, _ = lab.bench(label, *words, "--rounds", lab.series)
    answer, seconds = timed("explain", "--run", run["run"])
    (found,) = answer["explanations"]
    if not found["profile_rounds"]:
        raise RuntimeError(" ".join(found["notes"]))
    names = ", ".join(each["name"] for each in found["evidence"][:8]) or "nothing"
    print(f"    {found['profile_rounds']} profile rounds, {seconds:.0f} s: {names}", flush=True)
    return list(found["evidence"])


def function(lab: Lab, trials: int) -> bool:
    rev = lab.slower_by(3)
    tops = [explained(lab, rev, "--rev", rev)[:3] for _ in range(trials)]
    named = sum(any(each["name"] == PLANTED_IN for each in top) for top in tops)
    figure = f"3% slowdown: the planted function is in the top three in {named} of {trials}"
    return judge(named == trials, figure, "all")


def mutex(lab: Lab, trials: int) -> bool:
    met = []
    for count, held in ((0, "for a whole statement"), (20_000, "for a loop")):
        rev = lab.built(f"mutex-{count}", planted.mutex(count))
        firsts = [explained(lab, rev, "--rev", rev, "--threads", 16)[:1] for _ in range(trials)]
        named = sum(
            each["name"].endswith(planted.MUTEX) and "mysql_execute_command" in each["text"]
            for first in firsts
            for each in first
        )
        figure = f"a mutex that is held {held}: first, with its stack, in {named} of {trials}"
        met.append(judge(named == trials, figure, "all"))
    return all(met)


def pool(lab: Lab, _: int) -> bool:
    data = ["--rows", 200_000, "--option", "rand_type=uniform", "--time", 2]
    evidence = explained(lab, "buffer pool", *data, "--vary", "innodb_buffer_pool_size=512M,8M")
    wanted = {"innodb_buffer_pool_size", *READS}
    named = wanted & {each["name"] for each in evidence[:10]}
    figure = f"small buffer pool: the top ten name {', '.join(sorted(named)) or 'none of it'}"
    return judge(named == wanted, figure, "the variable and the read counters")


def null(lab: Lab, trials: int) -> bool:
    lists = [explained(lab, "A/A", "--rev", BASE) for _ in range(trials)]
    alarms = sum(any(each["kind"] in MEASURED for each in evidence) for evidence in lists)
    return judge(not alarms, f"no change: something stood out in {alarms} of {trials}", "none")


PARTS: dict[str, Callable[[Lab, int], bool]] = {
    p.__name__: p for p in (function, mutex, pool, null)
}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--trials", type=int, default=3, help="of each part but `pool`")
    parser.add_argument("--rounds", type=int, default=8, help="of each run that is explained")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    lab = Lab(real_source.built_in(asked.folder), null_budget="", series=asked.rounds)
    met = [PARTS[name](lab, asked.trials) for name in asked.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
