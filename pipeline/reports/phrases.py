"""Numbers, names and verdicts in words, the same in every format that people read."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pipeline.analysis import Analysis, Comparison, Failure, Figures, Group
from pipeline.analysis.doubts import DOUBTS
from pipeline.analysis.result import DigestComparison
from pipeline.analysis.stalls import STALLED, WORST_SECOND
from pipeline.model import metrics
from pipeline.model.metrics import METRICS, about
from pipeline.model.sample import DIFFERENT_WORK, Cell
from pipeline.model.units import counted, format_size

# The plain name of each metric whose key is not one, nor the noun that it is more or less of.
_NAMES = {
    "seconds": "time",
    "queries": "count",
    "latency_avg_ms": "mean latency",
    "connect_avg_ms": "connect time",
    "errors_per_second": "errors/s",
    "server_cpu_us_per_query": "CPU/query",
    "server_cpu_us_per_event": "CPU/event",
    "server_write_bytes_per_event": "written/event",
    "server_peak_rss_bytes": "peak memory",
    metrics.NEW_ORDERS: "new orders/min",
    metrics.LAG: "most lag",
    metrics.CATCH_UP: "catch-up",
    metrics.APPLY_RATE: "applied tps",
    metrics.RECOVERED: "log applied",
    metrics.DIRTY: "dirty",
    metrics.STEADY_RATE: "steady qps",
    WORST_SECOND: "worst second",
    STALLED: "stalled",
}
_SECONDS = {"s": 1, "ms": 1e-3, "us/query": 1e-6, "us/event": 1e-6}
# Beyond these changes, in percent, a factor is easier to read.
_DOUBLED, _DECIMATED = 100, -90
_MOST_NAMED = 8
# A count has three decimals in a change up to the first size, and so has an interval narrower than
# the second.
_FINE_BELOW, _FINE_WIDTH = 1, 0.2

K = TypeVar("K")
V = TypeVar("V")


def grouped(items: Iterable[V], key: Callable[[V], K]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def plain(text: str) -> str:
    """One line without control characters: names and reasons come from files and other tools."""
    return " ".join(printable(text).split())


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def joined(*parts: object, between: str = ", ") -> str:
    return between.join(str(part) for part in parts if part)


def split(text: str) -> list[str]:
    """Its first sentence, and the rest."""
    first, stop, rest = text.partition(". ")
    return [first + stop.strip(), rest]


def some(places: Sequence[str]) -> str:
    """The tables show every one, so a list of fifty would only bury what is said of them."""
    if len(places) <= _MOST_NAMED + 1:
        return "; ".join(places)
    return f"{'; '.join(places[:_MOST_NAMED])}; and {len(places) - _MOST_NAMED} more"


def metric_name(metric: str) -> str:
    known = about(metric)
    if metric.startswith("latency_") and known.at:
        return f"{known.at} latency"
    usual = metric.removesuffix("_ms").replace("_", " ")
    return _NAMES.get(metric) or known.own or known.noun or usual


def noun_of(metric: str) -> str:
    """What a worse figure is more of, or nothing where it is slower."""
    return about(metric).noun


def _at(metric: str) -> str:
    known = about(metric)
    return f" {'in' if known.own else 'at'} {known.at}" * bool(known.at)


def in_words(verdict: str, metric: str) -> str:
    """`slower`, `slower at p99` or `more memory`."""
    if verdict not in ("slower", "faster"):
        return verdict
    if noun := noun_of(metric):
        less = "fewer" if noun.endswith("s") else "less"
        return f"{'more' if verdict == 'slower' else less} {noun}"
    if about(metric).own:  # an outside tool's figure need not be a speed
        verdict = "worse" if verdict == "slower" else "better"
    return verdict + _at(metric)


def briefly(c: Comparison) -> str:
    """One short word, for where the metric has been named."""
    return "?" if c.verdict == "inconclusive" else in_words(c.verdict, c.metric).split()[0]


def better(metric: str) -> str:
    """`higher is faster`"""
    word = "better" if noun_of(metric) or about(metric).own else "faster"
    return f"{METRICS[metric].better} is {word}"


def number(value: float) -> str:
    if abs(value) >= 999.5:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value else "0"


def unit_of(metric: str) -> str:
    return about(metric).unit


def amount(value: float, metric: str) -> str:
    """A time brings its unit, as one column may reach from microseconds to minutes."""
    if scale := _SECONDS.get(unit_of(metric)):
        for size, unit in ((1e-6, "us"), (1e-3, "ms")):
            if 0 < value * scale < 999.5 * size:
                return f"{number(value * scale / size)} {unit}"
        return f"{number(value * scale)} s"
    if metric == STALLED:
        return pct(value, "")
    if unit_of(metric) == "bytes":
        return format_size(value)
    unit = unit_of(metric) * bool(about(metric).own)
    return f"{value:,.0f}" if metric == "queries" else f"{number(value)} {unit}".strip()


def level(figures: Figures) -> str:
    """The deciding metric. A star refers to the list of marked figures."""
    if not figures.rounds:
        return "failed" if figures.failures else "skip" if figures.skipped else "n/a"
    return amount(figures.metrics[figures.metric], figures.metric) + "*" * bool(starred(figures))


def starred(figures: Figures) -> list[str]:
    """The marks that no warning tells of."""
    return [mark for mark in figures.marks if mark != DIFFERENT_WORK]


def pct(value: float, sign: str = "+", *, fine: bool = False) -> str:
    if fine and abs(value) < _FINE_BELOW:
        return f"{round(value, 3) or 0:{sign}.3f}%"
    # The end of an interval that excludes zero must not read as 0.0%.
    size = abs(value)
    digits = -math.floor(math.log10(size)) if 1e-4 < size < 0.05 else int(size < 100)
    return f"{value:{sign},.{digits}f}%"


def ratio(change: float) -> float:
    return max(1 + change / 100, 1e-9)


def speed(change: float, metric: str) -> float:
    """The change in percent such that positive is better, whichever way the metric runs."""
    return 100 * (math.pow(ratio(change), 1 if METRICS[metric].better == "higher" else -1) - 1)


def _is_fine(metric: str) -> bool:
    return metric == metrics.INSTRUCTIONS


def signed(change: float, metric: str = "") -> str:
    """`+2.1%`, or `131x`"""
    return f"{number(ratio(change))}x" if change >= _DOUBLED else pct(change, fine=_is_fine(metric))


def bounds(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "no interval"
    if high - low < _FINE_WIDTH and high < _DOUBLED:
        return f"{pct(low, fine=True)} to {pct(high, fine=True)}"
    return f"{signed(low)} to {signed(high)}"


def within(low: float, high: float) -> str:
    """What an interval rules out. It is rounded up, as it is a bound."""
    if high >= _DOUBLED and low > -100:  # nothing falls by more than 100%
        return f"within a factor of {math.ceil(max(1 + high / 100, 100 / (100 + low))):,}"
    steps = 1000 if (fine := high - low < _FINE_WIDTH) else 10
    return f"within ±{pct(math.ceil(steps * max(-low, high) - 1e-9) / steps, '', fine=fine)}"


def _is_large(change: float, metric: str) -> bool:
    return change >= _DOUBLED or (change <= _DECIMATED and not noun_of(metric))


def _times(change: float) -> str:
    return number(max(ratio(change), 1 / ratio(change)))


def size(change: float, metric: str) -> str:
    """`2.1% slower`, or `131 times as long`"""
    verdict = "slower" if speed(change, metric) < 0 else "faster"
    if not _is_large(change, metric):
        return f"{pct(abs(change), '', fine=_is_fine(metric))} {in_words(verdict, metric)}"
    if noun := noun_of(metric):
        return f"{_times(change)} times as {'many' if noun.endswith('s') else 'much'} {noun}"
    word = "fast" if verdict == "faster" else "long" if change > 0 else "slow"
    if about(metric).own:
        word = "high" if change > 0 else "low"
    return f"{_times(change)} times as {word}{_at(metric)}"


def than(change: float, metric: str, lead: str = "") -> str:
    """`is 2.1% slower than`, or `takes 131 times as long as`"""
    is_large = _is_large(change, metric)
    takes = is_large and change > 0 > speed(change, metric) and not about(metric).own
    verb = "needs" if noun_of(metric) else "takes" if takes else "is"
    return f"{verb} {lead}{size(change, metric)} {'as' if is_large else 'than'}"


def shown_change(c: Comparison) -> tuple[float, str, str]:
    """The arguments of `than`. A side that was broken off proves only the interval's near end."""
    if c.is_bound:
        return min(c.low_pct or 0, c.high_pct or 0, key=abs), c.metric, "at least "
    return c.change_pct or 0, c.metric, ""


