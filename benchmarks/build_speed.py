"""How long a cold build, a one-file revision and a cached build take, on the real source.

    python -m benchmarks.build_speed [FOLDER] [--source SOURCE] [--cold SECONDS]

FOLDER keeps the cache and the git repository of one source; its builds are discarded at the start,
unless --cold gives the time that their cold build took. Without FOLDER, a temporary folder is used.
SOURCE is the distribution's MariaDB, or an unpacked tree. The exit status is 1 if a target is
missed.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import real_source
from benchmarks.command import INVOKE, judge, parser_for, timed
from pipeline.system import paths, process

SPEED_UP = 40
CACHED_SECONDS = 1.0
MISSING_SECONDS = 10
# A large file of the server, a typical one, and one of an engine.
EDITED = ("sql/sql_parse.cc", "sql/sql_delete.cc", "storage/innobase/btr/btr0cur.cc")


def timed_build(repository: Path, rev: str) -> float:
    built, seconds = timed("build", "--source", repository, "--rev", rev)
    assert Path(built["server"]).is_file()
    return seconds


def with_a_new_symbol(text: str) -> str:
    """ccache would see through a comment."""
    return f"{text}\nint sqldyno_edit_{time.time_ns()}= 1;\n"


def missing_packages(folder: Path, *source: object) -> bool:
    """A compiler that is shown no header finds none of the packages."""
    (profile := folder / "no-headers.toml").write_text('flags = "-nostdinc"')
    began = time.monotonic()
    command = [*INVOKE, "build", "--profile", str(profile), *map(str, source)]
    named = "These packages are missing" in process.run(command, check=False).stderr
    seconds = time.monotonic() - began
    figure = f"missing packages {'named' if named else 'not named'} in {seconds:.1f} s"
    return judge(named and seconds < MISSING_SECONDS, figure, f"under {MISSING_SECONDS} s")


def measure(folder: Path, source: str, cold: float | None) -> bool:
    cache, repository = folder / "cache", folder / "server"
    os.environ["SQLDYNO_CACHE"] = str(cache)
    for name in () if cold else ("builds", "workspaces", "ccache"):
        shutil.rmtree(paths.cache() / name, ignore_errors=True)
    real_source.create(repository, source)
    real_source.git(repository, "checkout", "--quiet", "-B", "build-speed", real_source.BASE)
    named = missing_packages(folder, "--source", repository, "--rev", real_source.BASE)

    first = timed_build(repository, real_source.BASE)
    cold = cold or first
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
    return (
        judge(cached < CACHED_SECONDS, figure, f"under {CACHED_SECONDS:.0f} s") and quick and named
    )


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--source", default="distro")
    parser.add_argument("--cold", type=float)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="build-speed-") as temporary:
        folder = (asked.folder or Path(temporary)).resolve()
        return 0 if measure(folder, asked.source, asked.cold) else 1


if __name__ == "__main__":
    sys.exit(main())
