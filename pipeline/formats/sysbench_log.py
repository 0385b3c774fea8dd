"""What sysbench 0.4, 0.5, 1.0 and 1.1 print for a database test."""

import math
import re
from dataclasses import dataclass, field, replace

from pipeline.formats import old_sysbench, sysbench_options
from pipeline.formats.readings import CUT_OFF, NUMBER, FormatError, Reading, figure, unreadable

_BANNER = re.compile(r"sysbench v?(\d\.\d[\w.-]{0,40})(?::\s+multi-threaded| \(using )")
_START = "Running the test with following options"
_SUMMARY = re.compile(r"(SQL|OLTP test) statistics:")
_END = "Threads fairness:"
_NO_RUN = re.compile(r"\b(Creating|Dropping|Prewarming|Preloading) table|^Usage:| options:$")
_COMMAND = re.compile(r"sysbench\s(.{0,4000})")
_THREADS = re.compile(r"Number of threads: +(\d{1,6})")
_RATE = re.compile(rf"Target transaction rate:\s*({NUMBER})", re.I)
_QUEUE = re.compile(r"\] queue length: \d")
# The last bucket of the histogram, in the versions that there have been. It holds all above it.
_CAPS_MS = (100_000, 180_000, 10_000_000)
_INTERVAL = re.compile(
    rf"\[ *({NUMBER})s ?\] (?:thds|threads): +(\d{{1,6}}),? tps: ({NUMBER}),? "
    rf"(?:qps: ({NUMBER}) |reads(?:/s)?: ({NUMBER}), writes(?:/s)?: ({NUMBER}),? )"
    rf"(?:.{{0,150}} err(?:/s|ors): ({NUMBER})[, ])?"
)
_VALUE = re.compile(rf"({NUMBER}) ?(ms|s)?(?:\s+\(({NUMBER}) per sec\.\))?")
_KEY = re.compile(
    r"\b(read|write|total|transactions|queries|deadlocks|ignored errors|reconnects|min|avg|max"
    r"|read/write requests|other operations|total time|time elapsed|\d{1,3}(?:th)? percentile):"
)
# The metrics for a line's value, and for the rate that follows it.
_METRICS = {
    "total": ("queries", None),
    "transactions": ("transactions", "tps"),
    "queries": ("queries", "qps"),
    "deadlocks": ("deadlocks", None),
    "ignored errors": ("ignored_errors", "errors_per_second"),
    "reconnects": ("reconnects", None),
    "read/write requests": (None, "rw_requests_per_s"),
    "other operations": (None, "other"),
    "total time": ("seconds", None),
    "time elapsed": ("seconds", None),
    "read": ("read_queries", None),
    "write": ("write_queries", None),
}


@dataclass
class _Run:
    line: int
    version: str = ""
    command: str = ""
    lines: list[tuple[int, str]] = field(default_factory=list)
    intervals: list[re.Match[str]] = field(default_factory=list)
    started: bool = False
    ended: bool = False
    reset: bool = False


def parse(text: str, file_name: str = "") -> list[Reading]:
    if not any(sign in text for sign in ("sysbench", _START, " statistics:")):
        return []
    readings, command, kind, rate = [], "", "", None
    for run in _runs(text):
        if not (reading := _reading(run, file_name)):
            continue
        # A loop shows its command once, above the first of its runs.
        if run.command:
            command, kind, rate = run.command, _guess(reading.metrics), reading.workload.get("rate")
        elif (
            command
            and _guess(reading.metrics) in (kind, "")
            and reading.workload.get("rate") == rate
        ):
            reading = _reading(replace(run, command=command), file_name) or reading
        readings.append(reading)
    return readings


def _runs(text: str) -> list[_Run]:
    runs: list[_Run] = []
    command, continued, checkpoint = "", False, False
    for number, line in enumerate(text.split("\n"), 1):
        run = runs[-1] if runs and not runs[-1].ended else None
        if run and "FATAL" not in line and (interval := _INTERVAL.search(line)):
            run.intervals.append(interval)
            continue
        banner = _BANNER.search(line)
        if continued:
            command = f"{command[:4000]} {line}"
        elif not banner and (found := _COMMAND.search(line)) and "--" in line:
            command = found[1]
        continued = bool(command) and line.rstrip().endswith("\\")
        starts = _START in line
        # A log that was pasted from may begin later than sysbench's first line.
        if banner or (starts and (not run or run.started)) or (not run and _SUMMARY.search(line)):
            runs.append(run := _Run(number, banner[1] if banner else "", command))
            command, checkpoint = "", False
        if not run:
            continue
        run.started |= starts
        # A checkpoint looks like the summary, but the run goes on.
        checkpoint |= "Checkpoint report" in line
        run.reset |= checkpoint
        if not checkpoint:
            run.lines.append((number, line))
        if _END in line:
            run.ended, checkpoint = not checkpoint, False
    return runs


