"""Every file that a template can read, on any server and machine."""

import contextlib
import filecmp
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline.model.errors import InputError
from pipeline.servers import renderer
from pipeline.servers.dialect import SAMPLES
from pipeline.servers.templates import Line, read_template
from pipeline.system import packed, paths
from pipeline.system.files import read_text

# In all branches together. Links to folders can give one file any number of names.
MAX_FILES = 1000
# Where an option file's include stands: at a line's start, or behind a Jinja2 tag.
_INCLUDE = re.compile(r"(?:^|%\})[ \t]*![ \t]*include(dir)?[ \t]+(.+?)[ \t]*(?=$|\{%|\{#)", re.M)


def files_of(template: Path) -> list[Path]:
    """The template comes first. Reading finds all branches; rendering finds computed names."""
    found: dict[str, Path] = {}
    waiting, rendered = [template], functools.cache(lambda: _rendered(template))
    while waiting:
        file = waiting.pop()
        if (key := os.path.normpath(file)) not in found and os.access(file, os.R_OK):
            found[key] = file
            if len(found) > MAX_FILES:
                raise InputError(
                    f"{template} can reach over {MAX_FILES:,} files through its includes.",
                    "Include each file once, and by one name.",
                )
            waiting += [*renderer.referenced(file), *_included(file, rendered)]
    return list(found.values())


def jinja_files(template: Path) -> set[str]:
    """Those of its files that Jinja2 renders. One that !include reads is taken as it is."""
    found: set[str] = set()
    waiting = [template]
    while waiting and len(found) <= MAX_FILES:
        if (key := os.path.normpath(file := waiting.pop())) not in found:
            found.add(key)
            waiting += renderer.referenced(file)
    return found


def is_shipped(file: Path) -> bool:
    """By its content, so that a copy is one too."""
    shipped = paths.shipped(renderer.KIND) / file.name
    return shipped.is_file() and filecmp.cmp(shipped, file, shallow=False)


def _rendered(template: Path) -> set[Path]:
    origins = set()
    for dialect in SAMPLES:
        with contextlib.suppress(InputError):  # not meant for that server
            origins |= {x.origin for x in read_template(template, dialect) if isinstance(x, Line)}
    return {Path(re.sub(r":\d+$", "", origin)) for origin in origins}


def _included(file: Path, rendered: Callable[[], set[Path]]) -> Iterator[Path]:
    with contextlib.suppress(InputError, OSError):  # an error only where that branch is taken
        for is_folder, name in _INCLUDE.findall(read_text(file)):
            if "{{" in name:
                yield from rendered()
            target = packed.named_in(file, name)
            yield from filter(os.path.isfile, target.glob("*.cnf") if is_folder else [target])
