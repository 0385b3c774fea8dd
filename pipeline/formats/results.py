"""Every result in a text, whichever tool printed it."""

import re
from bisect import bisect_right
from dataclasses import replace

from pipeline.formats import (
    barrel_report,
    compare_results,
    sql_bench_results,
    sysbench_log,
    timings,
)
from pipeline.formats.readings import Reading, ServerInfo, tidied

KINDS = (
    "sysbench logs of database tests, sql-bench RUN files, compare-results tables, super-smack "
    f"reports, and CSV files with the columns {timings.COLUMNS}"
)

# A server, its version and at most a few words, on a line of their own.
_HEADING = re.compile(
    r"^[#=*>\- \t]{0,80}(((?:MySQL|MariaDB|Percona(?: Server)?)[ -]v?\d+\.\d[\w.-]{0,40})"
    r"(?: [^\s.:=#*-][^\s:]{0,40}){0,4})(?<!\.)[#=*:\- \t]{0,80}$",
    re.M | re.I,
)
_NAMED = re.compile(r"Variant: ((\S.*))")


def parse(text: str, file_name: str = "") -> list[Reading]:
    """Empty if it holds none. Raises FormatError for a result with a mistake in it."""
    text = tidied(text)
    unnamed = sysbench_log.parse(text, file_name) + barrel_report.parse(text)
    found = [
        *_under_headings(text, unnamed),
        *sql_bench_results.parse(text),
        *compare_results.parse(text),
        *timings.parse_lines(text),
    ]
    return found or timings.parse_csv(text)


def _under_headings(text: str, readings: list[Reading]) -> list[Reading]:
    """Headings that name servers are variants, if every result is under one."""
    # Looking first is much quicker than matching each line of a long log.
    named = readings and any(
        word in text.lower() for word in ("mysql", "maria", "percona", "variant")
    )
    lines = enumerate(text.split("\n") if named else (), 1)
    headings = [
        (number, found)
        for number, line in lines
        if (found := _HEADING.match(line) or _NAMED.fullmatch(line))
    ]
    if not headings or headings[0][0] > min(reading.line for reading in readings):
        return readings
    # The version alone is name enough, unless two headings differ only after it.
    versions = {found[2] for _, found in headings}
    part = 2 if len(versions) == len({found[1] for _, found in headings}) else 1
    numbers = [number for number, _ in headings]
    own = (headings[bisect_right(numbers, reading.line) - 1][1] for reading in readings)
    return [
        replace(
            reading, variant=found[part], server=ServerInfo("" if found.re is _NAMED else found[1])
        )
        for reading, found in zip(readings, own, strict=True)
    ]
