"""How long a cold build, a one-file revision and a cached build take, on the real source.

    python -m benchmarks.build_speed [FOLDER]

FOLDER keeps the cache and the git repository; its builds are discarded at the start. Without it,
a temporary folder is used. The exit status is 1 if a target is missed.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import real_source
from benchmarks.command import judge, parser_for, timed
from pipeline.system import paths

SPEED_UP = 40
CACHED_SECONDS = 1.0
# A large file of the server, a typical one, and one of an engine.
EDITED = ("sql/sql_parse.cc", "sql/sql_delete.cc", "storage/innobase/btr/btr0cur.cc")


def timed_build(repository: Path, rev: str) -> float:
    built, seconds = timed("build", "--source", repository, "--rev", rev)
    assert Path(built["server"]).is_file()
    return seconds


def with_a_new_symbol(text: str) -> str:
    """ccache would see through a comment."""
    return f"{text}\nint sqldyno_edit_{time.time_ns()}= 1;\n"


def measure(folder: Path) -> bool:
    cache, repository = folder / "cache", folder / "server"
    os.environ["SQLDYNO_CACHE"] = str(cache)
    for name in ("builds", "workspaces", "ccache"):
        shutil.rmtree(paths.cache() / name, ignore_errors=True)
    real_source.create(repository)
    real_source.git(repository, "checkout", "--quiet", "-B", "build-speed", real_source.BASE)

    cold = timed_build(repository, real_source.BASE)
    print(f"cold build on {len(os.sched_getaffinity(0))} cores: {cold:.0f} s", flush=True)
    revisions = []
    for name in EDITED:
        rev = real_source.commit(repository, f"Edit {name}", {name: with_a_new_symbol})
        revisions.append(seconds := timed_build(repository, rev))
        print(f"  {name} changed: {seconds:.1f} s, {cold / seconds:.0f} times faster", flush=True)
    speed_up = cold / statistics.median(revisions)
    cached = statistics.median(timed_build(repository, real_source.BASE) for _ in range(5))
    figure = f"one file changed, median: {speed_up:.0f} times faster"
    quick = judge(speed_up >= SPEED_UP, figure, f"{SPEED_UP} or more")
    figure = f"cached, median of 5: {cached:.2f} s"
    return judge(cached < CACHED_SECONDS, figure, f"under {CACHED_SECONDS:.0f} s") and quick


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    kept = parser.parse_args().folder
    with tempfile.TemporaryDirectory(prefix="build-speed-") as temporary:
        return 0 if measure((kept or Path(temporary)).resolve()) else 1


if __name__ == "__main__":
    sys.exit(main())
