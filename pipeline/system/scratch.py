"""Scratch folders, which never outlive their owner by more than one command."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pipeline.model.errors import SqldynoError
from pipeline.system import locks, paths


def short_root() -> Path:
    """This user's private folder with a short path: a socket's may have 107 bytes at most."""
    root = Path(f"/tmp/sqldyno-{os.geteuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    found = root.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise SqldynoError(f"{root} is not a private folder of yours.", "Remove it and try again.")
    return root


def _root(short: bool) -> Path:
    # Beside the cache, so that a finished folder can be published there by renaming it.
    return (short_root() if short else paths.cache()) / "scratch"


@contextlib.contextmanager
def scratch(purpose: str, *, short: bool = False) -> Iterator[Path]:
    """An empty private folder, removed at the end or, after kill -9, by the next `sweep`."""
    root = _root(short)
    root.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with locks.holding(root):
            folder = Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=root))
            stack.enter_context(locks.holding(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def sweep() -> None:
    """Remove the scratch folders whose owner is dead."""
    for root in (_root(short=True), _root(short=False)):
        if root.is_dir():
            with locks.holding(root):
                orphans = [folder for folder in root.iterdir() if not locks.is_held(folder)]
            for folder in orphans:
                shutil.rmtree(folder, ignore_errors=True)
