"""What a long sample notes each second beside its rate: latencies, and the server's gauges."""

import re
from collections.abc import Mapping

from pipeline.measure import probes
from pipeline.measure.side import Side
from pipeline.model import histogram
from pipeline.servers import gauges
from pipeline.suites.protocol import TellsLatencies

# The counters that reading the gauges adds to.
_READING = re.compile(
    r"Com_(show_status|select)|Questions|Queries|Bytes_(sent|received)|Rows_(sent|tmp_read)"
    r"|Handler_(write|tmp_write|read_rnd_next|external_lock)|Created_tmp_tables|Select_scan"
)


class Timeline:
    """Made while the side is frozen, before its window opens."""

    def __init__(self, side: Side) -> None:
        self._side, self._latencies, self._readings = side, histogram.Histogram(), 0
        self._has_gauges = "innodb" in side.engines
        self._cost: dict[str, float] = {}
        if self._has_gauges:
            # The lesser of two, as a statement that was under way may end during one.
            first, second, third = (side.counters() for _ in range(3))
            one, other = map(probes.changed_counters, (first, second), (second, third))
            own = filter(_READING.fullmatch, one)
            self._cost = {name: min(one[name], other.get(name, 0)) for name in own}

    def read(self) -> dict[str, float]:
        """The latencies are those of the events that ended since the last call."""
        found, side = {}, self._side
        if isinstance(side.client, TellsLatencies):
            earlier, self._latencies = self._latencies, side.client.latencies()
            if recent := histogram.since(earlier, self._latencies):
                ranks = histogram.percentiles(recent)
                found = {name: ranks[name] for name in ("latency_p50_ms", "latency_p99_ms")}
                found["latency_max_ms"] = max(recent)
        if self._has_gauges:
            self._readings += 1
            found |= gauges.of(side.server.counters() if side.running else side.counters())
        return found

    def without_readings(self, counters: Mapping[str, float]) -> dict[str, float]:
        own = {name: self._readings * cost for name, cost in self._cost.items()}
        return probes.changed_counters(own, counters)
