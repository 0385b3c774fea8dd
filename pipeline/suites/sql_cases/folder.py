"""Reads a suite's SQL files. shapes/README.md describes their form."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pipeline.suites.block import Block

_BLOCK = re.compile(r"^-- (?:data|case ([\w-]+): (.*))$", re.M)
_KEY = re.compile(r"^-- ([a-z]+):(.*)$", re.M)
_KEYS = {"needs", "session", "other", "before", "check", "after"}
_KEYS |= {"protocol", "values", "waits", "compare", "parallel"}
# The further lines of a statement are indented, so a routine's body can hold semicolons.
_END = re.compile(r";\s*\n(?=\S)|;\s*$")
# InnoDB otherwise reads a random sample of pages, and equal servers could choose different plans.
_EXACT_STATISTICS = "STATS_SAMPLE_PAGES = 20000"


@dataclass(frozen=True)
class File:
    """Its name, without the number that gives its place, is that of its group of cases."""

    name: str
    about: str
    blocks: tuple[Block, ...]

    @property
    def cases(self) -> list[Block]:
        return [block for block in self.blocks if block.name]


@functools.cache
def read(folder: Path, scale: float) -> tuple[File, ...]:
    known = {"repeat": _repeat, "numbers": _numbers, "random": _random, "text": _text}
    values = {**known, "scale": scale, "exact_statistics": _EXACT_STATISTICS}
    loader = jinja2.FileSystemLoader(folder)
    templates = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)
    templates.globals |= values
    found = []
    for path in sorted(folder.glob("[0-9]*.sql")):
        head, *rest = _BLOCK.split(templates.get_template(path.name).render())
        about = head.partition("\n")[0].removeprefix("-- ")
        blocks = tuple(map(_block, rest[::3], rest[1::3], rest[2::3]))
        found.append(File(path.stem.partition("-")[2], about, blocks))
    return tuple(found)


def data(files: Sequence[File]) -> Iterator[Block]:
    return (block for file in files for block in file.blocks if not block.name)


def _block(name: str | None, about: str | None, text: str) -> Block:
    keys = defaultdict[str, tuple[str, ...]](tuple)
    for key, value in _KEY.findall(text):
        assert key in _KEYS, f"{name} has the unknown key {key}"
        keys[key] += (value.strip(),)
    sql = re.sub(r"^--.*\n?", "", text, flags=re.M).strip()
    return Block(
        name or "",
        about or "",
        tuple(filter(None, _END.split(sql))),
        tuple(" ".join(keys["needs"]).split()),
        session=keys["session"],
        other=keys["other"],
        before=keys["before"],
        check=keys["check"],
        after=keys["after"],
        protocol="".join(keys["protocol"]) or "text",
        values=tuple(json.loads(f"[{','.join(keys['values'])}]")),
        waits=bool(keys["waits"]),
        parallel=bool(keys["parallel"]),
        counts_only=keys["compare"] == ("count",),
    )


def _repeat(text: str, count: int, between: str = ", ") -> str:
    """In each copy, `#` stands for its number."""
    return between.join(text.replace("#", str(number)) for number in range(1, count + 1))


def _numbers(count: int) -> str:
    """Makes the table `numbers`, whose column `n` runs from 1 to `count`."""
    digit = " UNION ALL ".join(f"SELECT {each} AS d" for each in range(10))
    places = range(len(str(count - 1)))
    number = " + ".join(["1", *(f"{10**place} * t{place}.d" for place in places)])
    tables = ", ".join(f"({digit}) t{place}" for place in places)
    return (
        "CREATE TABLE numbers (n INT PRIMARY KEY);\n"
        f"INSERT INTO numbers SELECT {number} AS n FROM {tables} WHERE {number} <= {count} "
        "ORDER BY n"
    )


def _random(seed: str, count: int, of: str = "n") -> str:
    """SQL for a number from 0 to `count` - 1 that depends on `seed` and on the columns `of`.

    Unlike RAND(), it is the same in every release and in whatever order the rows are read."""
    return f"CAST(CRC32(SHA2(CONCAT_WS(' ', '{seed}', {of}), 224)) % {count} AS SIGNED)"


def _text(seed: str, length: int | str, of: str = "n") -> str:
    """The same for up to 512 hexadecimal digits."""
    return f"LEFT(REPEAT(SHA2(CONCAT_WS(' ', '{seed}', {of}), 256), 8), {length})"
