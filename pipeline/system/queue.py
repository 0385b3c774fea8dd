"""The machine's queue: one benchmark or build at a time, in order, across accounts.

A ticket is a world-readable file that its owner keeps locked. The oldest locked ticket has the
machine. A dead owner's ticket is unlocked, so nobody waits for it.
"""

import contextlib
import getpass
import os
import time
from collections.abc import Iterator
from pathlib import Path

from pipeline.model.errors import SqldynoError
from pipeline.model.progress import Progress
from pipeline.system import cache_lock, locks

_held_throughout = False


def _folder() -> Path:
    folder = Path(os.environ.get("SQLDYNO_QUEUE") or "/tmp/sqldyno-queue")
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise SqldynoError(
            f"The machine's queue, {folder}, is not open to you.",
            f"Have its owner run `chmod 1777 {folder}`, or skip the queue with --no-queue.",
        )
    return folder


def _owner() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def _live_tickets(folder: Path) -> list[tuple[Path, str]]:
    live = []
    with locks.holding(folder):
        for ticket in sorted(folder.glob("*.ticket")):
            with contextlib.suppress(OSError):  # gone by now, or another account's to remove
                if locks.is_held(ticket):
                    live.append((ticket, os.fsdecode(ticket.read_bytes())[:200] or "a job"))
                else:
                    ticket.unlink()
    return live


@contextlib.contextmanager
def reserve_machine(job: str, progress: Progress, *, skip: bool = False) -> Iterator[None]:
    """Wait until the machine is ours. With `skip`, go at once; later jobs still wait for us."""
    # Also while it waits, as its plan may name a cached build.
    with cache_lock.using(), turn(job, progress, skip=skip):
        yield


@contextlib.contextmanager
def turn(job: str, progress: Progress, *, skip: bool = False) -> Iterator[None]:
    """The place in the queue alone, which does not keep `clean` from the cache."""
    if _held_throughout:
        yield
        return
    with contextlib.ExitStack() as stack:
        try:
            folder = _folder()
        except SqldynoError:
            if not skip:
                raise
            yield
            return
        with locks.holding(folder):
            mine = folder / f"{time.monotonic_ns():020d}-{os.getpid()}.ticket"
            mine.touch(exist_ok=False)
            with contextlib.suppress(OSError):  # on a full disk, `clean` must still get its place
                since = time.strftime("%X")
                mine.write_text(f"{job} by {_owner()} (pid {os.getpid()}, since {since})")
            stack.callback(mine.unlink, missing_ok=True)
            mine.chmod(0o644)
            stack.enter_context(locks.holding(mine))
        said = None
        while ahead := [text for ticket, text in _live_tickets(folder) if ticket < mine]:
            if skip:
                progress.warn(f"Running beside {ahead[0]}; each will disturb the other's figures.")
                break
            if ahead != said:
                progress.waiting(
                    f"Waiting for {ahead[0]}; {len(ahead)} ahead in this machine's queue. "
                    "--no-queue skips it.",
                    f"In the queue, with {len(ahead)} ahead",
                )
                said = ahead
            time.sleep(0.25)
        progress.status("")
        yield


@contextlib.contextmanager
def reserve_throughout(job: str, progress: Progress, *, skip: bool = False) -> Iterator[None]:
    """Keep the machine also for all that this process queues meanwhile."""
    global _held_throughout
    with reserve_machine(job, progress, skip=skip):
        _held_throughout = True
        try:
            yield
        finally:
            _held_throughout = False
