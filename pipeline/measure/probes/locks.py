"""Which locks a server's threads waited for, and in which calls.

/proc shows a blocked thread's futex, its instruction and its stack pointer, but not its stack. perf
records the stack at some of the context switches, with the same three registers. So the time comes
from /proc, where a long wait counts in full however rare it is, and the calls come from perf.
"""

import bisect
import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from pipeline.formats.perf_script import Spot, function_name
from pipeline.measure import processes
from pipeline.measure.deployments.side import Side
from pipeline.measure.probes import perf
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import KERNEL, Calls, LockWait
from pipeline.servers import symbols

_STACKS = 800
# A larger variable is an object that may hold several locks.
_LOCK_BYTES = 128
# A perf that may not see the kernel records no switch, and does not say so.
_UNSEEN = (
    "perf recorded no context switch. It sees them only with "
    "`sudo sysctl kernel.perf_event_paranoid=1`, or in a container with CAP_PERFMON."
)


def switches_between_stacks(side: Side, clients: int, seconds: float) -> int:
    """For a window of so many `seconds`, by the rate of context switches in the warm-up."""
    so_far = sum(processes.context_switches(side.server.pid).values())
    expected = so_far / max(side.active, 0.1) * seconds
    # Each thread counts its switches on each core apart, and must get to its first stack.
    wanted = min(max(_STACKS, clients * len(os.sched_getaffinity(0))), 4 * _STACKS)
    # A prime, so as not to keep step with the waits of an event.
    least = max(math.ceil(expected / wanted), 3)
    return next(n for n in range(least, 2 * least) if all(n % k for k in range(2, n)))


def named(
    pid: int, spots: Mapping[Spot, int], recorded: perf.Recording
) -> tuple[list[tuple[LockWait, float]], list[str]]:
    """How often each wait was seen, and what could not be found out. The server must still run."""
    gaps = [] if recorded.samples else [f"No stacks of waits: {recorded.failure or _UNSEEN}"]
    starts, variables, binary = [0], dict[int, symbols.Variable](), Path(f"/proc/{pid}/exe")
    try:
        lines = Path(f"/proc/{pid}/maps").read_bytes().splitlines()
        mapped = {int(line.partition(b"-")[0], 16): line for line in lines}
        starts += mapped
        own = os.fsencode(binary.readlink())
        loaded_at = next(start for start, line in mapped.items() if line.endswith(own))
        variables = symbols.variables(binary, loaded_at, {spot.address for spot in spots})
    except (OSError, StopIteration, SqldynoError) as error:
        gaps.append(f"No names of locks: {' '.join(str(error).split())}")

    def place(spot: Spot) -> tuple[int, int]:
        """The same calls reach the same depth in the stack of any thread."""
        start = starts[bisect.bisect(starts, spot.stack_pointer) - 1]
        return spot.instruction, spot.stack_pointer - start

    seen = defaultdict[tuple[int, int], list[tuple[int, Calls]]](list)
    for _, calls, at in recorded.samples:
        if at:
            seen[place(at)].append((at.address, tuple(c for c in calls if not c.endswith(KERNEL))))
    looks = []
    for spot, count in spots.items():
        variable, near = variables.get(spot.address), seen[place(spot)]
        stacks = Counter(calls for address, calls in near if address == spot.address)
        # A lock on the heap is one of many, such as a page's, that the same calls wait for.
        if not stacks and not variable:
            stacks.update(calls for address, calls in near if address not in variables)
        name = function_name(variable.name) if variable else ""
        is_part = bool(variable and variable.size > _LOCK_BYTES)
        for calls, share in (stacks or Counter({(): 1})).items():
            looks.append((LockWait(name, is_part, calls), count * share / (stacks.total() or 1)))
    return looks, gaps
