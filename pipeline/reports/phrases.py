"""Numbers, names and verdicts in words, the same in every format that people read."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pipeline.analysis import Analysis, Comparison, Failure, Figures, Group, Summary
from pipeline.analysis.stalls import STALLED, WORST_SECOND
from pipeline.model import metrics
from pipeline.model.metrics import METRICS, NEW_ORDERS
from pipeline.model.sample import DIFFERENT_WORK, ESTIMATED, Cell
from pipeline.model.units import counted, format_duration, format_size

# The heading of each per-variant figure. A deciding metric that is not here goes by its name.
HEADINGS = {
    "qps": "qps",
    "tps": "tps",
    "latency_avg_ms": "mean ms",
    "latency_p95_ms": "p95 ms",
    "server_cpu_us_per_query": "CPU us/query",
    "errors_per_second": "errors/s",
    "queries": "count",
    "connect_avg_ms": "connect ms",
    "retries": "retries",
}
_OTHER_HEADINGS = {
    "seconds": "time",
    NEW_ORDERS: "new orders/min",
    "latency_max_ms": "max ms",
    "server_cpu_us_per_event": "CPU us/event",
    "server_write_bytes_per_event": "bytes written/event",
    "server_peak_rss_bytes": "peak memory",
    "disk_bytes": "on disk",
    "table_bytes": "tables",
    metrics.LAG: "most lag",
    metrics.CATCH_UP: "catch-up",
    metrics.APPLY_RATE: "applied tps",
    metrics.RECOVERED: "log applied",
    metrics.DIRTY: "dirty",
    metrics.STEADY_RATE: "steady qps",
    metrics.ROUND_TRIP: "round trip ms",
    WORST_SECOND: "worst second",
    STALLED: "stalled",
}
NEW_PLAN = "its plan changed"
# Where there is room for one short word.
WORDS = {"faster": "faster", "slower": "slower", "same": "same", "inconclusive": "?"}

K = TypeVar("K")
V = TypeVar("V")


def grouped(items: Iterable[V], key: Callable[[V], K]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def heading(metric: str) -> str:
    if metric.startswith("latency_p"):
        return f"{METRICS[metric].at} ms"
    return (HEADINGS | _OTHER_HEADINGS).get(metric, metric)


def in_words(verdict: str, metric: str) -> str:
    """`slower`, `slower at p99` or `more memory`."""
    if metric not in METRICS or verdict not in ("slower", "faster"):
        return verdict
    if noun := METRICS[metric].noun:
        less = "fewer" if noun.endswith("s") else "less"
        return f"{'more' if verdict == 'slower' else less} {noun}"
    return verdict + f" at {METRICS[metric].at}" * bool(METRICS[metric].at)


def briefly(c: Comparison) -> str:
    """One short word, for where the metric has been named."""
    if c.changed and METRICS[c.metric].noun:
        return "more" if c.verdict == "slower" else "less"
    return WORDS[c.verdict]


def better(metric: str) -> str:
    """`higher is faster`"""
    return f"{METRICS[metric].better} is {'better' if METRICS[metric].noun else 'faster'}"


def against(candidate: str, baseline: str, metric: str) -> str:
    """`metric` is given where a run is judged by several."""
    return f"{candidate} against {baseline}" + f", by {metric}" * bool(metric)


def plain(text: str) -> str:
    """One line without control characters: names and reasons come from files and other tools."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def number(value: float) -> str:
    if abs(value) >= 999.5:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value else "0"


def amount(value: float, metric: str) -> str:
    """A time brings its unit, as one column may reach from microseconds to minutes."""
    if metric in ("seconds", metrics.LAG, metrics.CATCH_UP):
        for size, unit in ((1e-6, "us"), (1e-3, "ms")):
            if 0 < value < 999.5 * size:
                return f"{number(value / size)} {unit}"
        return f"{number(value)} s"
    if metric == STALLED:
        return pct(value, "")
    if metric.endswith("_bytes"):
        return format_size(value)
    return f"{value:,.0f}" if metric == "queries" else number(value)