def _reading(run: _Run, file_name: str) -> Reading | None:
    """None for a successful `prepare` and the like, and for tests of no database."""
    body = "\n".join(line for _, line in run.lines)
    named = old_sysbench.modern_command(run.command)
    threads = _THREADS.search(body)
    tools = {"sysbench": run.version} if run.version else {}
    rate = _rate(body, named.pop("rate", ""))
    given = {name: value for name, value in sysbench_options.given(run.command).items() if value}
    reading = Reading(
        line=run.line,
        suite="sysbench",
        case=named.pop("case", "") or old_sysbench.test_in(file_name),
        engine=named.pop("engine", "").lower(),
        threads=int(threads[1] if threads else run.intervals[0][2] if run.intervals else 0),
        intervals=tuple(map(_interval, run.intervals)),
        workload=tools | named | given | ({"rate": rate} if rate else {}),
        options=sysbench_options.in_effect(run.command, run.version, body),
        all_options=sysbench_options.is_whole(run.command),
        tools=tools,
    )
    if fatal := re.search(r"FATAL: (.{1,300})", body):
        return replace(reading, line=_line_of(run, fatal[0])).failed(fatal[0].strip())
    if not (summary := _SUMMARY.search(body)):
        harmless = run.ended or (not run.started and _NO_RUN.search(body))
        return None if harmless else reading.failed(CUT_OFF)
    if not run.ended:
        return reading.failed(CUT_OFF)
    metrics = _summary(run, _line_of(run, summary[0]))
    if not metrics["queries"]:
        return reading.failed("no query was completed")
    if run.reset and metrics["qps"]:
        # A checkpoint sets the counts to zero, but not the total time.
        metrics["seconds"] = round(metrics["queries"] / metrics["qps"], 4)
    if re.fullmatch(NUMBER, rate):
        metrics["target_tps"] = figure(rate)
    capped = [name for name, value in metrics.items() if _is_capped(name, value)]
    return replace(
        reading,
        case=reading.case or _guess(metrics),
        guessed=not reading.case,
        metrics={name: value for name, value in metrics.items() if name not in capped},
        capped=bool(capped),
    )


def _rate(body: str, asked: str) -> str:
    """Empty if there was no fixed rate. A log without its first lines may show only a queue."""
    rate = found[1] if (found := _RATE.search(body)) else asked
    if re.fullmatch(NUMBER, rate) and float(rate):
        return f"{float(rate):.12g}"
    return "unknown" if _QUEUE.search(body) else ""


def _is_capped(name: str, value: float) -> bool:
    return name.startswith("latency_p") and any(
        math.isclose(value, cap, rel_tol=1e-4) for cap in _CAPS_MS
    )


def _line_of(run: _Run, text: str) -> int:
    return next(number for number, line in run.lines if text in line)


def _interval(found: re.Match[str]) -> dict[str, float]:
    second, _, tps, qps, reads, writes, errors = found.groups()
    entry = {"second": float(second), "tps": float(tps)}
    if qps:
        entry["qps"] = float(qps)
    else:
        entry["rw_requests_per_s"] = round(float(reads) + float(writes), 2)
    if errors:
        entry["errors_per_second"] = float(errors)
    return entry


def _summary(run: _Run, first: int) -> dict[str, float]:
    metrics: dict[str, float] = {}
    seen = set()
    for number, line in run.lines:
        if number < first or not (key := _KEY.search(line)):
            continue
        if not (value := _VALUE.fullmatch(line[key.end() :].strip())):
            raise unreadable(number, line, "a figure as sysbench prints it")
        if key[1] in seen:
            cause = f"'{key[1]}' comes twice in one summary"
            raise FormatError(number, cause, "Keep the output of each sysbench process apart.")
        seen.add(key[1])
        if key[1] in _METRICS:
            pairs = zip(_METRICS[key[1]], (value[1], value[3]), strict=True)
            metrics |= {name: figure(text) for name, text in pairs if name and text}
        elif milliseconds := float(value[1]) * (1000 if value[2] == "s" else 1):
            # sysbench prints 0.00 for a latency that it did not measure.
            name = re.sub(r"(\d+)\D+", r"p\1", key[1])
            metrics[f"latency_{name}_ms"] = round(milliseconds, 6)
    other = metrics.pop("other", None)
    if other is not None and "rw_requests_per_s" in metrics:
        # Before 1.0 there is no `queries:` line. Today's rate counts BEGIN and COMMIT too.
        metrics.setdefault("qps", round(metrics["rw_requests_per_s"] + other, 2))
    if "deadlocks" in metrics:
        # They were the only errors that the early versions ignored.
        metrics.setdefault("ignored_errors", metrics["deadlocks"])
    for name in (
        "read_queries",
        "write_queries",
        "queries",
        "transactions",
        "tps",
        "qps",
        "seconds",
    ):
        if name not in metrics:
            cause = f"this summary has no figure for {name.removesuffix('_queries')}"
            raise FormatError(first, cause, "Restore the missing line, or remove the run.")
    return metrics


def _guess(metrics: dict[str, float]) -> str:
    """A name for the test, from the statements in each of its transactions, if it ran."""
    if not metrics:
        return ""
    attempts = metrics["transactions"] + metrics.get("ignored_errors", 0) or metrics["queries"]
    reads, writes, sent = (
        metrics[name] / attempts for name in ("read_queries", "write_queries", "queries")
    )
    if reads and writes:
        return "oltp_read_write"
    if reads:
        return "oltp_read_only" if reads > 1.5 else "oltp_point_select"
    # An update that matched no row counts as "other", like BEGIN and COMMIT.
    return "oltp_write_only" if writes > 1.5 or sent > 3.5 else "single_write"
