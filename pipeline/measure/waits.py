"""Where the threads that serve the clients spend an event's time, from what /proc shows of them.

The scheduler counts the time that a thread ran, and the time that it waited for a core. The rest is
sampled: a blocked thread shows its system call, and the file that the call is about.
"""

import contextlib
import os
import platform
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.measure.conditions import ReadyVariant
from pipeline.measure.rounds import Round
from pipeline.measure.side import Side
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import TimeSplit, Wait
from pipeline.model.sample import Sample
from pipeline.servers import gauges

# A poll that a freeze has interrupted goes on as restart_syscall, with the same arguments.
_CALLS = {
    "x86_64": {
        "read": (0, 17, 19, 295),
        "write": (1, 18, 20, 296, 74, 75, 209, 277, 285),
        "poll": (7, 271, 219),
        "socket": (44, 45, 46, 47),
    },
    "aarch64": {
        "read": (63, 65, 67, 69),
        "write": (64, 66, 68, 70, 82, 83, 84, 2, 47),
        "poll": (73, 128),
        "socket": (206, 207, 211, 212),
    },
}
_LOGS = {
    re.compile(r"ib_logfile|#ib_redo|aria_log\."): Wait.REDO_LOG,
    re.compile(r"\.\d{6}$"): Wait.BINARY_LOG,
}
_CLIENT, _BLOCKED = "client", "blocked"
# Sampling takes no more than this share of a core.
_INTERVAL, _MOST_EFFORT = 0.004, 0.1
_SETTLE_SECONDS = 0.3


