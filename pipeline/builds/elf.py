"""What a binary says about itself."""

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


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def read(path: Path) -> Binary:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        binary = ELFFile(file)
        dynamic = binary.get_section_by_name(".dynamic")
        tags = dynamic.iter_tags("DT_NEEDED") if isinstance(dynamic, DynamicSection) else ()
        libraries = tuple(vars(tag)["needed"] for tag in tags)
        # Searching the names takes milliseconds; parsing 60,000 symbols takes seconds.
        names = binary.get_section_by_name(".strtab")
        found = re.findall(rb"builtin_(?:maria_)?(\w+?)_plugin\b", names.data() if names else b"")
        linked = frozenset(
            plugins.canonical(name.decode()) for name in found if b"_sizeof_" not in name
        )
        return Binary(binary.elfclass, libraries, linked)
