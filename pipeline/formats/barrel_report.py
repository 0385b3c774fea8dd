"""The "Query Barrel Report" that super-smack prints."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from pipeline.formats.readings import CUT_OFF, NUMBER, Reading, figure, unreadable

TITLE = "Query Barrel Report for client"
COLUMNS = ("Query_type", "num_queries", "max_time", "min_time", "q_per_s")

_COMMAND = re.compile(
    r"super-smack(?:\s\S{1,300}){0,20}?\s(\S{1,300})\.smack\b"
    r"(?:\s+(\d{1,6})\b(?:\s+(\d{1,12})\b)?)?"
)
_ERROR = re.compile(r"super-smack: .*|Error running query.*|Could not connect.*")
_CONNECT = re.compile(
    rf"connect:\s+max=\s*({NUMBER})ms\s+min=\s*({NUMBER})ms\s+avg=\s*({NUMBER})ms"
    r"\s+from\s+(\d{1,6})\s+clients?"
)
_ROW = re.compile(rf"(\S.{{0,99}}?)\s+(\d{{1,18}})\s+({NUMBER})\s+({NUMBER})\s+({NUMBER}|n/a)")
# A row that is damaged or cut short, as against the text after the report.
_LIKE_A_ROW = re.compile(r"\S+(\s+-?\d\S*){2}.*|\S+\s+\S+(\s+-?\d\S*){3}")


def parse(text: str) -> list[Reading]:
    if TITLE not in text and "super-smack" not in text:
        return []
    # Mail quotes lines, and web pages set them in bold.
    lines = [
        (n, " ".join(line.strip(">* \t").split())) for n, line in enumerate(text.split("\n"), 1)
    ]
    starts = [i for i, (_, line) in enumerate(lines) if TITLE in line or _command(line)]
    readings: list[Reading] = []
    base, error, rounds = Reading(line=0, suite="smack"), None, 0
    for start, end in pairwise([*starts, len(lines)]):
        number, first = lines[start]
        body = [pair for pair in lines[start + 1 : end] if pair[1]]
        if command := _command(first):
            name = PurePosixPath(command[1]).name
            base = Reading(line=number, suite="smack", family=name, threads=int(command[2] or 0))
            rounds = base.threads * int(command[3] or 0)
            error = next((found[0] for _, line in body if (found := _ERROR.match(line))), None)
            reported = end < len(lines) and TITLE in lines[end][1]
            if not reported and (error or (end == len(lines) and len(body) < 2)):
                readings.append(base.failed(error or CUT_OFF))
            continue
        client = first.partition(TITLE)[2].strip()
        own = replace(base, line=number, family=base.family or client, workload={"client": client})
        rows = [_per_round(row, rounds) for row in _report(own, body, last=len(lines))]
        readings += [row.failed(error) for row in rows] if error else rows
        base, error, rounds = Reading(line=0, suite="smack"), None, 0
    return readings


def _per_round(row: Reading, rounds: int) -> Reading:
    """`rounds` are those of all clients together, or 0 if no command shows them."""
    queries = row.metrics.get("queries")
    if not (queries and rounds) or queries % rounds:
        return row
    return replace(row, options={"queries_per_round": str(queries // rounds)})


def _command(line: str) -> re.Match[str] | None:
    return _COMMAND.search(line, 0, 2000) if ".smack" in line else None


def _report(base: Reading, body: list[tuple[int, str]], last: int) -> Iterator[Reading]:
    """`last` is the number of the line that has no newline, and so may be cut."""
    head = next((i for i, (_, line) in enumerate(body[:3]) if line.startswith(COLUMNS[0])), None)
    if head is None:
        yield base.failed(CUT_OFF)
        return
    connect, problem = {}, None
    for number, line in body[:head]:
        if not (times := _CONNECT.fullmatch(line)):
            raise unreadable(number, line, "super-smack's line of connect times")
        kinds = (f"connect_{name}_ms" for name in ("max", "min", "avg"))
        connect = dict(zip(kinds, map(figure, times.groups()), strict=False))
        if int(times[4]) < max(base.threads, 1):
            problem = f"only {times[4]} clients reported"
        else:
            base = replace(base, threads=int(times[4]))
    rows: list[Reading] = []
    for number, line in body[head + 1 :]:
        row = _ROW.fullmatch(line)
        whole = row and re.search(r"\.\d\d$|n/a", line)
        # Only a line that follows the report directly can be a part of it.
        follows = number == (rows[-1].line if rows else body[head][0]) + 1
        if number == last and not whole and follows and re.fullmatch(r"\w+[\d\s.]*", line):
            problem = CUT_OFF
        if not row:
            if not problem and _LIKE_A_ROW.fullmatch(line) and (follows or not rows):
                raise unreadable(number, line, "a query type with its four figures")
            break
        reading = replace(base, line=number, case=row[1])
        if row[5] == "n/a":
            rows.append(reading.failed("the run was too short for super-smack to give a rate"))
            continue
        names = ("queries", "latency_max_ms", "latency_min_ms", "qps")
        metrics = dict(zip(names, map(figure, row.groups()[1:]), strict=True))
        rows.append(replace(reading, metrics=metrics | connect))
    if problem or not rows:
        rows = [row.failed(problem or CUT_OFF) for row in rows or [base]]
    yield from rows
