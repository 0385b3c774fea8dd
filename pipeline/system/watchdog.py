"""Kills the pipeline's children when the pipeline dies, even by kill -9.

It runs as a script in its own session and reads `+TOKEN SESSION` and `-TOKEN` lines from a pipe.
The pipe closes when the pipeline ends, however it ends. A parent-death signal would not do: it
misses grandchildren and a server that changed user. Only the standard library may be imported.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection


def members(sessions: Collection[int]) -> list[int]:
    """The live processes of these sessions."""
    found = []
    for name in os.listdir("/proc"):  # noqa: PTH208 - pathlib would double the start-up time
        if name.isdigit():
            with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                state, _, _, session = stat.read().rpartition(b")")[2].split()[:4]
                if int(session) in sessions and state != b"Z":
                    found.append(int(name))
    return found


def kill_sessions(sessions: Collection[int]) -> None:
    """SIGKILL ends frozen processes too. Sessions, as ninja gives each job its own group."""
    deadline = time.monotonic() + 30
    while (alive := members(sessions)) and time.monotonic() < deadline:
        for pid in alive:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def main() -> None:
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.SIG_IGN)
    sessions: dict[str, int] = {}
    for line in sys.stdin:
        token, _, session = line[1:].strip().partition(" ")
        if line.startswith("+"):
            sessions[token] = int(session)
        else:
            sessions.pop(token, None)
    kill_sessions(set(sessions.values()))


if __name__ == "__main__":
    main()