def absence(figures: Figures) -> str:
    return "failed" if figures.failures else "skip" if figures.skipped else "n/a"


def level(figures: Figures) -> str:
    """The deciding metric. A star refers to the list of marked figures."""
    if not figures.rounds:
        return absence(figures)
    return amount(figures.metrics[figures.metric], figures.metric) + "*" * bool(starred(figures))


def starred(figures: Figures) -> list[str]:
    """The marks that no warning tells of."""
    return [mark for mark in figures.marks if mark != DIFFERENT_WORK]


def bounds(low: float | None, high: float | None) -> str:
    return "no interval" if low is None or high is None else f"{pct(low)} to {pct(high)}"


def pct(value: float, sign: str = "+") -> str:
    # The end of an interval that excludes zero must not read as 0.0%.
    size = abs(value)
    digits = -math.floor(math.log10(size)) if 1e-4 < size < 0.05 else int(size < 100)
    return f"{value:{sign},.{digits}f}%"


class CellNames:
    """Names cells, giving the suite and the engine only where there are several."""

    def __init__(self, analysis: Analysis, others: Iterable[Cell] = ()) -> None:
        cells = {*(figures.cell for figures in analysis.figures), *others}
        self._suites = len({cell.suite for cell in cells}) > 1
        self._engines = len({cell.engine for cell in cells}) > 1
        self._threads = len({cell.threads for cell in cells}) > 1

    def test(self, cell: Cell) -> str:
        return f"{cell.suite} {cell.case}" if self._suites else cell.case

    def setting(self, cell: Cell) -> str:
        """The engine and the thread count, so far as they tell cells apart, and any rate."""
        parts = (
            cell.engine * self._engines,
            counted(cell.threads, "thread") if self._threads and cell.threads else "",
            cell.at_rate,
        )
        return ", ".join(filter(None, parts))

    def brief(self, cell: Cell) -> str:
        return ", ".join(filter(None, (self.test(cell), self.setting(cell))))

    def case(self, cell: Cell) -> str:
        """All but its threads."""
        return ", ".join(filter(None, (self.test(cell), cell.engine * self._engines, cell.at_rate)))

    def of(self, c: Comparison) -> str:
        """A group goes by its case alone."""
        return self.test(c.cell) if isinstance(c, Group) else self.brief(c.cell)

    def __call__(self, cell: Cell) -> str:
        """An imported log may have ended before it gave its thread count."""
        threads = f", {counted(cell.threads, 'thread')}" if cell.threads else ""
        return f"{self.case(cell)}{threads}"


def verdict_line(comparison: Comparison) -> str:
    """`oltp_read_only, 4 threads: 2.1% slower (1.4% to 2.8%), 7 rounds`"""
    cell = f"{comparison.case}, {counted(comparison.threads, 'thread')}"
    cell += f", {comparison.cell.at_rate}" * bool(comparison.rate)
    return plain(f"{cell}: {outcome(comparison)}")


def outcome(comparison: Comparison) -> str:
    c = comparison
    if c.change_pct is None:
        return c.verdict
    if c.low_pct is None or c.high_pct is None:
        return f"{c.verdict}, {c.metric} {pct(c.change_pct)}, {rounds(c)}"
    if c.changed:
        return f"{sized(c)}, {rounds(c)}"
    change = f"{pct(c.change_pct)} ({bounds(c.low_pct, c.high_pct)})"
    return f"{c.verdict}, {c.metric} {change}, {rounds(c)}"


def size(c: Comparison) -> str:
    """`2.1%`, or for a bound `at least 1.4%`"""
    if c.is_bound:
        return f"at least {pct(min(abs(c.low_pct or 0), abs(c.high_pct or 0)), '')}"
    return pct(abs(c.change_pct or 0), "")


def sized(c: Comparison) -> str:
    """`2.1% slower (1.4% to 2.8%)`"""
    near, far = (pct(end, "") for end in sorted((abs(c.low_pct or 0), abs(c.high_pct or 0))))
    return f"{size(c)} {in_words(c.verdict, c.metric)}" + f" ({near} to {far})" * (not c.is_bound)


