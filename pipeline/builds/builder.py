"""Find a build in the cache, or make, check and publish it."""

import dataclasses
import os
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline import sources
from pipeline.builds import (
    cache,
    cmake,
    cmake_options,
    guided,
    in_source,
    layout,
    relink,
    toolchain,
    transcript,
    verify,
)
from pipeline.builds.cache import Build
from pipeline.builds.job import BuildJob, Compiled
from pipeline.builds.profiles import Profile
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.units import format_duration
from pipeline.sources import Tree
from pipeline.system import disk, files, locks, paths
from pipeline.system.scratch import scratch, short_root

# Raise it when the same tree and profile would now give another installation.
_RECIPE = 1


def build(
    tree: Tree,
    profile: Profile,
    *,
    jobs: int | None,
    progress: Progress,
    training: guided.Training | None = None,
) -> Build:
    """`training` runs the [train] table of a profile that has one."""
    if profile.guided != bool(training):
        raise SqldynoError(f"Profile {profile.name} and its training must be given together.")
    tools = toolchain.versions(profile)
    key = _key(tree, profile, tools, *([training.identity] if training else []))
    what = f"{tree.label} with profile {profile.name}"
    if not (found := cache.load(key)):
        workspace = _workspaces() / f"{_family(profile)}-{files.key_of(tools)[:8]}"
        workspace.mkdir(parents=True, exist_ok=True)
        if locks.is_held(workspace):
            progress.waiting(f"Waiting for another build with profile {profile.name}.")
        with locks.holding(workspace):
            if not (found := cache.load(key)):
                progress.note(f"Building {what}.")
                jobs = jobs or _default_jobs()
                place = _plainly_named(workspace)
                job = BuildJob(tree, profile, place, _log(key), jobs, progress, _cold_seconds(jobs))
                made = _make(job, key, tools, training)
                progress.note(f"Built {what} in {format_duration(made.record['seconds'])}.")
                return made
    progress.note(f"Using the cached build of {what}.")
    for warning in found.record["warnings"]:
        progress.warn(warning)
    # Another commit or profile name may have led to the same content.
    return dataclasses.replace(found, record={**found.record, **_origin(tree, profile)})


def estimate(profile: Profile) -> tuple[float, int]:
    """Rough seconds and bytes for one uncached MariaDB revision."""
    scale = 4 if profile.debug else 1
    if profile.guided:  # both compiles are whole, and the instrumented one is slower
        return 2.3 * _cold_seconds(_default_jobs()), 2_000_000_000
    if any(_workspaces().glob(f"{_family(profile)}-*/configured.json")):
        return 60.0, scale * 90_000_000
    return _cold_seconds(_default_jobs()), 900_000_000 + scale * 300_000_000


def _key(tree: Tree, profile: Profile, *more: object) -> str:
    return files.key_of(_RECIPE, tree.id, profile.content, *more)


def _log(key: str) -> Path:
    return cache.root() / "logs" / f"{key}.log"


def _workspaces() -> Path:
    return paths.cache().resolve() / "workspaces"


def _plainly_named(workspace: Path) -> Path:
    """The servers' own build rules give paths to a shell unquoted, so a space needs a link."""
    if re.fullmatch(r"[\w./+-]+", str(workspace), re.ASCII):
        return workspace
    link = short_root() / f"build-{files.key_of(workspace)}"
    link.unlink(missing_ok=True)
    link.symlink_to(workspace)
    return link


def _family(profile: Profile) -> str:
    """Profiles that differ in their training alone share their instrumented build."""
    return files.key_of(_RECIPE, profile.content | ({"train": {}} if profile.guided else {}))


def _cold_seconds(jobs: int) -> float:
    return 60 + 1400 / min(jobs, len(os.sched_getaffinity(0)))


def _default_jobs() -> int:
    """One a core, if each can have the gigabyte that the largest files take."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // 10**9))


def _build_system(job: BuildJob) -> Callable[[BuildJob], Compiled]:
    if job.profile.build_script:
        return in_source.build_script
    names = set(sources.paths_in(job.tree.id))
    # In 5.1, CMakeLists.txt is for Windows only; configure.cmake came with CMake for Unix.
    has_autoconf = names & {"configure.ac", "configure.in"} and "configure.cmake" not in names
    if "CMakeLists.txt" in names and not has_autoconf:
        return cmake.compile_tree
    if has_autoconf or "configure" in names:
        return in_source.autotools
    raise InputError(
        f"{job.tree.label} has no CMakeLists.txt, configure.ac or configure at its top.",
        "Give --source the top folder of a server's source.",
    )


def _counts(job: BuildJob, tools: dict[str, str], training: guided.Training) -> Path:
    """Build with instrumentation and train, unless that has been done."""
    profile = guided.counting(job)
    key = _key(job.tree, profile, tools)
    counts = guided.counts_folder(job, files.key_of(key, job.profile.train, training.identity))
    if not counts.is_dir():
        if not (instrumented := cache.load(key)):
            job.progress.note("Step 1 of 3: building with instrumentation.")
            own = dataclasses.replace(job, profile=profile, log=_log(key), commands=[], warnings=[])
            instrumented = _make(own, key, tools)
        job.progress.note("Step 2 of 3: training the instrumented server.")
        guided.train(job, instrumented, training, counts)
    job.progress.note("Step 3 of 3: building with the training's counts.")
    return counts


def _make(
    job: BuildJob, key: str, tools: dict[str, str], training: guided.Training | None = None
) -> Build:
    began, content = time.monotonic(), job.profile.content
    try:
        if training:
            job.profile = guided.using(job, _counts(job, tools, training))
        files.write_atomically(job.log, "")
        if (damaged := cache.root() / key).exists():
            job.progress.warn(f"The cached build in {damaged} is damaged; making it again.")
            shutil.rmtree(damaged, ignore_errors=True)
        compiled = _build_system(job)(job)
        job.progress.status(f"Checking the build of {job.tree.label}")
        if training:
            guided.check_used(job, compiled)
        real = transcript.parse(compiled.transcript, compiled.server.name)
        wanted = cmake_options.wanted_plugins(job.profile)
        with scratch("build") as folder, disk.watched():
            draft = folder / "prefix"
            dynamic = {name for name, how in wanted.items() if how == "dynamic"}
            server = layout.install(compiled, dynamic, draft)
            facts = verify.verify(job, compiled.source, server, real)
            link_command = relink.keep_inputs(job, compiled, real, draft)
            record = {
                "key": key,
                **_origin(job.tree, job.profile),
                "profile_content": content,
                "toolchain": tools,
                **facts,
                "commands": job.commands,
                "seconds": round(time.monotonic() - began, 2),
                "warnings": job.warnings,
            }
            shutil.move(job.log, draft / "build.log")
            cache.publish(key, server, record, link_command)
    except (SqldynoError, OSError) as error:
        disk.check(error)
        if isinstance(error, SqldynoError | disk.Full):
            raise
        raise job.explain("Writing the build", str(error)) from error
    if not (made := cache.load(key)):
        raise SqldynoError(
            "The new build is damaged.", "Run `sqldyno clean --builds`, and try again."
        )
    return dataclasses.replace(made, cached=False)


def _origin(tree: Tree, profile: Profile) -> dict[str, Any]:
    return {
        "source": str(tree.source),
        "source_kind": tree.source.kind,
        "label": tree.label,
        "revision": tree.revision,
        "subject": tree.subject,
        "working_folder": tree.working_folder,
        "patch": tree.patch,
        "patch_sha256": tree.patch_sha256,
        "tree": tree.id,
        "profile": profile.name,
    }
