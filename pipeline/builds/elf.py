"""What a binary says about itself."""

import mmap
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pipeline.builds import plugins


@dataclass(frozen=True)
class Binary:
    bits: int
    libraries: tuple[str, ...]
    # The plugins linked in. Empty if the binary is stripped, or is no real server.
    plugins: frozenset[str]
    # Where it looks for its libraries first.
    search_path: tuple[str, ...] = ()


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def forget_folder(path: Path, build: Path) -> None:
    """Take the build folder out of a binary's search path for libraries, and with it the empty
    entry that CMake adds, which stands for the working folder."""
    folders = read(path).search_path
    kept = [each for each in folders if each and not Path(each).is_relative_to(build)]
    old, new = (os.fsencode(":".join(each)) + b"\0" for each in (folders, kept))
    if kept and old != new:
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            start = content.find(old)
            content[start : start + len(new)] = new


def read(path: Path) -> Binary:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        binary = ELFFile(file)
        dynamic = binary.get_section_by_name(".dynamic")
        tags = list(map(vars, dynamic.iter_tags())) if isinstance(dynamic, DynamicSection) else []
        libraries = tuple(tag["needed"] for tag in tags if "needed" in tag)
        folders = [tag[key] for tag in tags for key in ("rpath", "runpath") if key in tag]
        # Searching the names takes milliseconds; parsing 60,000 symbols takes seconds.
        names = binary.get_section_by_name(".strtab")
        found = re.findall(rb"builtin_(?:maria_)?(\w+?)_plugin\b", names.data() if names else b"")
        linked = frozenset(
            plugins.canonical(name.decode()) for name in found if b"_sizeof_" not in name
        )
        return Binary(binary.elfclass, libraries, linked, tuple(":".join(folders).split(":")))
