"""The tables of sql-bench's compare-results, in seconds or relative.

A table is read by its bars and not by its lines, which mail and web pages often lose.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from pipeline.formats.readings import (
    CUT_OFF,
    NUMBER,
    FormatError,
    Lines,
    Reading,
    ServerInfo,
    unreadable,
)
from pipeline.formats.sql_bench_results import (
    MARKS,
    TOTALS,
    arguments_of,
    incomplete,
    operation,
    sized,
)

_HEAD = re.compile(r"Operation\s+\|(\s*1\|(?:\s*\d{1,2}\|){0,98})")
_LEGEND = "The result logs which where found and the options:"
_ENTRY = re.compile(r"(?<!\S)(\d{1,2}) (\S{1,40}) *: ")
_TITLE = re.compile(r"(Relative results|Results) per test|The results per operation")
_NAME = re.compile(r"([^\s(]{1,100})(?: (?:\((\d{0,18})(\))?)?)?")
_VALUE = re.compile(rf"([+?*]{{0,3}})({NUMBER})(?::\s*(\d{{1,18}}))?")


def parse(text: str) -> list[Reading]:
    heads = list(_HEAD.finditer(text))
    if not heads:
        return []
    lines, readings = Lines(text), list[Reading]()
    starts = [0, *(head.start() for head in heads), len(text)]
    for head, before, end in zip(heads, starts, starts[2:], strict=False):
        line = lines.at(head.start())
        base = Reading(line=line, suite="sql-bench", threads=1, table=len(readings) + 1)
        columns = _columns(base, text[before : head.start()], head[1].count("|"))
        readings += _table(columns, _cells(text, head.end(), end, lines))
    return readings


def _columns(base: Reading, preface: str, count: int) -> list[Reading]:
    before, found, legend = preface.rpartition(_LEGEND)
    entries = list(_ENTRY.finditer(legend)) if found else []
    if [int(entry[1]) for entry in entries] != list(range(1, count + 1)):
        return [replace(base, variant=f"column {number}") for number in range(1, count + 1)]
    names = [entry[2] for entry in entries]
    if len(set(names)) < count:
        names = _by_folder(before, count) or [f"{n} #{i}" for i, n in enumerate(names, 1)]
    columns = []
    spans = pairwise([*(entry.start() for entry in entries), len(legend)])
    for name, (start, end) in zip(names, spans, strict=True):
        said = legend[start:end].partition(": ")[2]
        version = re.split(r" --|\n|===", said, maxsplit=1)[0].strip()
        server = ServerInfo(version, arguments_of(said))
        columns.append(sized(replace(base, variant=name, server=server)))
    return columns


def _by_folder(text: str, count: int) -> list[str]:
    """If the command is shown: the parts of its RUN files' paths that tell them apart."""
    _, found, command = text.rpartition("compare-results ")
    paths = [word.split("/") for word in command.split() if "RUN-" in word]
    if not found or len(paths) != count:
        return []
    shared = set.intersection(*map(set, paths))
    names = ["/".join(part for part in path if part not in shared) for path in paths]
    return names if len(set(names) - {""}) == count else []


def _cells(text: str, start: int, end: int, lines: Lines) -> Iterator[tuple[int, str]]:
    while (bar := text.find("|", start, end)) >= 0:
        yield lines.at(bar), " ".join(re.sub(r"-{5,}", " ", text[start:bar]).split())
        start = bar + 1


def _table(columns: list[Reading], cells: Iterator[tuple[int, str]]) -> list[Reading]:
    readings: list[Reading] = []
    relative, section, seen = False, "", Counter[str]()
    for line, text in cells:
        if title := _TITLE.match(text):
            relative |= title[1] == "Relative results"
            section = "tests" if title[1] else "operations"
            continue
        if not section:
            continue  # the columns' names, cut to a few letters
        row = [cell for _, cell in zip(columns, cells, strict=False)]
        if len(row) < len(columns):
            break
        if not (name := _NAME.fullmatch(text)) or _VALUE.fullmatch(text):
            raise FormatError(
                line, f"{text[:60]!r} is not a row's name", f"Give each row {len(columns)} figures."
            )
        own = [replace(column, line=line, case=name[1]) for column in columns]
        if section == "operations":
            # Long names are cut to the column's width, which can make two alike.
            seen[name[1]] += 1
            unique = name[1] if seen[name[1]] == 1 else f"{name[1]} #{seen[name[1]]}"
            own = [operation(column, unique) for column in own]
        found = list(_row(own, row, name[2] if name[3] else None, relative))
        if own[0].case == TOTALS:
            return readings + [_totals(reading, readings) for reading in found]
        readings += found
    return [reading.failed(CUT_OFF) for reading in readings or columns]


def _row(
    columns: list[Reading], row: list[tuple[int, str]], count: str | None, relative: bool
) -> Iterator[Reading]:
    unit = None
    for column, (line, text) in zip(columns, row, strict=True):
        # sqldyno's own table has these words, and - for a time of 0 s.
        if text.lstrip("+?*") == "failed":
            yield column.failed("the table says that it failed")
            continue
        if text.lstrip("+?*") in ("", "-", "skipped"):
            yield replace(column, status="skipped", reason="the table has no time for it")
            continue
        if not (value := _VALUE.fullmatch(text)):
            raise unreadable(line, text, f"a figure, and each row needs {len(columns)}")
        metrics = {"seconds": round(float(value[2]) * (unit or 1), 6)}
        if relative and unit is None:
            # compare-results divides by 1 where the first figure is 0.
            unit = metrics["seconds"] or 1
        if queries := value[3] or ("*" not in value[1] and count):
            metrics["queries"] = int(queries)
        marks = tuple(mark for sign, mark in MARKS.items() if sign in value[1])
        yield replace(column, metrics=metrics, marks=marks)


def _totals(totals: Reading, readings: list[Reading]) -> Reading:
    own = (r for r in readings if r.variant == totals.variant and not r.within)
    missing = [test.case for test in own if test.status != "ok"]
    return incomplete(totals, missing) if missing and totals.metrics else totals