class _Sampler:
    def __init__(self, side: Side) -> None:
        self._side, self._tasks = side, f"/proc/{side.server.pid}/task"
        calls = _CALLS.get(platform.machine(), {})
        self._kinds = {str(number): kind for kind, own in calls.items() for number in own}
        self.looks = 0
        # By thread: how often it was in each state, beside the I/O that any thread was doing.
        self.seen: dict[str, Counter[tuple[str, frozenset[str]]]] = {}
        # Those that have been seen to wait for their client.
        self.serving: set[str] = set()

    def _state(self, thread: str) -> str | None:
        """None if it is running, or has ended."""
        try:
            with open(f"{self._tasks}/{thread}/syscall", "rb", buffering=0) as call:  # noqa: PTH123
                number, *arguments = call.read(256).decode().split()
            kind = self._kinds.get(number)
            if kind == "socket" or (kind == "poll" and arguments[1] == "0x1"):
                return _CLIENT
            if kind not in ("read", "write"):
                return None if number == "running" else Wait.READS if number == "-1" else _BLOCKED
            file = ""
            with contextlib.suppress(OSError):  # io_submit names none
                file = str(Path(self._tasks, thread, "fd", str(int(arguments[0], 16))).readlink())
        except (FileNotFoundError, ProcessLookupError):
            return None
        if file.startswith(("socket:", "pipe:", "anon_inode:")):
            return _CLIENT if file.startswith("socket:") else _BLOCKED
        data = Wait.READS if kind == "read" else Wait.WRITES
        return next((wait for name, wait in _LOGS.items() if name.search(file)), data)

    def states(self) -> dict[str, str | None]:
        found = {thread: self._state(thread) for thread in os.listdir(self._tasks)}  # noqa: PTH208
        self.serving.update(thread for thread, state in found.items() if state == _CLIENT)
        return found

    def settle(self, clients: int) -> None:
        """With its clients frozen, the server ends the statements in hand, and waits for more."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline and self.states() and len(self.serving) < clients + 2:
            time.sleep(_INTERVAL)

    def sample_until(self, done: threading.Event) -> None:
        effort = 0.0
        with contextlib.suppress(OSError):  # the server has died, which its round reports
            # At random times, so as not to keep step with the work.
            while not done.wait(random.uniform(0, 2) * max(_INTERVAL, effort / _MOST_EFFORT)):
                began = time.thread_time()
                if self._side.running and (states := self.states()) and self._side.running:
                    self.looks += 1
                    io = frozenset(each for each in states.values() if isinstance(each, Wait))
                    for thread, state in states.items():
                        if state and state != _CLIENT:
                            self.seen.setdefault(thread, Counter())[state, io] += 1
                effort = time.thread_time() - began

    def scheduled(self) -> dict[str, tuple[float, float]]:
        """By thread, the seconds that it has run, and has waited for a core."""
        found = {}
        for path in Path(self._tasks).glob("*/schedstat"):
            with contextlib.suppress(OSError):
                ran, queued, _ = map(int, path.read_text().split())
                found[path.parent.name] = ran / 1e9, queued / 1e9
        return found


class _Observation:
    """Of one side in one round."""

    def __init__(self, side: Side, clients: int) -> None:
        self._side, self._clients, self._sampler = side, clients, _Sampler(side)
        self._scheduled: dict[str, tuple[float, float]] = {}
        self._redo_bytes = self._checkpoint_age = 0.0

    @contextlib.contextmanager
    def during_window(self) -> Iterator[None]:
        side, sampler = self._side, self._sampler
        try:
            with side.server_awake():
                self._redo_bytes = gauges.redo_bytes(
                    side.server.counters(), side.server.variables()
                )
                sampler.settle(self._clients)
        except PermissionError as error:
            raise SqldynoError("This user may not see the system calls of the server.") from error
        before, done = sampler.scheduled(), threading.Event()
        (thread := threading.Thread(target=sampler.sample_until, args=[done])).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        for name, (ran, queued) in sampler.scheduled().items():
            earlier = before.get(name, (0, 0))
            self._scheduled[name] = ran - earlier[0], queued - earlier[1]
        if not side.failed:
            self._checkpoint_age = gauges.of(side.counters()).get("checkpoint_age_bytes", 0)

    def split(self, sample: Sample, repeats: int) -> TimeSplit:
        sampler, metrics = self._sampler, sample.metrics
        # sqldyno's own connections, and the thread that accepts new ones, have not run.
        own = [t for t in sampler.serving if self._scheduled.get(t, (0, 0))[0] > 0.0005]
        if not (own := [t for t in own if t != str(self._side.server.pid)]) or not sampler.looks:
            raise SqldynoError(
                "No thread was seen to serve one client. That takes a thread for each connection, "
                "a 64-bit server on x86 or Arm, and the kernel's scheduler statistics."
            )
        # Those that were recognised stand for the others.
        scale, each_look = max(self._clients / len(own), 1), metrics["seconds"] / sampler.looks
        seconds = dict.fromkeys(Wait, 0.0)
        for place, wait in enumerate((Wait.RUNNING, Wait.CORE)):
            seconds[wait] = scale * sum(self._scheduled[t][place] for t in own) / repeats
        seen = sum((sampler.seen.get(thread, Counter()) for thread in own), Counter())
        blocked = scale * each_look * sum(n for (state, _), n in seen.items() if state == _BLOCKED)
        seconds[Wait.ROWS] = min(sample.counters.get("Innodb_row_lock_time", 0) / 1000, blocked)
        rest = 1 - seconds[Wait.ROWS] / blocked if blocked else 0
        for (state, io), count in seen.items():
            if isinstance(state, Wait):
                seconds[state] += scale * each_look * count
            else:
                seconds[self._waited_for(io, sample)] += scale * each_look * count * rest
        events = metrics.get("transactions") or metrics["queries"] or 1
        # At a fixed rate the clients also idle, which is no event's time.
        whole = metrics["latency_avg_ms"] / 1000 * events if "target_tps" in metrics else None
        seconds[Wait.CLIENT] = max(
            (whole or self._clients * metrics["seconds"]) - sum(seconds.values()), 0
        )
        return {wait: 1e6 * total / events for wait, total in seconds.items()}

    def _waited_for(self, io: frozenset[str], sample: Sample) -> Wait:
        """A thread that waits for another does not say for which. What the others were doing at
        that moment, and what the counters say was scarce, stand in for that."""
        counters, scarce = sample.counters, None
        used = max(self._checkpoint_age, counters.get("Innodb_os_log_written", 0))
        if counters.get("Innodb_buffer_pool_wait_free"):
            scarce = Wait.FREE_PAGES
        elif used > self._redo_bytes / 2 > 0:
            scarce = Wait.CHECKPOINT
        if scarce and Wait.WRITES in io:
            return scarce
        doing = (wait for wait in (Wait.REDO_LOG, Wait.BINARY_LOG, Wait.READS) if wait in io)
        tables = Wait.TABLES if counters.get("Table_locks_waited") else None
        return tables or next(doing, scarce or Wait.OTHER_LOCKS)


def observe(plain: Round, variants: Sequence[ReadyVariant]) -> list[TimeSplit]:
    """Run `plain` in whole runs, as turns hide waiting. Gives each variant's split, in order."""
    observations: dict[str, _Observation] = {}
    samples: dict[str, Sample] = {}

    def watch(name: str, side: Side) -> contextlib.AbstractContextManager[None]:
        observations[name] = _Observation(side, plain.work.cell.threads)
        return observations[name].during_window()

    def record(sample: Sample) -> None:
        if sample.status != "ok":
            raise SqldynoError(f"{sample.variant} {sample.status}: {sample.reason}")
        if not sample.within:
            samples[sample.variant] = sample

    pace = replace(plain.pace, schedule="whole")
    replace(plain, pace=pace, purpose="profile", watch=watch, record=record).measure(variants, ())
    return [observations[v.name].split(samples[v.name], pace.repeats or 1) for v in variants]
