"""How much memory a process here can get."""

import contextlib
import os
from pathlib import Path


def limit(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the lowest limit of this process's control groups."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers not in ("", "memory"):  # version 2 names none
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (own := Path(group.lstrip("/")), *own.parents):
                with contextlib.suppress(OSError, ValueError):
                    file = root / "sys/fs/cgroup" / controllers / level / name
                    limits.append(int(file.read_bytes()))
    return min(limits)
