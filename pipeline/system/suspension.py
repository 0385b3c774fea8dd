"""Noticing that this process was stopped and continued, as by Ctrl-Z and `fg`."""

import ctypes
import functools
import signal
import threading
from collections.abc import Callable


class Suspended(Exception):
    """One side ran on alone meanwhile, so the round is worthless."""


@functools.cache
def _continuations() -> list[None]:
    """Grows by one each time. Only a program's main thread could set a handler for SIGCONT, but
    Linux also ends a wait for no signal at all when the process is continued: see signal(7)."""
    seen: list[None] = []

    def wait() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while ctypes.CDLL(None).sigwaitinfo(ctypes.create_string_buffer(128), None):
            seen.append(None)

    threading.Thread(target=wait, name="sqldyno-suspension", daemon=True).start()
    return seen


def watch() -> Callable[[], None]:
    """Gives a check that raises Suspended if that has happened since this call."""
    before = len(seen := _continuations())

    def check() -> None:
        if len(seen) > before:
            raise Suspended

    return check
