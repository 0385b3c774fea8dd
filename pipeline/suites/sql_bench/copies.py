"""The one copy of sql-bench that serves all variants. It is GPL, so it is found, never shipped."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pipeline import sources
from pipeline.model.errors import InputError
from pipeline.model.progress import Progress
from pipeline.system import files
from pipeline.system.scratch import scratch

FOLDER = "sql-bench"
MAX_BYTES = 200_000_000

_INIT = "bench-init.pl"
# As in run-all-tests, less editors' backups. A source tree keeps each program as NAME.sh.
_TEST = re.compile(r"test-([\w+-]+)(?<!-fork)(\.sh)?")
_LIBRARY = re.compile(r"(server-cfg|[^.].*\.p[lm])(\.sh)?")
# Spellings that MySQL takes too, and that mean the same to MariaDB. Every variant gets them.
_PORTABLE = {
    "test-ATIS": {b'"rank tinyint': b'"`rank` tinyint', b" AS INTEGER)": b" AS SIGNED)"},
}


@dataclass(frozen=True)
class SqlBenchCopy:
    """Held in memory, so that an edit to its folder cannot change a run half-way."""

    # By path, as they are installed.
    content: dict[str, bytes]
    # The files that were read.
    origins: tuple[Path, ...]

    @property
    def tests(self) -> list[str]:
        return sorted((m[1] for m in map(_TEST.fullmatch, self.content) if m), key=str.lower)

    @property
    def options(self) -> list[str]:
        """In Getopt::Long's notation."""
        found = re.search(r"GetOptions\s*\(([^)]*)\)", files.decode(self.content[_INIT]))
        return re.findall(r"""["']([\w-]+(?:=[si])?)["']""", found[1]) if found else []

    @property
    def version(self) -> str:
        found = re.search(rb'benchmark_version\s*=\s*"([\w.]+)"', self.content[_INIT])
        return found[1].decode() if found else "unknown"

    @cached_property
    def digest(self) -> str:
        return files.key_of({k: hashlib.sha256(v).hexdigest() for k, v in self.content.items()})

    def write(self, folder: Path) -> None:
        for name, data in self.content.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)


def tests_in(folder: Path) -> set[str]:
    return {found[1] for path in folder.glob("test-*") if (found := _TEST.fullmatch(path.name))}


def read(given: Path) -> SqlBenchCopy:
    """From a sql-bench folder, as source or as installed, or from the folder above it."""
    try:
        folder = given / FOLDER if (given / FOLDER).is_dir() else given
        names = {p.name for p in folder.iterdir() if p.is_file()}
        if not (names & {_INIT, f"{_INIT}.sh"} and tests_in(folder)):
            raise InputError(
                f"{folder} is not a sql-bench folder: it needs {_INIT} and a test-NAME program.",
                "Give --option dir= a MariaDB source tree, or the sql-bench folder in it.",
            )
        # Sorted, so that NAME.sh replaces a NAME that an earlier build made from it.
        origins = [folder / n for n in sorted(names) if _TEST.fullmatch(n) or _LIBRARY.fullmatch(n)]
        origins += sorted(path for path in folder.glob("Data/**/*") if path.is_file())
        if sum(path.stat().st_size for path in origins) > MAX_BYTES:
            raise InputError(f"{folder} holds over 200 MB of tests and data.", "Make Data smaller.")
        content = dict(_installed(path.relative_to(folder), path.read_bytes()) for path in origins)
    except OSError as error:
        cause = f"Cannot read sql-bench in {error.filename}: {error.strerror}."
        raise InputError(cause, "Check the path in --option dir.") from error
    return SqlBenchCopy(content, tuple(origins))


def _installed(path: Path, data: bytes) -> tuple[str, bytes]:
    if path.parts[0] == "Data":
        return str(path), data
    name = path.name.removesuffix(".sh")
    for old, new in {b"@PERL@": b"/usr/bin/perl", **_PORTABLE.get(name, {})}.items():
        data = data.replace(old, new)
    return name, data


def of_builds_or_distribution(prefixes: Sequence[Path], progress: Progress) -> SqlBenchCopy:
    for prefix in prefixes:
        if tests_in(prefix / FOLDER):
            progress.note(
                "Every variant is measured with the sql-bench of the first build that has one."
            )
            return replace(read(prefix), origins=())
    progress.note("Taking sql-bench from the distribution's source; --option dir= names another.")
    source, _ = sources.choose("distro", rev_given=False)
    tree = sources.fetch(source, None, None, progress)
    if not any(path.startswith(f"{FOLDER}/") for path in sources.paths_in(tree.id)):
        raise InputError(f"The source {source} has no sql-bench.", "Give one with --option dir=.")
    with scratch(FOLDER) as folder:
        sources.checkout(replace(tree, id=f"{tree.id}:{FOLDER}"), folder / FOLDER)
        return replace(read(folder), origins=())