def within(low: float, high: float) -> str:
    """What an interval rules out. It is rounded up, as it is a bound."""
    if high >= 100 and low > -100:  # nothing falls by more than 100%
        return f"within a factor of {math.ceil(max(1 + high / 100, 100 / (100 + low))):,}"
    return f"within ±{pct(math.ceil(10 * max(-low, high) - 1e-9) / 10, '')}"


def rounds(comparison: Comparison) -> str:
    if comparison.method == "welch":
        return f"{counted(comparison.rounds, 'round')} against {comparison.baseline_rounds}"
    return counted(comparison.rounds, "round")


def failures(comparison: Comparison) -> list[str]:
    return [
        f"the {side} failed in {failed_rounds(own)}"
        for side, name in (("baseline", comparison.baseline), ("candidate", comparison.candidate))
        if (own := [f for f in comparison.failures if f.variant == name])
    ]


def remarks(comparison: Comparison, figures: Iterable[Figures] = ()) -> list[str]:
    """What must be read with a verdict: failed rounds, a missing interval, the time to decide."""
    said, low, high = failures(comparison), comparison.low_pct, comparison.high_pct
    sound = not (said or comparison.reason)
    if comparison.reason and not said:
        said.append(comparison.reason)
    said += [NEW_PLAN] * bool(comparison.plan_changed and comparison.changed)
    estimated = {f.variant for f in figures if ESTIMATED in f.marks and f.cell == comparison.cell}
    if estimated & {comparison.baseline, comparison.candidate}:
        said.append("from an estimated time")
    if comparison.more_seconds is not None:
        said.append(f"about {format_duration(comparison.more_seconds)} more would decide it")
    elif comparison.more_rounds is not None:
        said.append(f"about {counted(comparison.more_rounds, 'more round')} would decide it")
    if comparison.verdict == "inconclusive" and low and high and sound:
        said.append(f"the change is {within(low, high)}")
    return said


def failed_rounds(failures: Iterable[Failure]) -> str:
    numbers = list(map(str, sorted({failure.round for failure in failures})))
    if len(numbers) > 5:
        return counted(len(numbers), "round")
    return f"round{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"


def mean_figures(s: Summary) -> tuple[float, float | None, float | None]:
    """The change and its interval: of speed, or of the metric itself if one was asked for."""
    change, low, high = s.speed_change_pct or 0, s.low_pct, s.high_pct
    if not s.metric or METRICS[s.metric].better == "higher":
        return change, low, high

    def inverse(percent: float) -> float:
        return 1e4 / max(100 + percent, 1e-9) - 100

    return inverse(change), high and inverse(high), low and inverse(low)


def mean_change(s: Summary) -> str:
    """`speed -2.1% (-2.8% to -1.4%)`"""
    change, low, high = mean_figures(s)
    return f"{s.metric or 'speed'} {pct(change)} ({bounds(low, high)})"


def summary_lines(summaries: Sequence[Summary], name: CellNames) -> list[str]:
    """Nothing for a table of one cell, whose verdict is its own summary."""
    if len(by_metric := grouped(summaries, lambda s: s.metric)) > 1:
        return list(
            dict.fromkeys(x for own in by_metric.values() for x in summary_lines(own, name))
        )
    if not summaries or summaries[0].cells + len(summaries[0].left_out) < 2:
        return []
    count, left_out = summaries[0].cells, summaries[0].left_out
    if not count:
        return ["No geometric mean: no cell was completed by all variants."]
    lines = []
    for s in summaries:
        if s.speed_change_pct is not None:
            who = f", {s.candidate}" if len(summaries) > 1 else ""
            lines.append(f"Geometric mean of {counted(count, 'cell')}{who}: {mean_change(s)}")
    if left_out:
        cells = "; ".join(map(name, left_out))
        lines.append(f"Left out, as not all variants completed the same work: {cells}")
    return lines
