"""The RUN files that sql-bench's run-all-tests writes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from pipeline.formats.readings import CUT_OFF, NUMBER, FormatError, Reading, ServerInfo, unreadable
from pipeline.model.sample import DIFFERENT_COUNT, ESTIMATED, WRONG

TOTALS = "all/TOTALS"
MARKS = {"+": ESTIMATED, "?": WRONG, "*": DIFFERENT_COUNT}

_FIRST = "Benchmark DBD suite:"
_HEADERS = (
    *("Benchmark DBD suite", "Date of test", "Running tests on", "Arguments", "Comments"),
    *("Limits from", "Server version", "Optimization", "Hardware"),
)
_TIME = re.compile(rf"(estimated )?total time:\s+({NUMBER})\s+(?:wallclock )?secs", re.I)
_OUTCOME = re.compile(r"All (\d{1,9}) tests? executed successfully|Of (\d{1,9}) tests, \d+ tests.*")
_CPU = re.compile(rf"\( *({NUMBER}) usr[ +]+({NUMBER}) sys")
_OPERATION = re.compile(
    rf"(\S+)\s+({NUMBER})\s+(-?{NUMBER})\s+(-?{NUMBER})\s+-?{NUMBER}\s+(\d{{1,18}})\s*([+?]*)"
)
# Arguments that say where and how a run was made, and not what it did.
_INCIDENTAL = re.compile(
    r"--(socket|host|user|pass\w*|dir|log|machine|suffix|comments?|hw|optimization|force|hires"
    r"|server|database|only-missing-tests|use-old-results|old-headers|connect-options)\b"
)
# Arguments that set how much a test does. The others, such as the engine, are there to compare.
_SIZES = re.compile(
    r"--(small-(?:test|tables|key-tables)|(?:loop|row|field)-count|regions|groups)(?:=(.+))?"
)


def parse(text: str) -> list[Reading]:
    if _FIRST not in text:
        return []
    lines = list(enumerate(map(str.strip, text.split("\n")), 1))
    starts = [index for index, (_, line) in enumerate(lines) if line.startswith(_FIRST)]
    return [r for start, end in pairwise([*starts, len(lines)]) for r in _run(lines[start:end])]


def arguments_of(text: str) -> tuple[str, ...]:
    """Those that shape the work. A password is not among them."""
    return tuple(w for w in text.split() if w.startswith("--") and not _INCIDENTAL.match(w))


def sized(base: Reading) -> Reading:
    """With the sizes among its server's arguments as its options."""
    found = filter(None, map(_SIZES.fullmatch, base.server.arguments))
    return replace(base, options={size[1]: size[2] or "on" for size in found}, all_options=True)


def operation(base: Reading, name: str) -> Reading:
    return replace(base, case=f"all/{name}", within="all")


def incomplete(totals: Reading, tests: list[str]) -> Reading:
    """A run that lacks tests has a smaller total, and would look faster."""
    seconds = totals.metrics["seconds"]
    return totals.failed(f"its TOTALS of {seconds:.2f} s lacks {', '.join(tests)}")


def _run(lines: list[tuple[int, str]]) -> list[Reading]:
    fields = (line.partition(":") for _, line in reversed(lines))
    header = {key: value.strip() for key, _, value in fields if key in _HEADERS}
    arguments = arguments_of(header.pop("Arguments", ""))
    version, suite = header.pop("Server version", ""), header.pop(_HEADERS[0])
    remarks = {key: value for key, value in header.items() if value}
    limits = {"limits": limit} if (limit := remarks.get("Limits from")) else {}
    base = Reading(
        line=lines[0][0],
        suite="sql-bench",
        threads=1,
        server=ServerInfo(version, arguments, remarks),
        workload=limits | ({"arguments": " ".join(sorted(arguments))} if arguments else {}),
        tools={"sql-bench": suite},
    )
    base = sized(base)
    end = next((i for i, (_, line) in enumerate(lines) if _OUTCOME.fullmatch(line)), len(lines))
    tests = list(_tests(base, lines[:end], whole=end < len(lines)))
    operations = list(_operations(base, lines[end:]))
    timed = any(test.status == "ok" for test in tests)
    if end == len(lines) or (timed and not (operations and operations[-1].case == TOTALS)):
        return [reading.failed(CUT_OFF) for reading in tests or [base]]
    number, outcome = lines[end]
    if len(tests) != int(re.findall(r"\d+", outcome)[0]):
        cause = f"'{outcome}' follows the results of {len(tests)} tests"
        raise FormatError(number, cause, "Restore the missing lines, or remove the run.")
    remarks["Outcome"] = outcome
    if operations:
        remarks["TOTALS"] = f"{operations[-1].metrics['seconds']:.2f}"
        if failed := [test.case for test in tests if test.status == "failed"]:
            operations[-1] = incomplete(operations[-1], failed)
    return tests + operations


def _tests(base: Reading, lines: list[tuple[int, str]], whole: bool) -> Iterator[Reading]:
    for number, line in lines:
        name, _, rest = line.partition(": ")
        if name in _HEADERS or not re.fullmatch(r"[\w.+-]{1,100}", name):
            continue
        test, rest = replace(base, line=number, case=name), rest.strip()
        if time := _TIME.match(rest):
            marks = (ESTIMATED,) if time[1] else ()
            cpu = _client(*found.groups()) if (found := _CPU.search(rest)) else {}
            yield replace(test, metrics={"seconds": float(time[2]), **cpu}, marks=marks)
        elif rest.startswith("Test skipped"):
            yield replace(test, status="skipped", reason=rest)
        elif rest.startswith(("Failed", "Warning: Can't execute")):
            yield test.failed("sql-bench says that the test failed")
        elif whole and "total time" in rest.lower():
            raise unreadable(number, line, "a test's total time")


def _client(user: str, system: str) -> dict[str, float]:
    # sql-bench subtracts the cost of its loops, which can leave less than nothing.
    times = {"client_user_seconds": float(user), "client_system_seconds": float(system)}
    return {name: max(seconds, 0) for name, seconds in times.items()}


def _operations(base: Reading, lines: list[tuple[int, str]]) -> Iterator[Reading]:
    heads = (i for i, (_, line) in enumerate(lines) if re.match(r"Operation\s+seconds", line))
    rows = [pair for pair in lines[next(heads, len(lines)) + 1 :] if pair[1]]
    ends = any(line.startswith("TOTALS") for _, line in rows)
    count = 0
    for number, line in rows if ends else ():
        if not (row := _OPERATION.fullmatch(line)):
            if number == rows[-1][0]:
                return
            raise unreadable(number, line, "an operation with its five figures")
        last = row[1] == "TOTALS"
        # The count of TOTALS ends the file, where a cut would not show.
        metrics = {"seconds": float(row[2]), "queries": count if last else int(row[5])}
        metrics |= _client(row[3], row[4])
        marks = tuple(mark for sign, mark in MARKS.items() if sign in row[6])
        yield replace(operation(base, row[1]), line=number, metrics=metrics, marks=marks)
        if last:
            return
        count += int(row[5])