def sized(c: Comparison) -> str:
    """`2.1% slower (1.4% to 2.8%)`"""
    change, metric, lead = shown_change(c)
    near, far = (
        _times(end) if _is_large(change, metric) else pct(abs(end), "", fine=_is_fine(metric))
        for end in sorted((c.low_pct or 0, c.high_pct or 0), key=abs)
    )
    return f"{lead}{size(change, metric)}" + f" ({near} to {far})" * (not c.is_bound)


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
        threads = self._threads and cell.threads and counted(cell.threads, "thread")
        return joined(cell.engine * self._engines, threads, cell.at_rate)

    def brief(self, cell: Cell) -> str:
        return joined(self.test(cell), self.setting(cell))

    def case(self, cell: Cell) -> str:
        """All but its threads."""
        return joined(self.test(cell), cell.engine * self._engines, cell.at_rate)

    def of(self, c: Comparison) -> str:
        """A group goes by its case alone."""
        return self.test(c.cell) if isinstance(c, Group) else self.brief(c.cell)

    def __call__(self, cell: Cell) -> str:
        """An imported log may have ended before it gave its thread count."""
        return joined(self.case(cell), cell.threads and counted(cell.threads, "thread"))


def verdict_line(c: Comparison) -> str:
    """`oltp_read_only, 4 threads: 2.1% slower (1.4% to 2.8%), 7 rounds`"""
    return plain(f"{joined(c.case, counted(c.threads, 'thread'), c.cell.at_rate)}: {outcome(c)}")


def fault_of(c: Comparison | None) -> str:
    """How a digest fails, or how its answers differ."""
    return (isinstance(c, DigestComparison) and c.fault) or ""


def cause(c: Comparison) -> str:
    """The words after "because", if more rounds could not give the two a verdict."""
    return (c.withheld in DOUBTS and DOUBTS[c.withheld].cause) or ""


def finding(c: Comparison) -> str:
    """The verdict with its size and its interval."""
    if c.change_pct is None:
        return fault_of(c) or c.verdict
    if c.changed:
        return sized(c)
    interval = f" ({bounds(c.low_pct, c.high_pct)})" * (c.low_pct is not None)
    return f"{c.verdict}, {metric_name(c.metric)} {signed(c.change_pct, c.metric)}{interval}"


def outcome(c: Comparison) -> str:
    return joined(finding(c), c.change_pct is not None and rounds(c))


def rounds(c: Comparison) -> str:
    return counted(c.rounds, "round") + f" against {c.baseline_rounds}" * (c.method == "welch")


def failed_rounds(failures: Iterable[Failure]) -> str:
    numbers = list(map(str, sorted({failure.round for failure in failures})))
    if len(numbers) > 5:
        return counted(len(numbers), "round")
    return f"round{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
