"""Finds a template, and reads the options in it and in the files that it includes."""

import contextlib
import itertools
import operator
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.formats import option_file
from pipeline.formats.readings import FormatError
from pipeline.model.errors import InputError, suggest
from pipeline.model.sample import Caveat
from pipeline.servers import renderer
from pipeline.servers.dialect import USUAL, Dialect
from pipeline.system import memory, packed, paths
from pipeline.system.files import read_text


@dataclass(frozen=True)
class Line:
    origin: str
    group: str
    name: str
    value: str | None


def _by_number(relation: Callable[[list[int], list[int]], bool]) -> Any:
    def compare(self: str, other: object) -> bool:
        mine, theirs = ([int(n) for n in re.findall(r"\d+", str(side))] for side in (self, other))
        return relation(mine[: len(theirs)], theirs)

    return compare


class Version(str):
    """Prints as 10.11.19 and compares by number, with "8.0" or (8, 0). As text, 10 is below 8."""

    __eq__, __ne__ = _by_number(operator.eq), _by_number(operator.ne)
    __lt__, __le__ = _by_number(operator.lt), _by_number(operator.le)
    __gt__, __ge__ = _by_number(operator.gt), _by_number(operator.ge)
    __hash__ = str.__hash__


def find_template(name_or_path: str | Path) -> Path:
    name = str(name_or_path)
    if "/" not in name:
        for folder in paths.search_path(renderer.KIND):
            for suffix in (*renderer.SUFFIXES, ""):
                if os.path.isfile(path := folder / f"{name}{suffix}"):  # noqa: PTH113 - never raises
                    return path
    if os.path.isfile(file := os.path.expanduser(name)):  # noqa: PTH111, PTH113
        return Path(file).absolute()
    if "/" in name:
        raise InputError(f"There is no template file {name}.", "Check the path.")
    raise InputError(f"There is no template named '{name}'.", suggest(name, renderer.names()))


def check_template(name_or_path: str | Path) -> Path:
    """Check what can be checked without a server: the syntax, as rendered for each flavour."""
    path = find_template(name_or_path)
    for dialect in USUAL:
        with contextlib.suppress(renderer.UnsuitableError):
            list(read_template(path, dialect))
    return path


def read_template(path: Path, dialect: Dialect) -> Iterator[Line | Caveat]:
    """The options of all groups, in order, and a notice for each include that is missing."""
    facts = {
        "flavour": dialect.flavour,
        "version": Version(".".join(map(str, dialect.version))),
        "memory": memory.limit(),
        "cores": len(os.sched_getaffinity(0)),
    }
    return _read(*renderer.render(path, facts), (path.resolve(),), itertools.count(1))


def _read(
    text: str, origins: Sequence[str], parents: tuple[Path, ...], reads: Iterator[int]
) -> Iterator[Line | Caveat]:
    try:
        items = list(option_file.parse(text))
    except FormatError as error:
        raise InputError(f"{origins[error.line - 1]}: {error.cause}.", error.remedy) from None
    for item in items:
        origin = origins[item.line - 1]
        if isinstance(item, option_file.Entry):
            yield Line(origin, item.group, item.name, item.value)
            continue
        target = packed.named_in(Path(origin.rpartition(":")[0]), item.path)
        try:
            target.stat()
            files = sorted(target.iterdir()) if item.is_folder else [target]
        except FileNotFoundError:
            # Usual in a file that came from another machine.
            yield Caveat("include-missing", f"{origin}: {target} does not exist; it was not read.")
            continue
        except OSError as error:
            raise InputError(
                f"{origin}: cannot read {target}: {error.strerror}.", "Correct or remove that line."
            ) from None
        for file in files:
            if item.is_folder and file.suffix != ".cnf":
                continue
            if next(reads) > renderer.MAX_INCLUDES:
                raise InputError(
                    f"{parents[0]} includes files over {renderer.MAX_INCLUDES} times, counting "
                    "what they include in turn.",
                    "Include each file once.",
                )
            included = read_text(file)
            if file.resolve() in parents:
                raise InputError(f"{origin}: {file} includes itself.", "Break the circle.")
            lines = [f"{file}:{number}" for number in range(1, included.count("\n") + 2)]
            yield from _read(included, lines, (*parents, file.resolve()), reads)
