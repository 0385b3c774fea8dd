"""Locks on files and folders. The kernel drops them when the holder dies, so none goes stale."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def holding(
    path: Path, *, shared: bool = False, wait: bool = True, across_machines: bool = False
) -> Iterator[None]:
    """Lock an existing file or folder. Without `wait`, a held lock raises BlockingIOError.

    Between NFS clients only the lock of a regular file holds, and it must be open for writing.
    With `across_machines`, `path` is such a file, and is made if need be.
    """
    flags = os.O_RDWR | os.O_CREAT if across_machines else os.O_RDONLY | os.O_NONBLOCK
    descriptor = os.open(path, flags, 0o666)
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
