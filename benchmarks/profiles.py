"""Each optimising profile against the packaged server, on work that none was trained on.

    python -m benchmarks.profiles FOLDER [PROFILE ...] [--rounds N]

FOLDER keeps the cache and the runs. The profiles build the distribution's source, which takes two
hours on 2 cores for all of them. The exit status is 1 if the best of them misses the target.
"""

import json
import os
import statistics
import sys
from pathlib import Path

from benchmarks.command import judge, parser_for, timed
from pipeline.system import process

# In this order, each guided build can use what the one before it left.
PROFILES = ("amd64-max", "native", "lto", "pgo", "pgo-mix", "pgo-lto", "pgo-lto-bolt")
TARGET_PCT = 25
# No shipped training has these statements or these tables.
UNTRAINED = {
    "shop": "--data shop.sql.gz --suite slow.log --threads 4 --time 1",
    "tpch": "--suite tpch --option scale=0.02 --time 0.1",
    "sql-bench": "--suite sql-bench --case ATIS,select --engine myisam --option size=tiny "
    "--time 0.5",
}
# For contrast. It does not count towards the target.
TRAINED = {"oltp_read_only": "--case oltp_read_only --threads 4 --time 0.5"}


def experiment_of(profiles: list[str]) -> Path:
    text = '[[variant]]\nname = "packaged"\nserver = "packaged"\n'
    for name in profiles:
        built, seconds = timed("build", "--source", "distro", "--profile", name)
        print(f"{name}: {'cached' if built['cached'] else f'built in {seconds:.0f} s'}", flush=True)
        text += f'[[variant]]\nname = "{name}"\nserver = {json.dumps(built["server"])}\n'
    (experiment := Path("profiles.toml")).write_text(text)
    return experiment


def speeds(experiment: Path, work: str, flags: str, rounds: int) -> dict[str, float]:
    """Each profile's speed, as a multiple of the packaged server's."""
    run, _ = timed("bench", "--experiment", experiment, *flags.split(), "--rounds", rounds)
    print(f"{work} (run {run['run']}):", flush=True)
    for each in run["summaries"]:
        ends = f"{each['low_pct']:+.1f}% to {each['high_pct']:+.1f}%"
        print(f"  {each['candidate']:14} {each['speed_change_pct']:+.1f}% ({ends})", flush=True)
    return {each["candidate"]: 1 + each["speed_change_pct"] / 100 for each in run["summaries"]}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("profiles", nargs="*", default=list(PROFILES))
    parser.add_argument("--rounds", type=int, default=10)
    asked = parser.parse_args()
    (folder := asked.folder.resolve()).mkdir(parents=True, exist_ok=True)
    os.environ |= {"SQLDYNO_CACHE": str(folder / "cache"), "SQLDYNO_HOME": str(folder / "home")}
    process.run([sys.executable, "-m", "benchmarks.shop", folder], timeout=None)
    os.chdir(folder)

    experiment = experiment_of(asked.profiles)
    untrained = [speeds(experiment, *work, asked.rounds) for work in UNTRAINED.items()]
    for work in TRAINED.items():
        speeds(experiment, *work, asked.rounds)
    gains = {
        name: 100 * (statistics.geometric_mean(each[name] for each in untrained) - 1)
        for name in asked.profiles
    }
    print("untrained, geometric mean:", ", ".join(f"{n} {g:+.1f}%" for n, g in gains.items()))
    best = max(gains, key=gains.__getitem__)
    figure = f"{best} is {gains[best]:.1f}% faster on untrained work"
    return 0 if judge(gains[best] >= TARGET_PCT, figure, f"{TARGET_PCT}% or more") else 1


if __name__ == "__main__":
    sys.exit(main())
