"""The system libraries that a profile's compiler finds, and those that a server is linked with."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.builds import elf, flavours, toolchain
from pipeline.builds.profiles import Profile
from pipeline.system import process


def found(profile: Profile) -> dict[str, str]:
    """Each with its file's name, which holds its version. Part of the cache key, so kept quick."""
    if not toolchain.finds(profile, profile.cc):
        return {}
    known, env = flavours.libraries(), toolchain.environment(profile)
    compiler = [profile.cc, *profile.all_cflags]
    # A library's number, as a name could be that of a macro.
    probe = "".join(
        f"#if __has_include(<{library.header}>)\n{number}\n#endif\n"
        for number, library in enumerate(known.values())
    )
    headers = process.run([*compiler, "-E", "-P", "-xc", "-"], stdin=probe, env=env, check=False)
    search = process.run([*compiler, "-print-search-dirs"], env=env, check=False).stdout
    folders = [flag[2:] for flag in profile.ldflags if flag.startswith("-L")]
    folders += search.partition("libraries: =")[2].strip().split(":")
    return {
        name: file.resolve().name
        for number, name in enumerate(known)
        if str(number) in headers.stdout.splitlines()
        if (file := next(_files(name, folders), None))
    }


def _files(name: str, folders: Iterable[str]) -> Iterator[Path]:
    paths = (Path(at, f"lib{name}{suffix}") for at in folders for suffix in (".so", ".a"))
    return filter(Path.exists, paths)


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
