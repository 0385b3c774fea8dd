"""Where a binary's symbols are, and which of its variables lies at an address."""

import bisect
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from pipeline.system import process

# Where packages put debug symbols. perf looks there too, so a copy of a binary finds them.
BY_BUILD_ID = Path("/usr/lib/debug/.build-id")
# How to ask which package owns a file, and where that package's symbols are.
_OWNERS = {
    ("dpkg-query", "--search"): (
        "The package {0}-dbgsym, of the same version, has the others. Debian keeps it in the "
        "debian-debug archive, and Ubuntu at ddebs.ubuntu.com."
    ),
    ("rpm", "--query", "--queryformat", "%{NAME}\\n", "--file"): (
        "The package {0}-debuginfo has the others: `sudo dnf debuginfo-install {0}`."
    ),
}
_VARIABLE = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [bBdDuV] (.+)", re.M)
_PAGE = 4096


class Variable(NamedTuple):
    start: int
    size: int
    name: str


def file_of(binary: Path) -> Path | None:
    """The file with its full table of symbols: itself, or its installed debug symbols."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import NoteSection

    with binary.open("rb") as file:
        elf = ELFFile(file)
        if elf.get_section_by_name(".symtab"):
            return binary
        sections = (each for each in elf.iter_sections("SHT_NOTE") if isinstance(each, NoteSection))
        notes = (note for section in sections for note in section.iter_notes())
        ids = [note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"]
    places = (BY_BUILD_ID / each[:2] / f"{each[2:]}.debug" for each in ids)
    return next(filter(Path.is_file, places), None)


def lack(binary: Path) -> str | None:
    """How to get its symbols, if they are missing."""
    if file_of(binary):
        return None
    said = f"{binary} is stripped, so it names only the functions and locks that it exports."
    for (program, *question), remedy in _OWNERS.items():
        if shutil.which(program):
            asked = process.run([program, *question, binary.resolve()], check=False)
            if not asked.status and (
                owner := re.search(r"^[\w.+-]+(?=[:,]|$)", asked.stdout, re.M)
            ):
                return f"{said} {remedy.format(owner[0])}"
    return f"{said} No package owns it, so ask its maker for the symbols, or build it."


def variables(binary: Path, loaded_at: int, addresses: Collection[int]) -> dict[int, Variable]:
    """For those `addresses` in a process that lie in a global or static variable of its binary."""
    from elftools.elf.elffile import ELFFile

    with binary.open("rb") as file:
        first = min(each["p_vaddr"] for each in ELFFile(file).iter_segments("PT_LOAD"))
    shift = loaded_at - first // _PAGE * _PAGE
    source: list[str | Path] = [full] if (full := file_of(binary)) else ["--dynamic", binary]
    listed = process.run(["nm", "--print-size", "--no-sort", "--defined-only", *source]).stdout
    table = sorted(
        Variable(int(start, 16) + shift, int(size, 16), name)
        for start, size, name in _VARIABLE.findall(listed)
    )
    found = {
        address: table[place - 1]
        for address in addresses
        if (place := bisect.bisect(table, address, key=lambda each: each.start))
        and address < table[place - 1].start + table[place - 1].size
    }
    # nm would take five times as long to demangle them all.
    names = process.run(["c++filt"], stdin="".join(f"{each.name}\n" for each in found.values()))
    pairs = zip(found.items(), names.stdout.splitlines(), strict=True)
    return {address: each._replace(name=name) for (address, each), name in pairs}
