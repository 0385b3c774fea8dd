"""Profile-guided builds: the flags of their two compiles, and the counts that link them.

GCC finds a function's counts by the paths of its object and its source. So both compiles use one
workspace, and ccache must not rewrite the paths.
"""

import contextlib
import dataclasses
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from pipeline.builds.cache import Build
from pipeline.builds.job import BuildError, BuildJob, Compiled
from pipeline.builds.profiles import Profile
from pipeline.model.errors import InputError, SqldynoError
from pipeline.system import files

# Without them in the binary, BOLT could not move one function to another's place.
RELOCATIONS = "-Wl,--emit-relocs"


class Training(Protocol):
    """A workload that an instrumented server is run on."""

    @property
    def identity(self) -> str:
        """Changes with the work, and with the content of the files that it reads."""

    def run(self, instrumented: Build, logs: Path, prepared: Callable[[], None]) -> None:
        """Calls `prepared` after what is not to be counted, such as loading the data.

        Each server must shut down cleanly, as only then does it write its counts.
        """


def before_training(profile: Profile) -> Profile:
    """What shapes the counts. GCC takes them before LTO, so builds with and without share them."""
    flags = {
        key: tuple(f for f in getattr(profile, key) if not f.startswith(("-flto", RELOCATIONS)))
        for key in ("flags", "cflags", "cxxflags", "ldflags")
    }
    name = f"{profile.name}-instrumented"
    return profile.model_copy(update={**flags, "name": name, "train": None})


def counting(job: BuildJob) -> Profile:
    flags = (f"-fprofile-generate={_fresh(job)}", "-fprofile-update=prefer-atomic")
    return _with(dataclasses.replace(job, profile=before_training(job.profile)), flags, {})


def using(job: BuildJob, counts: Path) -> Profile:
    flags = (
        f"-fprofile-use={counts}",
        # Threads that are still running at the shutdown leave counts that do not add up.
        "-fprofile-correction",
        # The warning would fail those of the tree's own checks that compile with -Werror.
        "-Wno-missing-profile",
    )
    # ccache would not find the counts, and so could not tell when they change.
    profile = _with(job, flags, {"CCACHE_DISABLE": "1"})
    # GNU ld puts the program's own path in place of the %.
    link_map = ("-Wl,-Map=%.map",) if _is_lto(profile) else ()
    return profile.model_copy(update={"ldflags": (*profile.ldflags, *link_map)})


def counts_folder(job: BuildJob, key: str) -> Path:
    """Its name is in the compiler's flags, so that other counts cause a new compile."""
    return job.workspace / "counts" / key


def train(job: BuildJob, instrumented: Build, training: Training, counts: Path) -> None:
    fresh = _fresh(job)
    with training_logs(job) as logs:
        training.run(instrumented, logs, lambda: shutil.rmtree(fresh, ignore_errors=True))
        said = "".join(map(files.read_log, logs.rglob("server.log")))
        if not any(fresh.rglob("*.gcda")) or "profiling:" in said:
            raise no_counts(job, logs)
    shutil.rmtree(counts.parent, ignore_errors=True)
    files.publish(fresh, counts)


@contextlib.contextmanager
def training_logs(job: BuildJob) -> Iterator[Path]:
    """The folder for the logs of a training run. It stays if the training fails."""
    logs = job.log.with_suffix(".training")
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    try:
        yield logs
    except (InputError, BuildError):
        raise
    except SqldynoError as error:
        raise job.failure(f"Training failed: {error.cause}", error.remedy, log=logs) from error
    shutil.rmtree(logs)


def no_counts(job: BuildJob, logs: Path) -> BuildError:
    return job.failure(
        "The instrumented server did not write all its counts.",
        "Check that the disk has room, and that the server ends through exit().",
        log=logs,
    )


def check_used(job: BuildJob, compiled: Compiled) -> None:
    """GCC sets hot code apart only if it found counts. Under LTO, only the link's map shows it."""
    if _is_lto(job.profile):
        link_map = Path(f"{compiled.server}.map")
        used = not link_map.exists() or b"\n .text.hot" in link_map.read_bytes()
    else:
        used = any(b".text.hot" in path.read_bytes() for path in compiled.objects.rglob("*.o"))
    if not used:
        job.warn("No code was marked hot, so the compiler may not have used the training's counts.")


def _is_lto(profile: Profile) -> bool:
    return any(flag.startswith("-flto") for flag in profile.all_cxxflags)


def _fresh(job: BuildJob) -> Path:
    return job.workspace / "counting"


def _with(job: BuildJob, flags: tuple[str, ...], env: dict[str, str]) -> Profile:
    # Without the prefix, a file of counts is named after its object's whole path: too long.
    flags = (*job.profile.flags, *flags, f"-fprofile-prefix-path={job.workspace}")
    env = {**job.profile.env, "CCACHE_BASEDIR": "", **env}
    return job.profile.model_copy(update={"flags": flags, "env": env})
