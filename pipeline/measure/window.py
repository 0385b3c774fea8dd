"""The measured part of a side's time, turned into figures."""

from pipeline.measure import probes
from pipeline.measure.side import Side
from pipeline.suites.protocol import Counts


class Window:
    """Opened and closed while the side is frozen."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._counters = side.counters()
        self._usage = side.usage()
        self._marks = [(side.active, side.client.counts())]
        side.client.record(True)

    @property
    def seconds(self) -> float:
        return self._side.active - self._marks[0][0]

    def cpu_seconds(self) -> float:
        used = probes.used_between(self._usage, self._side.usage())
        return used.get("server_cpu_seconds", 0) + used.get("client_cpu_seconds", 0)

    def tick(self) -> None:
        """Note the work done so far, once in each second of active time."""
        if self.seconds >= len(self._marks):
            self._marks.append((self._side.active, self._side.client.counts()))

    def close(self) -> tuple[dict[str, float], list[dict[str, float]], dict[str, float]]:
        """The metrics, the per-second intervals and the status counter differences."""
        side, (opened, first) = self._side, self._marks[0]
        side.client.record(False)
        last = side.client.counts()
        if len(self._marks) > 1 and side.active - self._marks[-1][0] < 0.25:
            self._marks.pop()  # too short a rest to stand alone
        self._marks.append((side.active, last))
        done = last.since(first)
        metrics = {
            **_rates(done, self.seconds),
            "transactions": done.transactions,
            "queries": done.queries,
            "ignored_errors": done.errors,
            "seconds": self.seconds,
            "warmup_seconds": opened,
            **side.client.latencies(),
            **probes.used_between(self._usage, side.usage()),
        }
        if done.queries and "server_cpu_seconds" in metrics:
            metrics["server_cpu_us_per_query"] = 1e6 * metrics["server_cpu_seconds"] / done.queries
        intervals = [
            {"second": end - opened, **_rates(after.since(before), end - start)}
            for (start, before), (end, after) in zip(self._marks, self._marks[1:], strict=False)
        ]
        return metrics, intervals, probes.changed_counters(self._counters, side.counters())


def _rates(done: Counts, seconds: float) -> dict[str, float]:
    return {
        "tps": done.transactions / seconds,
        "qps": done.queries / seconds,
        "errors_per_second": done.errors / seconds,
    }
