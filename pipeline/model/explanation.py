"""What differs between two variants in one cell. It is evidence, and no proof of a cause."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from pipeline.model.remedy import Cure
from pipeline.model.sample import Access, Cell

Kind = Literal[
    "function", "counter", "resource", "plan", "variable", "flags", "commit", "wait", "path", "lock"
]
# The kinds that were seen in the servers' work. The others say how the servers were set up.
MEASURED: tuple[Kind, ...] = ("function", "counter", "resource", "plan", "wait", "path", "lock")

# Function names, outermost first. Code without a symbol goes by its file's name, in brackets.
Calls = tuple[str, ...]
UNKNOWN = "[unknown]"
# Follows the name of a function of the kernel's, or stands alone where those are hidden.
KERNEL = "[kernel]"
# What the measured figures are of: one query, or the whole of a timed phase.
PER_QUERY, PER_PHASE = "per query", "in all"


class Wait(StrEnum):
    """What the thread that serves a client can spend its time on."""

    RUNNING = "running"
    CORE = "waiting for a core"
    REDO_LOG = "redo log writes and syncs"
    BINARY_LOG = "binary log writes and syncs"
    READS = "data reads from disk"
    WRITES = "data writes and syncs"
    CHECKPOINT = "checkpoint flushing, for room in the redo log"
    FREE_PAGES = "page flushing, for room in the buffer pool"
    ROWS = "row locks"
    TABLES = "table locks"
    OTHER_LOCKS = "other locks, and sleeps"
    CLIENT = "client and network"
    # At a fixed rate, in place of that. It follows from the others, and can dwarf them.
    QUEUE = "queue, client and network"


SHARES = {
    "running": (Wait.RUNNING,),
    "waiting for a core": (Wait.CORE,),
    "I/O and sync": (
        *(Wait.REDO_LOG, Wait.BINARY_LOG, Wait.READS, Wait.WRITES),
        *(Wait.CHECKPOINT, Wait.FREE_PAGES),
    ),
    "locks": (Wait.ROWS, Wait.TABLES, Wait.OTHER_LOCKS),
    Wait.CLIENT.value: (Wait.CLIENT,),
    Wait.QUEUE.value: (Wait.QUEUE,),
}
# One variant's microseconds an event, in one round.
TimeSplit = Mapping[Wait, float]


@dataclass(frozen=True)
class LockWait:
    """What a blocked thread waited for. What is not known is empty."""

    # The global or static variable that holds the lock, and whether it holds much else.
    variable: str
    is_part: bool
    calls: Calls


# As a TimeSplit is.
LockTimes = Mapping[LockWait, float]


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    name: str
    # Each variant's value, and the finding, as they are shown.
    baseline: str = ""
    candidate: str = ""
    text: str = ""
    # The candidate's figure less the baseline's, per query, or for a wait and a count per event.
    # Times are in microseconds.
    change: float | None = None
    # How telling it is, from 0 to 1. It gives the order, and is no probability.
    weight: float = 0.0


@dataclass(frozen=True)
class CpuProfile:
    """Where one server spent its CPU time in one round."""

    # The number of samples in each stack.
    stacks: Mapping[Calls, int]
    # The CPU time per query that one sample stands for.
    sample_us: float

    @property
    def total_us(self) -> float:
        return sum(self.stacks.values()) * self.sample_us


@dataclass(frozen=True)
class CallGraph:
    """The instructions that one server executed."""

    # By function, without those of the functions that it called.
    own: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    # By caller and function: the number of calls, and all the instructions in them.
    calls: defaultdict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))
    inclusive: defaultdict[tuple[str, str], float] = field(
        default_factory=lambda: defaultdict(float)
    )

    def add(self, other: "CallGraph", weight: float) -> None:
        for name, table in vars(self).items():
            for key, value in getattr(other, name).items():
                table[key] += weight * value


# By a statement's name: its plan for each of the sets of values that were filled in.
Plans = Mapping[str, Sequence[Sequence[Access]]]


@dataclass(frozen=True)
class Stack:
    """A call stack, outermost frame first, and the CPU time per query spent at its end."""

    frames: Calls
    baseline_us: float
    candidate_us: float


@dataclass(frozen=True)
class Explanation(Cure):
    cell: Cell
    baseline: str
    candidate: str
    # Most telling first. Empty when nothing stands out.
    evidence: tuple[Evidence, ...] = ()
    # What could not be looked at, and why.
    notes: tuple[str, ...] = ()
    stacks: tuple[Stack, ...] = ()
    # The cell's verdict in words when this was made, and whether it was faster or slower.
    outcome: str = ""
    changed: bool = False
    profile_rounds: int = 0
    # For each of SHARES, the baseline's and the candidate's microseconds an event.
    time_split: dict[str, tuple[float, float]] = field(default_factory=dict)
    # Of a digest: its text, and the steps of its plan on the baseline and on the candidate.
    statement: str = ""
    plans: tuple[tuple[str, str], ...] = ()
    per: str = PER_QUERY
    # Of counts: each function's own instructions an event, on the baseline and on the candidate.
    instructions: dict[str, tuple[float, float]] = field(default_factory=dict)
