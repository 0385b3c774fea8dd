"""Locks on files and folders. The kernel drops them when the holder dies, so none goes stale."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def holding(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Lock an existing file or folder. Without `wait`, a held lock raises BlockingIOError."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether a live process holds the exclusive lock."""
    try:
        with holding(path, shared=True, wait=False):
            return False
    except BlockingIOError:
        return True
    except OSError:
        return False
