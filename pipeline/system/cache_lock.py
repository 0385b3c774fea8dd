"""Keeps `clean` and the jobs that use the cache apart, whether or not they queue."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from pipeline.system import locks, paths


def _file() -> Path:
    return paths.cache() / "in-use.lock"


def _holding(*, shared: bool, wait: bool) -> contextlib.AbstractContextManager[None]:
    # One that was made under sudo can still be locked on this machine.
    ours = os.access(_file(), os.W_OK) or not _file().exists()
    return locks.holding(_file(), shared=shared, wait=wait, across_machines=ours)


@contextlib.contextmanager
def using() -> Iterator[None]:
    """Around a job. It waits only for a `clean` that is deleting at this moment."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # the job says better what is wrong with its cache
            paths.cache().mkdir(parents=True, exist_ok=True)
            stack.enter_context(_holding(shared=True, wait=True))
        yield


@contextlib.contextmanager
def alone(*, wait: bool = False) -> Iterator[bool]:
    """Gives whether no job uses the cache. If so, none begins before the block ends."""
    with contextlib.ExitStack() as stack:
        free = True
        try:
            stack.enter_context(_holding(shared=False, wait=wait))
        except BlockingIOError:
            free = False
        except OSError:
            if _file().exists():  # else there is no cache, or no room for the file, and so no job
                raise
        yield free
