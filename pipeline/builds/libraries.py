"""The system libraries that a profile's compiler finds, and those that a server is linked with."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pipeline.builds import elf, flavours, toolchain
from pipeline.builds.flavours import Traits
from pipeline.builds.profiles import Profile
from pipeline.system import process
from pipeline.system.scratch import scratch


def found(profile: Profile) -> dict[str, str]:
    """Each with its file's name, which holds its version. Part of the cache key, so kept quick."""
    if not toolchain.finds(profile, profile.cc):
        return {}
    known, env = flavours.libraries(), toolchain.environment(profile)
    compiler = [profile.cc, *profile.all_cflags]
    probe = process.run([*compiler, "-E", "-v", "-xc", os.devnull], env=env, check=False)
    if probe.status:
        with scratch("probe") as folder:
            toolchain.check(profile, folder)
    includes = re.findall(r"(?m)^ (.+)", probe.stderr.partition("<...> search starts here:")[2])
    search = process.run([*compiler, "-print-search-dirs"], env=env, check=False).stdout
    folders = [flag[2:] for flag in profile.ldflags if flag.startswith("-L")]
    folders += search.partition("libraries: =")[2].strip().split(":")
    if not toolchain.cross_architecture(profile):
        folders += ["/usr/local/lib64", "/usr/local/lib"]  # the linker's own
    return {
        name: file
        for name, library in known.items()
        if any(Path(at, library.header).is_file() for at in includes)
        if (file := _file(name, folders) or (library.header if library.header_only else ""))
    }


def _file(name: str, folders: Iterable[str]) -> str:
    paths = (Path(at, f"lib{name}{suffix}") for at in folders for suffix in (".so", ".a"))
    return next((path.resolve().name for path in paths if path.exists()), "")


def lacking(traits: Traits, present: Collection[str]) -> list[str]:
    """Those of a release's features. Many trees that can use liburing leave libaio aside."""
    spare = ["aio"] if "uring" in present and "uring" in traits.features else []
    return [name for name in traits.features if name not in (*present, *spare)]


def linked(server: Path) -> dict[str, str] | None:
    """Those that it loads, each with its file's name. None for a wrapper script."""
    if not elf.is_elf(server):
        return None
    loaded = {re.sub(r"^lib|\.so.*", "", file): file for file in elf.read(server).libraries}
    return {name: loaded[name] for name in flavours.libraries() if name in loaded}


def features(names: Iterable[str]) -> list[str]:
    """What these libraries add to a server, in words."""
    known = flavours.libraries()
    return [known[name].feature for name in names if known[name].feature]
