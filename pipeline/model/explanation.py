"""What differs between two variants in one cell. It is evidence, and no proof of a cause."""

from dataclasses import dataclass
from typing import Literal

from pipeline.model.sample import Cell

Kind = Literal["function", "counter", "resource", "plan", "variable", "flags", "commit"]


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    name: str
    # Each variant's value, and the finding, as they are shown.
    baseline: str = ""
    candidate: str = ""
    text: str = ""


@dataclass(frozen=True)
class Stack:
    """A call stack, outermost frame first, and the CPU time per query spent at its end."""

    frames: tuple[str, ...]
    baseline_us: float
    candidate_us: float


@dataclass(frozen=True)
class Explanation:
    cell: Cell
    baseline: str
    candidate: str
    # Most telling first. Empty when nothing stands out.
    evidence: tuple[Evidence, ...] = ()
    # What could not be looked at, and why.
    notes: tuple[str, ...] = ()
    stacks: tuple[Stack, ...] = ()
