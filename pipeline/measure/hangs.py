"""Noticing that work with no set time, such as loading data or a counted step, will not end."""

import time
from pathlib import Path

from pipeline.measure import probes
from pipeline.model.errors import SqldynoError
from pipeline.model.units import format_duration
from pipeline.system import patience, process

# Work may take hours, but not this long with server and client idle,
IDLE_SECONDS = 120.0
# nor this long for one query. sql-bench gives an operation ten minutes, and then prints a line.
BUSY_SECONDS = 3600.0
_IDLE_SHARE = 0.005


class HangDetector:
    """Times are on the caller's clock, which starts at 0."""

    def __init__(self, what: str, pids: tuple[int, int], log: Path) -> None:
        self._what, self._pids, self._log = what, pids, log
        self.interval = patience.seconds(IDLE_SECONDS)
        self._busy_limit = patience.seconds(BUSY_SECONDS)
        self._looked_at = self._moved_at = 0.0
        self._used = self._cpu_seconds()
        self._progress: object = None

    def _cpu_seconds(self) -> float:
        return sum(map(probes.cpu_seconds, self._pids))

    def wait(self, child: process.Child) -> int:
        """Gives its exit status, for work that is never frozen."""
        began = time.monotonic()
        while (status := child.wait(self.interval)) is None:
            self.look(time.monotonic() - began)
        return status

    def is_due(self, now: float) -> bool:
        return now - self._looked_at >= self.interval

    def look(self, now: float, queries: float | None = None) -> None:
        """Raises if the work hangs. Where no `queries` are counted, only idleness shows that."""
        before, self._used = self._used, self._cpu_seconds()
        self._looked_at = now
        if queries is not None:
            if (progress := (queries, self._log.stat().st_size)) != self._progress:
                self._progress, self._moved_at = progress, now
                return
            if now - self._moved_at >= self._busy_limit:
                raise self._halt(f"no query has finished for {format_duration(self._busy_limit)}")
        if self._used - before < _IDLE_SHARE * self.interval:
            raise self._halt(f"server and client were idle for {format_duration(self.interval)}")

    def _halt(self, sign: str) -> SqldynoError:
        cause = f"{self._what} has come to a halt: {sign} (log: {self._log})."
        return SqldynoError(cause, patience.REMEDY)
