"""A server's binary and the files it needs. All that is known of it comes from the binary."""

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError
from pipeline.servers import dialect, server_log
from pipeline.servers.dialect import Dialect, Flavour
from pipeline.system import files, packages, paths, process
from pipeline.system.scratch import scratch

_REMEDY = "Give a mariadbd or mysqld binary, or the folder that it is installed under."
_MESSAGES = "english/errmsg.sys"
# Asked for their version, these scripts would start or stop the machine's own server instead.
_LAUNCHERS = re.compile(r"[-_](safe|multi)$|^safe_mysqld$|\.server$|^(mysql|mariadb)$")


@dataclass(frozen=True)
class Installation:
    binary: Path
    basedir: Path
    flavour: Flavour
    # As the binary prints it, such as 10.11.19-MariaDB-debug.
    version: str
    version_info: tuple[int, ...]
    assertions: bool
    # None for a wrapper script, which ends by exec of the real binary.
    bits: int | None
    # The option file groups that it reads.
    groups: tuple[str, ...] = field(repr=False)
    # Every option that it lists, and whether that needs a value.
    known: dict[str, bool] = field(repr=False, compare=False)
    defaults: dict[str, str] = field(repr=False, compare=False)

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.flavour, self.version_info)

    def shared(self, pattern: str) -> Path | None:
        """One of its data files: messages, character sets or SQL scripts."""
        patterns = [f"{folder}/{pattern}" for folder in dialect.SHARE_FOLDERS]
        found, cache = _first(self.basedir, patterns), self.basedir / "CMakeCache.txt"
        if found is None and cache.is_file():
            # A build folder that was never installed leaves some of them in its source tree.
            source = re.search(rb"^CMAKE_HOME_DIRECTORY:\w+=(.+)", cache.read_bytes(), re.M)
            if source:
                return _first(Path(os.fsdecode(source[1])), patterns)
        return found

    @property
    def client(self) -> str | None:
        """Its own command-line client, or else the machine's."""
        own = (self.basedir / "bin" / name for name in self.dialect.clients)
        found = [*map(str, filter(Path.exists, own)), *filter(packages.which, self.dialect.clients)]
        return next(iter(found), None)

    def locations(self) -> list[str]:
        """Options that let the binary, or a copy of it elsewhere, find its files."""
        messages = self.shared(_MESSAGES)
        charsets = self.shared("charsets/Index.xml")
        found = {
            "basedir": self.basedir,
            "lc-messages-dir": messages and messages.parents[1],
            "language": messages.parent if messages and self.dialect.takes_language else None,
            "character-sets-dir": charsets and charsets.parent,
            "plugin-dir": _first(self.basedir, dialect.PLUGIN_FOLDERS),
        }
        return [f"--{name}={path}" for name, path in found.items() if path and name in self.known]

    @property
    def no_other_listeners(self) -> list[str]:
        """A build without the X plugin refuses its option, unless that is marked as loose."""
        return [
            option if option[2:].partition("=")[0] in self.known else f"--loose-{option[2:]}"
            for option in self.dialect.no_other_listeners
        ]

    @functools.cached_property
    def libraries(self) -> list[str]:
        """The library folders that the binary finds from its own place, which a copy loses."""
        from elftools.elf.dynamic import DynamicSegment
        from elftools.elf.elffile import ELFFile

        with self.binary.open("rb") as file:
            folders = [
                folder
                for segment in ELFFile(file).iter_segments("PT_DYNAMIC")
                if isinstance(segment, DynamicSegment)
                for tag in segment.iter_tags()
                for folder in (getattr(tag, "rpath", "") or getattr(tag, "runpath", "")).split(":")
            ]
        origin = re.compile(r"\$ORIGIN|\$\{ORIGIN\}")
        here = str(self.binary.parent)
        return [origin.sub(lambda _: here, folder) for folder in folders if origin.search(folder)]


