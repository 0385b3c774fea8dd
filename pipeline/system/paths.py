"""Where state is kept, and where named data files are found."""

import os
import re
from pathlib import Path
from typing import Any

import platformdirs

from pipeline.model.errors import InputError, suggest


def expand(text: str) -> Path:
    """A path as the user wrote it. pathlib's expanduser raises for ~ of an unknown user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return expand(value).absolute() if value else None


def home() -> Path:
    """Holds what cannot be made again: the runs."""
    return _from_environment("SQLDYNO_HOME") or platformdirs.user_data_path("sqldyno")


def cache() -> Path:
    """Holds what can be made again: sources, builds and prepared data.

    It is always a folder of our own name, so `clean` cannot meet a file of the user's in it.
    """
    if moved := _from_environment("SQLDYNO_CACHE"):
        return moved / "sqldyno-cache"
    if _from_environment("SQLDYNO_HOME"):
        return home() / "sqldyno-cache"
    return platformdirs.user_cache_path("sqldyno")


def shipped(kind: str) -> Path:
    """The shipped `build_profiles`, `server_templates`, `experiments` or `scenarios` folder."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "shipped" / kind
    return in_wheel if in_wheel.is_dir() else package.parent / kind


def search_path(kind: str) -> list[Path]:
    """The folders that hold named files of one kind; the working folder's come first."""
    return [Path.cwd() / kind, shipped(kind)]


def named(kind: str, suffix: str) -> dict[str, Path]:
    return {
        file.name.removesuffix(suffix): file
        for folder in reversed(search_path(kind))
        for file in folder.glob(f"*{suffix}")
        if file.is_file()
    }


def find_named(kind: str, name: str, suffix: str, what: str) -> Path:
    """The file that a flag such as --profile means: a name on the search path, or a path."""
    known = named(kind, suffix)
    if name in known:
        return known[name]
    if (path := expand(name)).is_file():
        return path.absolute()
    if "/" in name:
        raise InputError(f"The {what} file {name} does not exist.", "Check the path.")
    raise InputError(f"There is no {what} named '{name}'.", suggest(name, known))


def beside(file: Path, value: Any) -> Any:
    """A relative path in a file counts from that file's folder. A bare word is a name."""
    if isinstance(value, list):
        return [beside(file, item) for item in value]
    text = str(value)
    path = file.parent / text
    return str(path) if re.search(r"[./]", text) and path.exists() else value
