"""Every file that a template can read, on any server and machine."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.model.errors import InputError
from pipeline.servers import renderer
from pipeline.servers.dialect import SAMPLES
from pipeline.servers.templates import Line, read_template
from pipeline.system import packed
from pipeline.system.files import read_text

# Where an option file's include stands: at a line's start, or behind a Jinja2 tag.
_INCLUDE = re.compile(r"(?:^|%\})[ \t]*![ \t]*include(dir)?[ \t]+(.+?)[ \t]*(?=$|\{%|\{#)", re.M)


def files_of(template: Path) -> list[Path]:
    """The template comes first. Reading finds all branches; rendering finds computed names."""
    found: dict[str, Path] = {}
    waiting = [template]
    while waiting:
        file = waiting.pop()
        if (key := os.path.normpath(file)) not in found and os.access(file, os.R_OK):
            found[key] = file
            waiting += [*renderer.referenced(file), *_included(file, template)]
    return list(found.values())


def _rendered(template: Path) -> set[Path]:
    origins = set()
    for dialect in SAMPLES:
        with contextlib.suppress(InputError):  # not meant for that server
            origins |= {x.origin for x in read_template(template, dialect) if isinstance(x, Line)}
    return {Path(re.sub(r":\d+$", "", origin)) for origin in origins}


def _included(file: Path, template: Path) -> Iterator[Path]:
    with contextlib.suppress(InputError, OSError):  # an error only where that branch is taken
        for is_folder, name in _INCLUDE.findall(read_text(file)):
            if "{{" in name:
                yield from _rendered(template)
            target = packed.named_in(file, name)
            yield from filter(os.path.isfile, target.glob("*.cnf") if is_folder else [target])
