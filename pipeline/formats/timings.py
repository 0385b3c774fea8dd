"""Repeated timings: a CSV file, or a script's lines of `CASE time for port N: SECONDS`."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

from pipeline.formats.readings import CUT_OFF, NUMBER, FormatError, Reading

SUITE = "timings"
COLUMNS = "variant, case, and seconds or qps"

_METRICS = ("seconds", "qps")
_TITLE_LINES = 50
_LINE = re.compile(r"(?<!\S)(\S{1,100}) time for (port \d{1,5})((?:, [^,:\n]{1,50}){0,9}): *(.*)")
_PLAIN = re.compile(rf"\+?({NUMBER}|\.\d{{1,20}})([eE][-+]?\d{{1,2}})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '])\d{3}(\1\d{3})*")


def parse_lines(text: str) -> list[Reading]:
    readings = []
    lines, places = text.split("\n") if re.search(r"time\s+for\s+port\s", text) else [], 0
    for number, line in enumerate(lines, 1):
        if found := _LINE.search(" ".join(line.split())):
            settings = [s for s in found[3].split(", ")[1:] if not s.startswith("cycle ")]
            reading = Reading(
                line=number,
                suite=SUITE,
                case=found[1],
                family=", ".join(settings),
                threads=1,
                variant=found[2],
            )
            figure = found[4].strip()
            # The file may end inside its last figure, which is then shorter than the one before.
            before, places = places, len(figure.partition(".")[2])
            if number == len(lines) and (not figure or places < min(before, 3)):
                readings.append(reading.failed(CUT_OFF))
            else:
                seconds = _number(figure, ".", number)
                readings.append(replace(reading, metrics={"seconds": seconds}))
    return readings


def parse_csv(text: str) -> list[Reading]:
    lines = text.split("\n")
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t|" if "variant" in line.lower() else "":
            header = [name.strip("\"' ").lower() for name in line.split(delimiter)]
            if "variant" in header and len(header) > 1:
                return _readings(list(_rows(lines, index, header, delimiter)))
    return []


def _rows(
    lines: list[str], index: int, header: list[str], delimiter: str
) -> Iterator[tuple[int, dict[str, str]]]:
    if "case" not in header or not set(_METRICS) & set(header):
        raise FormatError(index + 1, "a column is missing", f"Name the columns {COLUMNS}.")
    for name in ("variant", "case", *_METRICS):
        if header.count(name) > 1:
            raise FormatError(index + 1, f"two columns are named {name}", "Keep one.")
    rest = (f"{line}\n" for line in lines[index + 1 :])
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
    timed = False
    try:
        for row in reader:
            number, row = index + 1 + reader.line_num, [" ".join(value.split()) for value in row]
            # The header comes again where files were joined.
            if (
                not any(row)
                or row[0].startswith(("#", "```"))
                or [v.lower() for v in row] == header
            ):
                continue
            # A value under no heading may be the rest of a number with a comma in it.
            named = zip(row, header + [""] * len(row), strict=False)
            if any(value and not name for value, name in list(named)[1:]):
                cause = f"this row has more values than the header has names: {row[:9]}"
                raise FormatError(number, cause, f"Quote a value that holds a '{delimiter}'.")
            timed = True
            yield number, dict(zip(header, row, strict=False))
    except csv.Error as error:
        raise FormatError(index + 1 + reader.line_num, str(error), "Correct that row.") from None
    if not timed:
        raise FormatError(index + 1, "no row follows the header", "Add a row for each timing.")


def _readings(rows: list[tuple[int, dict[str, str]]]) -> list[Reading]:
    values = [(line, row[name]) for line, row in rows for name in _METRICS if row.get(name)]
    decimal, readings = _decimal_mark(values), []
    for line, row in rows:
        metrics = {name: _number(row[name], decimal, line) for name in _METRICS if row.get(name)}
        if not (row.get("variant") and row.get("case") and metrics):
            raise FormatError(line, f"this row lacks one of {COLUMNS}", "Fill it in, or remove it.")
        if not re.fullmatch(r"\d{1,6}([.,]0+)?", threads := row.get("threads") or "1"):
            raise FormatError(line, f"{threads[:60]!r} is no number of threads", "Write it like 8.")
        reading = Reading(
            line=line,
            suite=row.get("suite") or SUITE,
            case=row["case"],
            engine=row.get("engine", "").lower(),
            threads=int(re.split("[.,]", threads)[0]),
            variant=row["variant"],
            metrics=metrics,
        )
        readings.append(reading)
    return readings


def _decimal_mark(values: list[tuple[int, str]]) -> str:
    """One file has one. 1,234 does not show which it is, but 1,23 and 1,234.5 do."""
    for _, value in values:
        if (marks := re.findall("[,.]", value)) and not _GROUPED.fullmatch(value):
            return str(marks[-1])
    for line, value in values:
        if "," in value:
            remedy = "Write numbers with a decimal point and no other marks."
            raise FormatError(line, f"the comma in {value!r} can mean two things", remedy)
    return "."


def _number(text: str, decimal: str, line: int) -> float:
    whole, mark, fraction = text.partition(decimal)
    if _GROUPED.fullmatch(whole):
        whole = re.sub(r"\D", "", whole)
    plain = f"{whole}.{fraction}" if mark else whole
    if not _PLAIN.fullmatch(plain) or "." in whole:
        remedy = f"Write it like 12{decimal}5, with no unit, or remove the row."
        raise FormatError(line, f"{text[:60]!r} is not a time or a rate", remedy)
    return float(plain)
