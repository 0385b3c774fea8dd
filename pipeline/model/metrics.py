"""Every figure a sample can hold, with its unit and direction."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    unit: str
    better: Literal["higher", "lower"] | None = None


METRICS = {
    "tps": Metric("transactions/s", "higher"),
    "qps": Metric("queries/s", "higher"),
    "transactions": Metric("transactions"),
    "queries": Metric("queries"),
    # Active time: frozen spans and warm-up are left out of it, and of every rate and latency.
    "seconds": Metric("s", "lower"),
    "warmup_seconds": Metric("s"),
    # Of a short test that is run several times. Its other figures are those of one repetition.
    "repeats": Metric("repetitions"),
    "latency_min_ms": Metric("ms", "lower"),
    "latency_max_ms": Metric("ms", "lower"),
    **{f"connect_{name}_ms": Metric("ms", "lower") for name in ("min", "avg", "max")},
    "latency_avg_ms": Metric("ms", "lower"),
    # A run measures p50, p95 and p99. An imported log may hold any one.
    **{f"latency_p{rank}_ms": Metric("ms", "lower") for rank in range(1, 101)},
    "ignored_errors": Metric("errors", "lower"),
    "errors_per_second": Metric("errors/s", "lower"),
    # The work of one event, which must be the same on all variants.
    **{
        f"rows_{how}_per_event": Metric("rows/event")
        for how in ("sent", "changed", "written", "queued")
    },
    "bytes_sent_per_event": Metric("bytes/event"),
    "commits_per_event": Metric("commits/event"),
    "warnings_per_event": Metric("warnings/event"),
    # Of a fixed rate: the events a second that fell due.
    "target_tps": Metric("transactions/s"),
    "server_cpu_us_per_query": Metric("us/query", "lower"),
    "client_user_seconds": Metric("s", "lower"),
    "client_system_seconds": Metric("s", "lower"),
    # Of imported logs.
    "rw_requests_per_s": Metric("requests/s", "higher"),
    "read_queries": Metric("queries"),
    "write_queries": Metric("queries"),
    "deadlocks": Metric("errors", "lower"),
    "reconnects": Metric("reconnects", "lower"),
    "server_context_switches": Metric("switches", "lower"),
    **{
        f"{side}_{name}": Metric(unit, "lower")
        for side in ("server", "client")
        for name, unit in {
            "cpu_seconds": "s",
            "rss_bytes": "bytes",
            "read_bytes": "bytes",
            "write_bytes": "bytes",
        }.items()
    },
    # Shares of the whole machine's CPU time while the sample was measured.
    "other_cpu_pct": Metric("%", "lower"),
    "steal_pct": Metric("%", "lower"),
    "turn_ms": Metric("ms"),
}
