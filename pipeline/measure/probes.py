"""What the server, the client and the rest of the machine used while a sample was measured."""

import contextlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil

from pipeline.model.sample import Caveat, Cell


def usage(side: str, pid: int) -> dict[str, float]:
    """Running totals of one process, under their metric names."""
    found: dict[str, float] = {}
    with contextlib.suppress(psutil.Error, AttributeError):  # some kernels keep no I/O counts
        process = psutil.Process(pid)
        found[f"{side}_cpu_seconds"] = cpu_seconds(pid)
        if resident := process.memory_info().rss:  # a client that has ended has none
            found[f"{side}_rss_bytes"] = resident
        io = process.io_counters()
        found |= {f"{side}_read_bytes": io.read_bytes, f"{side}_write_bytes": io.write_bytes}
    return found


def cpu_seconds(pid: int) -> float:
    """With that of the children which it has waited for."""
    try:
        # The process's CPU clock, as clock_getcpuclockid names it. /proc counts in 10 ms ticks.
        own = time.clock_gettime(~pid << 3 | 2)
        return own + float(sum(psutil.Process(pid).cpu_times()[2:4]))
    except (psutil.Error, OSError):
        return 0.0


def peak_memory(pid: int) -> dict[str, float]:
    with contextlib.suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_bytes()):
            return {"server_peak_rss_bytes": 1024 * int(found[1])}
    return {}


def sizes_on_disk(database: Path) -> dict[str, float]:
    """Of the whole datadir, and of one database's folder in it. Holes in a file take no space."""
    return {"disk_bytes": _allocated(database.parent), "table_bytes": _allocated(database)}


def _allocated(folder: Path | str) -> int:
    total = 0
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            total += _allocated(entry.path) if is_folder else 512 * entry.stat().st_blocks
    return total


def context_switches(pid: int) -> dict[str, int]:
    """By thread. The kernel forgets a thread's count when the thread ends."""
    found = {}
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            counts = re.findall(rb"ctxt_switches:\s*(\d+)", path.read_bytes())
            found[path.parent.name] = sum(map(int, counts))
    return found


def queued_seconds(pids: Iterable[int]) -> float:
    """The time for which these processes' threads have been ready to run, but had no core."""
    nanoseconds = 0
    for path in (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")):
        with contextlib.suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9


def threads(pids: Iterable[int]) -> int:
    return sum(1 for pid in pids for _ in Path(f"/proc/{pid}/task").glob("*"))


def used_between(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    return {
        name: value if name.endswith("_rss_bytes") else value - before[name]
        for name, value in after.items()
        if name in before
    }


def changed_counters(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    changes = {name: value - before.get(name, 0) for name, value in after.items()}
    return {name: change for name, change in changes.items() if change}


def idle_writes(cell: Cell, counters: Mapping[str, float]) -> list[Caveat]:
    """On a small table oltp_delete soon deletes nothing, while its rate stays flat."""
    kinds = ("update", "delete", "insert")
    statements = sum(counters.get(f"Com_{kind}", 0) for kind in kinds)
    rows = sum(counters.get(f"Handler_{kind}", 0) for kind in ("update", "delete", "write"))
    if rows >= statements / 2 or cell.is_program:  # whose tests miss rows on purpose
        return []
    message = (
        f"Most writes of {cell.case} changed no row, so it mainly measures look-ups that find "
        "nothing. Try more --rows, or for sysbench --option rand_type=uniform."
    )
    return [Caveat("idle-writes", message)]


class MachineWatch:
    """The CPU time that went elsewhere, on the cores that this process may use."""

    def __init__(self) -> None:
        self._cores = os.sched_getaffinity(0)
        self._before = self._read()

    def _read(self) -> tuple[float, float, float]:
        mine = [t for core, t in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        busy = sum(t.user + t.nice + t.system for t in mine) - time.thread_time()
        return time.monotonic(), busy, sum(t.steal for t in mine)

    def shares(self, measured_cpu_seconds: float) -> dict[str, float]:
        wall, busy, stolen = (a - b for a, b in zip(self._read(), self._before, strict=True))
        capacity = wall * len(self._cores)
        return {
            "other_cpu_pct": 100 * max(busy - measured_cpu_seconds, 0) / capacity,
            "steal_pct": 100 * stolen / capacity,
        }
