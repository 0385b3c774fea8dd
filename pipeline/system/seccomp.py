"""Has the kernel keep a child from connecting to anything. See seccomp(2).

The child can still be connected to. Like Landlock, this needs no privileges and holds for root too.
"""

import ctypes
import errno
import platform
import struct
from collections.abc import Callable

from pipeline.model.errors import SqldynoError

# By machine: the number of seccomp(2), and for each architecture that it runs, that of connect(2).
_NUMBERS = {
    "x86_64": (317, {0xC000003E: 42, 0x40000003: 362}),
    "aarch64": (277, {0xC00000B7: 203}),
}
# 32-bit programs on x86 connect through socketcall(2), with this first argument.
_I386, _SOCKETCALL, _CONNECT = 0x40000003, 102, 3
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
# Without this flag, older kernels would also slow the child down, against speculation.
_SET_FILTER, _ALLOW_SPECULATION, _PR_SET_NO_NEW_PRIVS = 1, 4, 38

_libc = ctypes.CDLL(None, use_errno=True)


def no_connecting() -> Callable[[], None]:
    """Gives a function for a child to call before exec."""
    if platform.machine() not in _NUMBERS:
        cause = f"On {platform.machine()}, a server cannot be kept from contacting other hosts."
        raise SqldynoError(cause, "Dumps and query logs need an x86-64 or a 64-bit Arm machine.")
    seccomp, connects = _NUMBERS[platform.machine()]
    rules = [{_ARCHITECTURE: each, _NUMBER: number} for each, number in connects.items()]
    rules.append({_ARCHITECTURE: _I386, _NUMBER: _SOCKETCALL, _FIRST_ARGUMENT: _CONNECT})
    program = []
    for rule in rules:
        for left, (place, value) in zip(range(len(rule), 0, -1), rule.items(), strict=True):
            program += [(_LOAD, 0, 0, place), (_JUMP_IF_EQUAL, 0, 2 * left - 1, value)]
        program.append((_RETURN, 0, 0, _REFUSE))
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))

    def restrict() -> None:
        whole = struct.pack("HP", len(program), ctypes.addressof(code))
        _libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        if _libc.syscall(seccomp, _SET_FILTER, _ALLOW_SPECULATION, whole):
            raise OSError(ctypes.get_errno(), "seccomp")

    return restrict
