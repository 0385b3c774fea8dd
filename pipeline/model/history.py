"""Commits, each measured against one fixed reference."""

from dataclasses import dataclass

from pipeline.model.sample import Cell


@dataclass(frozen=True)
class Point:
    """One commit in one cell. The change is that of `metric`, against the reference."""

    commit: str
    subject: str
    date: str
    cell: Cell
    metric: str = "qps"
    run: str = ""
    change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    # Why it has no figure.
    reason: str | None = None
    # Whether a new level begins here.
    change_point: bool = False
    # For a change point: the new level against the one before it.
    shift_pct: float | None = None
    # What people call the commit: the start of its hash, or its revision number.
    label: str = ""
    tags: tuple[str, ...] = ()
    verdict: str | None = None
    rounds: int = 0


@dataclass(frozen=True)
class History:
    reference: str
    # Oldest commit first.
    points: tuple[Point, ...] = ()
    # For the steps of a bisection: what it concluded, in words.
    verdict: str = ""
    # What the points are: commits, or releases.
    noun: str = "commit"
