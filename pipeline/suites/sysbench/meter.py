"""The pipeline's end of the memory that meter.lua counts in."""

import bisect
import itertools
import math
import mmap
from pathlib import Path

from pipeline.model.errors import SqldynoError
from pipeline.suites.protocol import Command, Counts, Outcome

SCRIPT = Path(__file__).with_suffix(".lua")

# Positions, in doubles: a control block, then for each thread a block and its histogram.
_BLOCK = 8
_STOP, _FROZEN, _OPENED, _CLOSED = range(4)
_STARTED, _TRANSACTIONS, _QUERIES, _ERRORS = range(4)
_TRANSACTIONS_INSIDE, _QUERIES_INSIDE, _LATENCY_SUM = range(4, 7)
# Buckets are 0.5% wide and run from 1 microsecond to 13 minutes.
_BUCKETS, _BUCKETS_PER_E = 4096, 200
_THREAD = _BLOCK + _BUCKETS // 2


class Meter:
    def __init__(self, command: Command, path: Path, threads: int) -> None:
        self.command = command
        # Written out in full: a hole in a mapped file is a SIGBUS once the disk is full.
        path.write_bytes(bytes(8 * (_BLOCK + threads * _THREAD)))
        with path.open("r+b") as file:
            self._memory = memoryview(mmap.mmap(file.fileno(), 0))
        self._doubles = self._memory.cast("d")
        self._doubles[_OPENED] = self._doubles[_CLOSED] = math.inf

    def _of_threads(self, position: int) -> list[float]:
        return list(self._doubles[_BLOCK + position :: _THREAD])

    def ready(self) -> bool:
        return all(self._of_threads(_STARTED))

    def counts(self) -> Counts:
        return Counts(*(sum(self._of_threads(at)) for at in (_TRANSACTIONS, _QUERIES, _ERRORS)))

    def discount(self, seconds: float) -> None:
        self._doubles[_FROZEN] += seconds

    def open_window(self, frozen_at: float) -> None:
        self._doubles[_OPENED] = frozen_at - self._doubles[_FROZEN]

    def close_window(self, frozen_at: float) -> None:
        self._doubles[_CLOSED] = frozen_at - self._doubles[_FROZEN]

    def outcome(self, output: str) -> Outcome:
        inside = (sum(self._of_threads(at)) for at in (_TRANSACTIONS_INSIDE, _QUERIES_INSIDE))
        if not (latencies := self.latencies()):
            errors = self.counts().errors
            raise SqldynoError(
                "No transaction finished in the measured time.",
                f"{errors:.0f} ended in an ignored error." if errors else "Raise --time.",
            )
        return Outcome(Counts(*inside), latencies)

    def stop(self) -> None:
        self._doubles[_STOP] = 1.0

    def latencies(self) -> dict[str, float]:
        words = self._memory.cast("I")
        starts = range(4 * _BLOCK, len(words), 2 * _THREAD)
        histograms = (words[start : start + _BUCKETS] for start in starts)
        running = list(itertools.accumulate(map(sum, zip(*histograms, strict=True))))
        if not (total := running[-1]):
            return {}
        metrics = {"latency_avg_ms": 1000 * sum(self._of_threads(_LATENCY_SUM)) / total}
        for percent in (50, 95, 99):
            bucket = bisect.bisect_left(running, total * percent / 100)
            metrics[f"latency_p{percent}_ms"] = math.exp((bucket + 0.5) / _BUCKETS_PER_E) / 1000
        return metrics
