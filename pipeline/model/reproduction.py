"""A slowdown or a failure as one file of SQL, and what came of it on two new servers."""

from dataclasses import dataclass

from pipeline.model.remedy import Cure
from pipeline.model.run import VariantFacts


@dataclass(frozen=True)
class Outcome:
    """Of the file on one server."""

    variant: VariantFacts
    # Those that it was started with, as they may be shown.
    options: tuple[str, ...]
    # The median of what the file printed, if it did not fail.
    milliseconds: float | None
    error: str
    # What the plain client prints for EXPLAIN.
    plan: str


@dataclass(frozen=True)
class Reproduction:
    run: str
    case: str
    # The verdict of the run, in words.
    verdict: str
    # All of the file but its heading, and the statement in it.
    sql: str
    statement: str
    baseline: Outcome
    candidate: Outcome
    # Whether it showed the failure, or at least half of the run's loss.
    is_verified: bool
    # The candidate's time over the baseline's, in the run and by the file.
    run_factor: float | None
    factor: float | None
    # The length of the statement before it was shrunk.
    original_length: int
    has_real_data: bool
    # Whether only the user's leave to show the real data is lacking for a further try.
    could_try_real_data: bool
    machine: str
    # What a bisection has found, in words.
    culprit: str
    cure: Cure | None
