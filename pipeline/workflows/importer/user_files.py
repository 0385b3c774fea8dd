"""The users' files that a --path names, and what a parser finds in them."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pipeline.formats.readings import FormatError, composed
from pipeline.model.errors import InputError
from pipeline.model.units import counted
from pipeline.system import compressed, paths
from pipeline.system.files import decode, unreadable

MAX_FILES = 100_000

Found = TypeVar("Found")


def labels(patterns: Sequence[str], given: Sequence[str]) -> list[str | None]:
    """The label of each path."""
    if not patterns:
        raise InputError("No file was named.", "Give --path FILE_FOLDER_OR_PATTERN.")
    if not all(label.strip() for label in given):
        raise InputError("--label is empty.", "Give a name, or leave the flag out.")
    if len(given) not in (0, 1, len(patterns)):
        raise InputError(
            f"There are {len(given)} labels for {counted(len(patterns), 'path')}.",
            "Give one --label for each --path, or one for all.",
        )
    return [
        composed(given[index % len(given)]) if given else None for index in range(len(patterns))
    ]


def files(pattern: str) -> list[Path]:
    """A file, all below a folder, or all that a pattern matches. run2 comes before run10."""
    path = str(paths.expand(pattern))
    # A name from macOS spells its accents in another way than a keyboard does.
    forms = dict.fromkeys([path, composed(path), unicodedata.normalize("NFD", path)])
    literal = [form for form in forms if os.path.exists(form)]  # noqa: PTH110 - never raises
    matches = literal[:1] or (
        match
        for form in forms
        for match in glob.iglob(form, recursive=True)  # noqa: PTH207
    )
    found: dict[str, Path] = {}
    for file in (file for match in matches if pattern for file in _below(Path(match))):
        # A link such as latest.log is no further round.
        found.setdefault(os.path.realpath(file), file)
        if len(found) > MAX_FILES:
            raise InputError(f"{pattern} has over {MAX_FILES:,} files.", "Name fewer of them.")
    if not found:
        raise InputError(f"--path: there is no file at '{pattern}'.", "Check the path.")
    return sorted(found.values(), key=_natural)


def _below(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path, onerror=_refuse) if path.is_dir() else ():
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, shown)


def _refuse(error: OSError) -> None:
    raise unreadable(error.filename, error)


def _natural(path: Path) -> list[str]:
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def parsed(path: Path, parse: Callable[[str], Found], most_bytes: int) -> Found:
    try:
        return parse(decode(compressed.content(path, most_bytes)))
    except OSError as error:
        raise unreadable(path, error) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is damaged UTF-16 text.", "Save it as UTF-8.") from error
    except FormatError as error:
        raise error.within(path) from None
