"""BOLT: the code of a finished server, laid out again by the branches that a training run takes.

The branches are counted by instrumentation. Sampling would need the processor's record of recent
branches, which most virtual machines lack.
"""

import dataclasses
import os
import re
import shutil
from pathlib import Path

from pipeline.builds import guided
from pipeline.builds.cache import Build
from pipeline.builds.job import BuildJob
from pipeline.builds.profiles import Profile
from pipeline.system import process

_USED = r"\b[1-9]\d* out of \d+ functions in the binary .* have non-empty execution profile"
_LAYOUT = (
    "--reorder-blocks=ext-tsp",
    "--reorder-functions=cdsort",
    "--split-functions",
    "--split-all-cold",
    "--split-eh",
)


def program(profile: Profile) -> Path | None:
    """The newest llvm-bolt, at the place from which it finds its own library and tools."""
    folders = profile.env.get("PATH", os.environ.get("PATH", os.defpath)).split(os.pathsep)
    found = {
        int(named[1] or 999): path.resolve()
        for folder in reversed(folders)
        for path in Path(folder).glob("llvm-bolt*")
        if (named := re.fullmatch(r"llvm-bolt(?:-(\d+))?", path.name))
    }
    return found[max(found)] if found else None


def version(profile: Profile) -> dict[str, str]:
    """For the cache key. Empty for a profile without BOLT."""
    if not (bolt := profile.bolt and program(profile)):
        return {}
    said = process.run([bolt, "--version"]).stdout.splitlines()
    return {"bolt": next((line.strip() for line in said if "version" in line), "")}


def input_profile(profile: Profile) -> Profile:
    """That of the build which BOLT starts from."""
    ldflags = tuple(dict.fromkeys([*profile.ldflags, guided.RELOCATIONS]))
    name = f"{profile.name}-before-bolt"
    return profile.model_copy(update={"name": name, "bolt": False, "ldflags": ldflags})


def optimise(job: BuildJob, before: Build, training: guided.Training, prefix: Path) -> Path:
    """Fill `prefix` with the same installation, and return its server, which is laid out anew."""
    bolt = program(job.profile) or Path("llvm-bolt")
    ignored = shutil.ignore_patterns("build.json", "build.log")
    shutil.copytree(before.prefix, prefix, symlinks=True, ignore=ignored)
    server, counts = prefix / "bin" / before.server.name, job.workspace / "branches"
    shutil.rmtree(counts, ignore_errors=True)
    counts.mkdir()

    counting = [f"--instrumentation-file={counts}/server", "--instrumentation-file-append-pid"]
    job.run("Instrumenting", [bolt, before.server, "--instrument", *counting, "-o", server], counts)
    record = {**before.record, "bolt_counts": str(counts)}
    instrumented = dataclasses.replace(before, prefix=prefix, server=server, record=record)
    with guided.training_logs(job) as logs:
        training.run(instrumented, logs, lambda: _empty(counts))
        if not (written := sorted(counts.iterdir())):
            raise guided.no_counts(job, logs)
    merged = counts / "merged.fdata"
    job.run(
        "Merging the counts of", [bolt.with_name("merge-fdata"), *written, "-o", merged], counts
    )
    options = (f"--data={merged}", *_LAYOUT, "-o")
    if not re.search(_USED, job.run("Laying out", [bolt, before.server, *options, server], counts)):
        raise job.failure("BOLT found no function in the training's counts.")
    shutil.rmtree(counts)
    return server


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()
