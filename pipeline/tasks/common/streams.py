"""Standard streams that may be closed or full, or lose their reader, as in `sqldyno show | head`.

They are replaced as a whole, because Invoke prints to them too.
"""

import fcntl
import io
import os
import select
import sys
from typing import Any


class OutputLost(SystemExit):
    """The result could not be written. What there is to say of that has been said."""


class _Stream(io.FileIO):
    def write(self, data: Any) -> int:
        left = memoryview(data)
        try:
            while left:
                if (written := super().write(left)) is None:  # a full pipe that does not block
                    select.select([], [self], [])
                left = left[written or 0 :]
        except OSError as error:
            if self.fileno() == 1:  # lost progress must not end a run
                if not isinstance(error, BrokenPipeError):
                    remedy = "Send it to a terminal, a pipe, or a file on a disk with room."
                    cause = f"Cannot write to standard output: {error.strerror}."
                    print(f"error: {cause}\n{remedy}", file=sys.stderr)
                raise OutputLost(1) from None
        return len(data)


def guard() -> None:
    for number in range(3):
        try:
            fcntl.fcntl(number, fcntl.F_GETFD)
        except OSError:
            # Else the next file to be opened would get its number. Writing to it still fails.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    for number, name in enumerate(("stdout", "stderr"), 1):
        if (old := getattr(sys, name)) is getattr(sys, f"__{name}__"):
            raw, encoding = _Stream(number, "w", closefd=False), old and old.encoding
            new = io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)
            setattr(sys, name, new)
