"""Telling a full disk from a fault of the revision, the server or the workload."""

import contextlib
import errno
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError
from pipeline.system import paths, scratch

# A write that does not fit may leave this much free: InnoDB grows a file by megabytes at a time.
_NEARLY_FULL_BYTES = 16_000_000
_SAYS_SO = re.compile(r"No space left on device|Disk quota exceeded|(?i:err(or|no|code)):? 28\b")


class Full(OSError):
    """Not a SqldynoError, as those are recorded against a variant or a commit, for good."""

    def __init__(self, folder: Path, symptom: str) -> None:
        super().__init__(errno.ENOSPC, f"the disk is full ({symptom.rstrip('.')})", str(folder))

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}. Free some space; `sqldyno clean` can help"


def _room(folder: Path) -> float:
    with contextlib.suppress(OSError):
        found = os.statvfs(folder)
        if found.f_files and not found.f_favail:
            return 0
        if found.f_blocks:  # some file systems tell no size
            return found.f_bavail * found.f_frsize
    return float("inf")


def free_bytes(folder: Path) -> float:
    """On the disk where this folder is, or will be made."""
    return _room(next(each for each in (folder, *folder.absolute().parents) if each.exists()))


def check(error: SqldynoError | OSError) -> None:
    """Raises Full if that explains the error. Ask before scratch files are removed."""
    if isinstance(error, Full):
        return
    ours = (paths.cache(), paths.home(), scratch.short_root(), Path(tempfile.gettempdir()))
    fullest = min(ours, key=_room)
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            where = error.filename2 or error.filename or fullest
            raise Full(where, error.strerror or "") from error
    elif _SAYS_SO.search(error.cause) or _room(fullest) < _NEARLY_FULL_BYTES:
        raise Full(fullest, " ".join(error.cause.split())) from error


@contextlib.contextmanager
def watched(kind: type[Exception] = Exception) -> Iterator[None]:
    """Checks whatever fails in the block. Tools report a full disk in many ways, or just hang."""
    try:
        yield
    except (SqldynoError, OSError) as error:
        if isinstance(error, kind) and not isinstance(error, InputError):
            check(error)
        raise
