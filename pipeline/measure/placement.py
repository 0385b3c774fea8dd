"""Wakes a frozen side's threads on random cores.

The kernel keeps a thread near the core that it last ran on. So a client and its server thread can
share a core, or not, for a whole round, which makes a difference of up to a fifth that belongs to
no variant. Drawing their cores again many times in a round averages that out.
"""

import contextlib
import os
import random
from collections.abc import Iterator, Sequence


class Placement:
    def __init__(self, pids: Sequence[int]) -> None:
        self._pids = pids
        # The cores that each thread may use, which it gets back as soon as it has been woken.
        self._allowed: dict[int, list[int]] = {}

    @contextlib.contextmanager
    def redrawn(self) -> Iterator[None]:
        """Enter it while the processes are frozen, and continue them in the block."""
        threads, first = [], not self._allowed
        for pid in self._pids:
            with contextlib.suppress(OSError):  # it has ended
                for thread in map(int, os.listdir(f"/proc/{pid}/task")):  # noqa: PTH208 - quicker
                    if thread not in self._allowed:
                        # A later thread may have been made just then, and inherited a single core.
                        own = list(os.sched_getaffinity(thread)) if first else self._allowed[pid]
                        self._allowed[thread] = own
                    threads.append(thread)
        try:
            for thread in threads:
                _allow(thread, [random.choice(self._allowed[thread])])
            yield
        finally:
            for thread in threads:
                _allow(thread, self._allowed[thread])


def _allow(thread: int, cores: list[int]) -> None:
    try:  # noqa: SIM105 - this runs thousands of times a second
        os.sched_setaffinity(thread, cores)
    except OSError:  # it has ended, or belongs to another user
        pass
