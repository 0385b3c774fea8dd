"""Where a build is made, with how many jobs, and what it will cost."""

import os
import re
from pathlib import Path

from pipeline.builds import flavours, guided
from pipeline.builds.flavours import Traits
from pipeline.builds.profiles import Profile
from pipeline.sources import Source
from pipeline.system import files, paths
from pipeline.system.scratch import short_root


def folder(profile: Profile, traits: Traits, tools: dict[str, str]) -> Path:
    found = _root() / f"{_family(profile, traits)}-{files.key_of(tools)[:8]}"
    found.mkdir(parents=True, exist_ok=True)
    return found


def plainly_named(workspace: Path) -> Path:
    """The servers' own build rules give paths to a shell unquoted, so a space needs a link."""
    if re.fullmatch(r"[\w./+-]+", str(workspace), re.ASCII):
        return workspace
    link = short_root() / f"build-{files.key_of(workspace)}"
    link.unlink(missing_ok=True)
    link.symlink_to(workspace)
    return link


def default_jobs(traits: Traits) -> int:
    """One a core, if each can have the memory that the largest files take."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // traits.bytes_per_job))


def cold_seconds(traits: Traits, jobs: int) -> float:
    return 60 + traits.cpu_seconds / min(jobs, len(os.sched_getaffinity(0)))


def estimate(profile: Profile, source: Source | None = None) -> tuple[float, int]:
    """Rough seconds and bytes for one uncached revision: of MariaDB, unless `source` says else."""
    traits = flavours.usual("mysql" if source and source.name == "mysql" else "mariadb")
    if source and source.is_local and (seen := flavours.of_folder(Path(source.url))).flavour:
        traits = seen
    cold = cold_seconds(traits, default_jobs(traits))
    size = traits.cpu_seconds / flavours.usual("mariadb").cpu_seconds
    scale = 4 if profile.debug else 1
    if profile.guided:  # both compiles are whole, and the instrumented one is slower
        return 2.3 * cold, round(size * 2_000_000_000)
    # A project that is no server's tree has no flavour.
    families = (_family(profile, each) for each in (traits, flavours.usual("")))
    if any(any(_root().glob(f"{family}-*/configured.json")) for family in families):
        return 60.0, round(size * scale * 90_000_000)
    return cold, round(size * (900_000_000 + scale * 300_000_000))


def _root() -> Path:
    return paths.cache().resolve() / "workspaces"


def _family(profile: Profile, traits: Traits) -> str:
    """Guided profiles that can share their instrumented build also share their workspace."""
    content = profile.content
    if profile.guided:
        content = {**guided.before_training(profile).content, "train": {}}
    return files.key_of(1, content, traits.flavour)
