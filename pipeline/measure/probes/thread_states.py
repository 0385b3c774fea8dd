"""Samples what a server's threads are blocked on, from /proc and the process list."""

import contextlib
import io
import os
import platform
import random
import re
import struct
import threading
import time
import weakref
from collections import Counter
from collections.abc import Container
from pathlib import Path

from pipeline.formats.perf_script import Spot
from pipeline.measure.deployments.side import Side
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import Wait

# A call that a freeze has interrupted goes on as restart_syscall, with the same arguments.
_CALLS = {
    "x86_64": {
        "read": (0, 17, 19, 295),
        "write": (1, 18, 20, 296, 74, 75, 209, 277, 285),
        "poll": (7, 271),
        "sleep": (35, 230),
        "select": (23, 270),
        "futex": (202,),
        "restart": (219,),
        "socket": (44, 45, 46, 47),
    },
    "aarch64": {
        "read": (63, 65, 67, 69),
        "write": (64, 66, 68, 70, 82, 83, 84, 2, 47),
        "poll": (73,),
        "sleep": (101, 115),
        "select": (72,),
        "futex": (98,),
        "restart": (128,),
        "socket": (206, 207, 211, 212),
    },
}
_LOGS = {
    re.compile(r"ib_logfile|#ib_redo|aria_log\."): Wait.REDO_LOG,
    re.compile(r"\.\d{6}$"): Wait.BINARY_LOG,
}
# By the State and the Info of a row of SHOW PROCESSLIST.
_STAGES = {
    re.compile(r"Waiting for .*(table|metadata|global read|backup).* lock", re.I): Wait.TABLES,
    re.compile(r"[^\n]*(commit|query end)|.*\nCOMMIT$", re.I): Wait.REDO_LOG,
}
CLIENT, BLOCKED = "client", "blocked"
# The futex operations that wait until a set time, and the clock of each.
_DEADLINES = {"0x89": time.CLOCK_MONOTONIC, "0x189": time.CLOCK_REALTIME}
_TIMESPEC = struct.Struct("qq")
# SLEEP() sets its timer no further ahead. A later deadline is a time-out that is seldom reached.
_TIMER_SECONDS = 5
# Sampling takes no more than this share of a core.
_INTERVAL, _MOST_EFFORT = 0.004, 0.1
_SETTLE_SECONDS = 0.3


def _close(opened: dict[str, int], living: Container[str]) -> None:
    for thread in [thread for thread in opened if thread not in living]:
        os.close(opened.pop(thread))


class ThreadSampler:
    def __init__(self, side: Side) -> None:
        self._side, self._tasks = side, f"/proc/{side.server.pid}/task"
        calls = _CALLS.get(platform.machine(), {})
        self._kinds = {str(number): kind for kind, own in calls.items() for number in own}
        # By thread. Opening its file costs several times what reading it does, in every turn.
        self._opened: dict[str, int] = {}
        weakref.finalize(self, _close, self._opened, ())
        self.looks = 0
        # By thread: how often it was in each state, beside the I/O that any thread was doing.
        self.seen: dict[str, Counter[tuple[str, frozenset[str]]]] = {}
        # By thread: its call when it was last looked at, and how often it was blocked where.
        self._calls: dict[str, list[str]] = {}
        self.spots: dict[str, Counter[Spot]] = {}
        # Those that have been seen to wait for their client.
        self.serving: set[str] = set()
        # How often a connection was in a stage in which it would wait for this.
        self.stages = Counter[Wait]()

    def _memory(self, thread: str, size: int, address: int) -> bytes:
        with io.FileIO(f"{self._tasks}/{thread}/mem") as file:
            return os.pread(file.fileno(), size, address)

    def _call(self, thread: str) -> list[str]:
        """The number of the system call in which it is blocked, and the arguments."""
        if thread not in self._opened:
            self._opened[thread] = os.open(f"{self._tasks}/{thread}/syscall", os.O_RDONLY)
        call = self._calls[thread] = os.pread(self._opened[thread], 256, 0).decode().split()
        return call

    def state(self, thread: str) -> str | None:
        """None if it is running, or has ended."""
        try:
            number, *arguments = self._call(thread)
            kind = self._kinds.get(number)
            if kind == "socket" or (kind in ("poll", "restart") and arguments[1] == "0x1"):
                return CLIENT
            if kind not in ("read", "write"):
                return None if number == "running" else Wait.READS if number == "-1" else BLOCKED
            file = ""
            with contextlib.suppress(OSError):  # io_submit names none
                file = str(Path(self._tasks, thread, "fd", str(int(arguments[0], 16))).readlink())
        except (FileNotFoundError, ProcessLookupError):
            return None
        if file.startswith(("socket:", "pipe:", "anon_inode:")):
            return CLIENT if file.startswith("socket:") else BLOCKED
        data = Wait.READS if kind == "read" else Wait.WRITES
        return next((wait for name, wait in _LOGS.items() if name.search(file)), data)

    def sleeps(self, thread: str) -> bool:
        """Whether it waits for a timer, and not for another thread."""
        with contextlib.suppress(OSError):
            number, *arguments = self._call(thread)
            kind = self._kinds.get(number)
            if kind in ("futex", "restart") and arguments[1] in _DEADLINES:
                if not (address := int(arguments[3], 16)):
                    return False
                deadline = _TIMESPEC.unpack(self._memory(thread, _TIMESPEC.size, address))
                now = time.clock_gettime(_DEADLINES[arguments[1]])
                return bool(0 < deadline[0] + deadline[1] / 1e9 - now <= _TIMER_SECONDS)
            # The others sleep if they watch no file.
            return kind == "sleep" or (
                kind in ("select", "poll", "restart") and arguments[0] == "0x0"
            )
        return False

    def states(self) -> dict[str, str | None]:
        """In the order in which the threads were started."""
        found = {thread: self.state(thread) for thread in os.listdir(self._tasks)}  # noqa: PTH208
        _close(self._opened, found)
        self.serving.update(thread for thread, state in found.items() if state == CLIENT)
        return found

    def settle(self, clients: int) -> None:
        """With its clients frozen, the server ends the statements in hand, and waits for more."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline and self.states() and len(self.serving) < clients + 2:
            time.sleep(_INTERVAL)

    def sample_until(self, done: threading.Event) -> None:
        effort = 0.0
        with contextlib.suppress(OSError, SqldynoError):  # its round reports a server's death
            # At random times, so as not to keep step with the work.
            while not done.wait(random.uniform(0, 2) * max(_INTERVAL, effort / _MOST_EFFORT)):
                began = time.thread_time()
                if self._side.running and (states := self.states()) and self._side.running:
                    self.looks += 1
                    waits = frozenset(each for each in states.values() if isinstance(each, Wait))
                    for thread, state in states.items():
                        if state and state != CLIENT:
                            self.seen.setdefault(thread, Counter())[state, waits] += 1
                        if state == BLOCKED:
                            _, first, *_, stack_pointer, instruction = self._calls[thread]
                            spot = Spot(*(int(n, 16) for n in (first, stack_pointer, instruction)))
                            self.spots.setdefault(thread, Counter())[spot] += 1
                    self._read_stages()
                effort = time.thread_time() - began

    def _read_stages(self) -> None:
        for row in self._side.server.query("SHOW PROCESSLIST"):
            text = f"{row[6]}\n{row[7]}"
            self.stages.update(wait for stage, wait in _STAGES.items() if stage.match(text))
