"""Which server a tree holds, and what flavours.toml says of such a tree."""

import functools
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pipeline import sources
from pipeline.system import files

Version = tuple[int, ...]

_NAMES = {"mariadb": "MariaDB", "mysql": "MySQL"}
_VERSIONS = re.compile(
    r"VERSION_MAJOR=(\d+)\s+\w+_MINOR=(\d+)\s+\w+_PATCH=(\d+)"
    r"|^(?:AC_INIT|AM_INIT_AUTOMAKE)\([^,)]*,[\s\[]*(\d+)\.(\d+)\.(\d+)",
    re.M,
)
# A rule applies to the trees of these flavours, versions and build system that have all of some
# paths and lack all of others. A tree whose version is unknown is in no range of versions.
_CONDITIONS = ("flavour", "since", "before", "build_system", "has", "lacks")


@dataclass(frozen=True)
class Library:
    header: str
    package: str
    feature: str = ""
    header_only: bool = False


@dataclass(frozen=True)
class Traits:
    """What a tree is, and then the keys that a rule can set."""

    # Each is empty for a project that is no server's tree.
    flavour: str
    version: Version
    build_system: str

    # What the build cannot do without. Each library has the CMake variable that can replace it.
    programs: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)
    # The optional libraries that a release of this server is built with.
    features: list[str] = field(default_factory=list)
    # The CMake script that would download Boost, and the file that it asks for.
    boost_script: str = ""
    boost_file: str = ""

    # The tree's own checks in the file `compiler_checks` are added to these.
    oldest_compilers: dict[str, str] = field(default_factory=dict)
    compiler_checks: str = ""
    # The newest GCC at the last release of such a tree. The table gives it for those before each
    # version, and its first entry that fits counts.
    newest_gcc: int = 0
    newest_gcc_before: dict[str, int] = field(default_factory=dict)
    old_dialect: bool = False

    # CMake's variables, and those that are added if the profile has no dynamic plugin.
    cmake: dict[str, str] = field(default_factory=dict)
    without_modules: dict[str, str] = field(default_factory=dict)
    # Left out unless the profile names them. --with-plugins=max brings the spare ones.
    large_plugins: list[str] = field(default_factory=list)
    spare_plugins: list[str] = field(default_factory=list)
    # The shipped profiles name them, and no such tree has them.
    absent_plugins: list[str] = field(default_factory=list)
    # What the server needs in its installation: modules, and folders of the tree with their places.
    modules: list[str] = field(default_factory=list)
    folders: dict[str, str] = field(default_factory=dict)

    # The cost of a cold build, and the memory that its largest files take to compile.
    cpu_seconds: int = 0
    bytes_per_job: int = 0

    def __str__(self) -> str:
        return f"{_NAMES.get(self.flavour, '')} {dotted(self.version)}".strip() or "This tree"

    @property
    def recipe(self) -> list[object]:
        """What shapes the installation, and so belongs in its cache key."""
        plugins = [self.large_plugins, self.spare_plugins, self.without_modules]
        return [self.cmake, plugins, self.old_dialect, self.modules, self.folders]


def version_of(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def libraries() -> dict[str, Library]:
    return {name: Library(**keys) for name, keys in _data()["libraries"].items()}


def of_folder(top: Path) -> Traits:
    return _traits(
        lambda path: (top / path).exists(),
        lambda path: files.read_log(top / path) if (top / path).is_file() else "",
    )


@functools.lru_cache(8)
def of_tree(tree_id: str) -> Traits:
    names = set(sources.paths_in(tree_id))
    listing = "".join(f"\0{name}/" for name in names)
    return _traits(
        lambda path: f"\0{path}/" in listing,
        lambda path: sources.text_of(tree_id, path) if path in names else "",
    )


def usual(flavour: str) -> Traits:
    """Of a current tree, for an estimate before anything is fetched."""
    return _applied(Traits(flavour, (99,), "cmake"), lambda _: False)


@functools.cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def _traits(has: Callable[[str], bool], read: Callable[[str], str]) -> Traits:
    flavour = "mariadb" if has("storage/maria") else "mysql" if has("sql/mysqld.cc") else ""
    texts = map(read, ("MYSQL_VERSION", "VERSION", "configure.in", "configure.ac"))
    stated = next(filter(None, map(_VERSIONS.search, texts)), None) if flavour else None
    version = tuple(int(part) for part in stated.groups() if part) if stated else ()
    found = _applied(Traits(flavour, version, _build_system(has)), has)

    checks = re.findall(r"\b(GCC|Clang) (\d+(?:\.\d+)*) or newer", read(found.compiler_checks))
    limits = (n for v, n in found.newest_gcc_before.items() if () < version < version_of(v))
    boost = read(found.boost_script)
    name = re.search(r'SET\(BOOST_PACKAGE_NAME\s+"(boost[\d_]+)"', boost, re.I)
    suffix = re.search(r'SET\(BOOST_TARBALL\s+"\$\{BOOST_PACKAGE_NAME\}([.\w]+)"', boost, re.I)
    downloads = "DOWNLOAD_BOOST" in boost
    return replace(
        found,
        oldest_compilers=found.oldest_compilers | dict(checks),
        newest_gcc=next(limits, found.newest_gcc),
        boost_script=found.boost_script if downloads else "",
        boost_file=name[1] + (suffix[1] if suffix else ".tar.gz") if name and downloads else "",
    )


def _build_system(has: Callable[[str], bool]) -> str:
    # In 5.1, CMakeLists.txt is for Windows only; configure.cmake came with CMake for Unix.
    autoconf = (has("configure.ac") or has("configure.in")) and not has("configure.cmake")
    if has("CMakeLists.txt") and not autoconf:
        return "cmake"
    return "autotools" if autoconf or has("configure") else ""


def _applied(tree: Traits, has: Callable[[str], bool]) -> Traits:
    for rule in _data()["rule"]:
        if (
            tree.flavour in rule.get("flavour", [tree.flavour])
            and tree.build_system == rule.get("build_system", tree.build_system)
            and ("since" not in rule or tree.version >= version_of(rule["since"]))
            and ("before" not in rule or () < tree.version < version_of(rule["before"]))
            and all(map(has, rule.get("has", ())))
            and not any(map(has, rule.get("lacks", ())))
        ):
            keys = rule.keys() - _CONDITIONS
            tree = replace(tree, **{key: _added(getattr(tree, key), rule[key]) for key in keys})
    return tree


def _added(earlier: Any, value: Any) -> Any:
    if isinstance(earlier, dict):
        return earlier | value
    return earlier + value if isinstance(earlier, list) else value