def find_installation(path: Path) -> Installation:
    """From a server binary or an install prefix."""
    binary = _binary_at(path)
    if _LAUNCHERS.search(binary.name):
        raise InputError(f"{path} starts a server, but is not one.", _REMEDY)
    try:
        with binary.open("rb") as file:
            header = file.read(5)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", _REMEDY) from error
    if not header.startswith((b"\x7fELF", b"#!")):
        raise InputError(f"{path} is not a Linux executable.", _REMEDY)
    bits = {b"\x7fELF\x01": 32, b"\x7fELF\x02": 64}.get(header)
    # A wrapper script may lead to another server each time.
    describe = _described if bits else _described.__wrapped__
    found = describe(path, binary, bits, files.stamp(binary))
    if not found.shared(_MESSAGES) and "basedir" in found.defaults:
        # A wrapper, or a binary that was copied away from its files, knows where they are.
        return replace(found, basedir=Path(found.defaults["basedir"]))
    return found


@functools.cache
def _described(path: Path, binary: Path, bits: int | None, _stamp: object) -> Installation:
    """A run asks this for each variant, and the answer takes two starts of the binary."""
    banner = _ask(binary, "--version")
    version = re.search(r"\bVer ((\d+)\.(\d+)\.(\d+)\S*) for ", banner)
    if not version:
        raise InputError(f"{path} is not a MariaDB or MySQL server{_quoted(banner)}", _REMEDY)
    flavour: Flavour = "mariadb" if "mariadb" in version[1].lower() else "mysql"
    numbers = tuple(int(part) for part in version.groups()[1:])
    # An old server gives up, even before its help, if it does not find its error messages.
    patterns = (f"{folder}/{_MESSAGES}" for folder in dialect.SHARE_FOLDERS)
    messages = Dialect(flavour, numbers).takes_language and _first(binary.parent.parent, patterns)
    language = [f"--language={messages.parent}"] if messages else []
    # Even --help opens the datadir, so it must not be left to find the machine's own.
    with scratch("help", short=True) as empty:
        text = _ask(binary, f"--datadir={empty}", *language, "--verbose", "--help")
    known = {
        name.lower().replace("_", "-"): bool(equals)
        for name, equals in re.findall(r"^  (?:-., )?--([\w-]+)(=)?", text, re.M)
    }
    groups = re.search(r"^The following groups are read: (.*)", text, re.M)
    if "datadir" not in known or not groups:
        raise InputError(f"{path} is not a MariaDB or MySQL server{_quoted(text)}", _REMEDY)
    table = text.rpartition("\n-----")[2]
    return Installation(
        binary=binary,
        basedir=binary.parent.parent,
        flavour=flavour,
        version=version[1],
        version_info=numbers,
        assertions="-debug" in version[1],
        bits=bits,
        groups=tuple(groups[1].lower().split()),
        known=known,
        defaults=dict(re.findall(r"^([\w-]+) +(\S+)$", table, re.M)),
    )


def packaged() -> Installation:
    """The server that the distribution installed."""
    for name in dialect.BINARY_NAMES:
        if binary := packages.which(name):
            return find_installation(binary)
    raise SqldynoError("No MariaDB or MySQL server is installed.", packages.remedy("mariadbd"))


def _binary_at(path: Path) -> Path:
    path = Path(os.path.realpath(paths.expand(str(path))))
    if os.path.isfile(path):  # noqa: PTH113 - pathlib's raises on a closed folder
        return path
    if not os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"There is no server at {path}.", _REMEDY)
    names = [f"{at}/{name}" for at in dialect.BINARY_FOLDERS for name in dialect.BINARY_NAMES]
    if found := next((path / name for name in names if os.access(path / name, os.X_OK)), None):
        return found.resolve()
    raise InputError(f"{path} holds no bin/mariadbd or bin/mysqld.", _REMEDY)


def _ask(binary: Path, *options: str) -> str:
    try:
        said = process.run([binary, "--no-defaults", *options], check=False, timeout=60)
    except SqldynoError as error:
        raise InputError(error.cause, _REMEDY) from error
    if said.status < 0:
        raise InputError(
            f"{binary} {server_log.describe_exit(said.status)}.",
            "Give a server that runs on this machine.",
        )
    return said.stdout or said.stderr


def _quoted(output: str) -> str:
    first = output.strip().partition("\n")[0][:200]
    return f", or cannot run here. It said: {first}" if first else "."


def _first(root: Path, patterns: Iterable[str]) -> Path | None:
    return next((path for pattern in patterns for path in sorted(root.glob(pattern))), None)
