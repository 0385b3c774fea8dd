"""Whether edits that do no work read closer to zero when functions are shuffled, or whole files.

    python -m benchmarks.shuffling FOLDER [--source SOURCE] [--rounds N]

FOLDER keeps the git repository, the cache and the runs. SOURCE is a MariaDB tree, which is built
twice. Each way's five edits are then measured together with the unchanged tree.
"""

import math
import statistics
import sys
from pathlib import Path

from benchmarks import planted, real_source
from benchmarks.command import parser_for, timed

FUNCTIONS = 'extends = "amd64-max"\nflags = "-fno-omit-frame-pointer -ffunction-sections"\n'


def measure(way: str, repository: Path, profile: str | Path, rounds: int) -> None:
    edits = [planted.revision(repository, name, each) for name, each in planted.IDLE.items()]
    revs = [word for rev in (real_source.BASE, *edits) for word in ("--rev", rev)]
    sizes = ["--rounds", rounds, "--time", 0.5, "--schedule", "turns"]
    run, _ = timed("bench", "--source", repository, *revs, "--profile", profile, *sizes)
    assert all(variant["shuffled"] for variant in run["variants"])

    # Each sample in percent from its round's mean, which takes out the machine's drift.
    logs: dict[int, dict[str, float]] = {}
    for sample in run["samples"]:
        rate = 100 * math.log(sample["metrics"]["qps"])
        logs.setdefault(sample["round"], {})[sample["variant"]] = rate
    names = [variant["name"] for variant in run["variants"]]
    columns = [
        [each[name] - statistics.fmean(each.values()) for each in logs.values()] for name in names
    ]
    means = list(map(statistics.fmean, columns))
    # The difference of two variants in one round, corrected for the mean that was taken out.
    variance = 2 * sum(map(statistics.variance, columns)) / (len(names) - 1)
    readings = [mean - means[0] for mean in means[1:]]
    print(f"Shuffling {way}, {len(logs)} rounds:")
    print("  " + ", ".join(f"{n} {r:+.2f}%" for n, r in zip(edits, readings, strict=True)))
    print(
        f"  two of these builds typically differ by {math.sqrt(2) * statistics.stdev(means):.2f}%, "
        f"and by {math.sqrt(variance / len(logs)):.2f}% from noise alone; "
        f"one round spreads by {math.sqrt(variance):.2f}%",
        flush=True,
    )


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--source", default="distro")
    parser.add_argument("--rounds", type=int, default=50)
    asked = parser.parse_args()
    repository = real_source.built_in(asked.folder, asked.source)
    (functions := repository.with_name("function-sections.toml")).write_text(FUNCTIONS)
    measure("whole files", repository, "amd64-max", asked.rounds)
    measure("functions", repository, functions, asked.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
