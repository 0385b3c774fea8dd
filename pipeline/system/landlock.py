"""Has the kernel limit where a child may write. See landlock(7).

It needs no privileges, holds for root too, and is checked when a file is opened, not on each write.
"""

import contextlib
import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

# The system calls' numbers on every current architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _PR_SET_NO_NEW_PRIVS = 1, 1, 38
_WRITE_FILE, _MAKE_SYMLINK, _MOVE, _TRUNCATE = 1 << 1, 1 << 12, 1 << 13, 1 << 14
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """0 if the kernel has no Landlock, or it is turned off or filtered out."""
    return max(int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)), 0)


@contextlib.contextmanager
def only_writing(places: Iterable[Path]) -> Iterator[Callable[[], None]]:
    """Gives a function for a child to call before exec. After it, the child and its descendants
    can change only these files and what is in these folders, and can make no symbolic link."""
    known = version()
    rights = _WRITE_FILE | _REMOVE_AND_MAKE | _MOVE * (known >= 2) | _TRUNCATE * (known >= 3)
    rules = _checked(
        _libc.syscall(_CREATE_RULESET, struct.pack("Q", rights), ctypes.c_size_t(8), 0)
    )

    def restrict() -> None:
        _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_libc.syscall(_RESTRICT_SELF, rules, 0))

    with contextlib.ExitStack() as stack:
        stack.callback(os.close, rules)
        for place in places:
            stack.callback(os.close, handle := os.open(place, os.O_PATH))
            allowed = rights & (~_MAKE_SYMLINK if place.is_dir() else _WRITE_FILE | _TRUNCATE)
            rule = struct.pack("=Qi", allowed, handle)
            _checked(_libc.syscall(_ADD_RULE, rules, _PATH_BENEATH, rule, 0))
        yield restrict


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), f"Landlock: {os.strerror(number)}")
    return result
