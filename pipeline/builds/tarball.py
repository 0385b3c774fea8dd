"""A build as one file that runs on another machine."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

from pipeline.builds import elf
from pipeline.builds.cache import Build
from pipeline.model.errors import InputError, SqldynoError
from pipeline.system import process
from pipeline.system.scratch import scratch

_SUFFIXES = {".tar.gz": "gz", ".tgz": "gz", ".tar.xz": "xz", ".tar.bz2": "bz2", ".tar": ""}
# The parts of glibc, which work only with the machine's own loader.
_C_LIBRARY = re.compile(r"ld-.*|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl)\.so\.\d+")
# These are of use only to the cache.
_LEFT_OUT = ("link", "build.log", "build.json")


def check(path: Path, builds: int = 1) -> None:
    """Before the build, which may take an hour."""
    if builds != 1:
        cause = f"A tarball holds one build, but {builds} were asked for."
        raise InputError(cause, "Give one revision and one profile.")
    if not path.name.endswith(tuple(_SUFFIXES)):
        raise InputError(f"{path} is no name for a tarball.", f"End it in {', '.join(_SUFFIXES)}.")
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}.", "Name a file in a folder that you can write to.")


def write(build: Build, path: Path) -> str:
    """Gives what the other machine needs, in words. The file appears whole or not at all."""
    check(path)
    suffix = next(each for each in _SUFFIXES if path.name.endswith(each))
    top, draft = path.name.removesuffix(suffix) or "server", path.with_name(f".{path.name}.part")
    # gzip's default level takes three times as long, to save 1%.
    level = {"compresslevel": 6} if _SUFFIXES[suffix] == "gz" else {}
    try:
        with scratch("tarball") as extra:
            for name, library in (shipped := _system_libraries(build)).items():
                shutil.copy(library, extra / name)
            with tarfile.open(draft, f"w:{_SUFFIXES[suffix]}", **level) as archive:  # type: ignore[call-overload]
                for part in sorted(build.prefix.iterdir()):
                    if part.name not in _LEFT_OUT:
                        archive.add(part, f"{top}/{part.name}", filter=_anyones)
                for part in sorted(extra.iterdir()):
                    archive.add(part, f"{top}/lib/{part.name}", filter=_anyones)
                (record := extra / "build.json").write_text(json.dumps(build.record, indent=1))
                archive.add(record, f"{top}/{record.name}", filter=_anyones)
        draft.replace(path)
    except OSError as error:
        cause = f"Cannot write {path}: {error.strerror}."
        raise SqldynoError(cause, "The build is cached. Make room, and try again.") from error
    finally:
        draft.unlink(missing_ok=True)
    return _needs(build, set(shipped))


def _system_libraries(build: Build) -> dict[str, Path]:
    """Another machine may well lack liburing, or have another OpenSSL."""
    programs = filter(elf.is_elf, [*build.prefix.glob("bin/*"), *build.prefix.glob("lib/plugin/*")])
    env = {"LD_LIBRARY_PATH": None, "LD_PRELOAD": None}
    listing = process.run(["ldd", *programs], env=env, check=False).stdout
    return {
        name: Path(file)
        for name, file in re.findall(r"(?m)^\s+([^\s/]+) => (/.*) \(0x", listing)
        if not _C_LIBRARY.fullmatch(name) and not (build.prefix / "lib" / name).exists()
    }


def _anyones(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """The cache is private to its user, while a server usually runs under another account."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
    return entry


def _needs(build: Build, shipped: set[str]) -> str:
    library, _, machine = build.record["toolchain"]["libc"].rpartition(" ")
    needs = f"It runs on {machine} Linux with {library} or later."
    flags = build.record["flags"]["cxx"] or build.record["flags"]["c"] or ()
    if march := [flag for flag in flags if flag.startswith("-march=")]:
        needs += f" The processor must have all that {march[-1]} meant here."
    # The server's search path does not serve its modules, nor what its libraries load in turn.
    server = elf.read(build.server)
    if shipped - {*server.libraries} or not any("$ORIGIN" in each for each in server.search_path):
        needs += " Start it with LD_LIBRARY_PATH set to its lib folder."
    return needs
