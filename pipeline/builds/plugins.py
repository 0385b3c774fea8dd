"""Plugins have one name for users, another in CMake and a third as a folder."""

from pathlib import Path

_CANONICAL = {"innobase": "innodb", "heap": "memory", "maria": "aria"}
_IN_BUILD_FILES = {"innodb": "innobase", "memory": "heap"}


def canonical(name: str) -> str:
    name = name.lower().replace("-", "_")
    return _CANONICAL.get(name, name)


def internal(name: str) -> str:
    return _IN_BUILD_FILES.get(name, name)


def in_configure(name: str, words: set[str]) -> str:
    """As a configure script with these words knows it: Aria, for one, was Maria until 5.2."""
    spellings = (each for each in (name, *_CANONICAL) if canonical(each) == name)
    return next((each for each in spellings if f"with_plugin_{each}" in words), internal(name))


def in_tree(source: Path) -> set[str]:
    folders = (*source.glob("storage/*/"), *source.glob("plugin/*/"))
    found = {canonical(folder.name) for folder in folders}
    if (source / "sql/ha_partition.cc").exists():
        found.add("partition")
    return found


def cmake_options(name: str, how: str) -> dict[str, str]:
    """MariaDB reads PLUGIN_X since 10.1; MySQL and older MariaDB read WITH_X_STORAGE_ENGINE."""
    upper = internal(name).upper()
    options = {f"PLUGIN_{upper}": how.upper()}
    if how != "dynamic":
        options[f"{'WITH' if how == 'static' else 'WITHOUT'}_{upper}_STORAGE_ENGINE"] = "1"
    return options
