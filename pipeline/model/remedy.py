"""What was measured to undo a slowdown, and what was tried in vain."""

from dataclasses import dataclass
from typing import Literal

RemedyKind = Literal["setting", "hint", "statistics", "index"]
# What a setting is never changed at the cost of.
Price = Literal["durability", "answers", "security"]


@dataclass(frozen=True)
class Effect:
    """Of a remedy on other work, against the candidate without it. Positive is faster."""

    case: str
    speed_change_pct: float
    low_pct: float | None
    high_pct: float | None
    # Whether its rounds show that it changed.
    is_shown: bool
    # Of a digest.
    statement: str = ""


@dataclass(frozen=True)
class Remedy:
    kind: RemedyKind | Price
    # What to type.
    change: str
    # The share of the lost time, or of the failing executions. Over 100 beats the baseline.
    recovered_pct: float
    low_pct: float
    high_pct: float
    rounds: int
    why: str = ""
    # Whether `change` has lines for an option file, and not SQL.
    needs_restart: bool = False
    # The rest is for one that bears on all statements. It has the whole case if the loss is that of
    # a part, and the other statements and cells that it slowed, or may have.
    whole: Effect | None = None
    harm: tuple[Effect, ...] = ()
    others_measured: int = 0
    others_unmeasured: int = 0


@dataclass(frozen=True, kw_only=True)
class Cure:
    """All that the search for a remedy found."""

    # The case or the digest whose loss it was, and the statement that shows that loss.
    cured_case: str = ""
    cured_statement: str = ""
    # How the statement fails, if that is what was to be cured.
    error: str = ""
    # Those that the candidate gives for the statement, and that name one of its limits.
    server_warnings: tuple[str, ...] = ()
    # The best first.
    remedies: tuple[Remedy, ...] = ()
    # Settings that cause the loss, but are not offered. The `kind` of each is its price.
    causes: tuple[Remedy, ...] = ()
    # What all the baseline's settings together recover, where the two are different versions.
    defaults: Remedy | None = None
    # In words.
    ruled_out: tuple[str, ...] = ()
    untried: tuple[str, ...] = ()
    remedy_notes: tuple[str, ...] = ()
