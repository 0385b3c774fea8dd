"""Probes: context managers round a variant's measured time, which fill in its `Reading`.

Each is entered while the variant is frozen, after the warm-up, and left before its client ends.
If the variant fails meanwhile, the error is raised inside the probe.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

from pipeline.measure.deployments.side import Side
from pipeline.measure.probes import perf, statements, usual, waits
from pipeline.measure.probes.reading import Reading

# These need the server's connection or its client.
OF_A_SIDE: dict[str, Callable[[Side, Reading], AbstractContextManager[None]]] = {
    "counters": usual.counters,
    "usage": usual.usage,
    "sizes": usual.sizes,
    "gauges": usual.gauges,
    "statements": statements.statements,
    "waits": waits.waits,
}
# These need only the server's process id, and so can also watch it start or stop.
OF_A_PROCESS: dict[str, Callable[[int, Reading], AbstractContextManager[None]]] = {
    "profile": perf.profile,
}
USUAL = ("counters", "usage", "sizes", "gauges")


def around(name: str, side: Side, reading: Reading) -> AbstractContextManager[None]:
    if name in OF_A_PROCESS:
        return OF_A_PROCESS[name](side.deployment.deciding.pid, reading)
    return OF_A_SIDE[name](side, reading)
