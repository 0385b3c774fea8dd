"""One execution of an experiment, as it is read back from its folder."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pipeline.model.answers import Fault
from pipeline.model.changes import Migration, SchemaChange
from pipeline.model.digest import Replay
from pipeline.model.errors import InputError
from pipeline.model.explanation import Explanation
from pipeline.model.history import History
from pipeline.model.sample import Caveat, Cell, Sample, Schedule
from pipeline.model.slo import LatencyLimit

Status = Literal["complete", "partial", "failed"]
# sysbench's versions differ in this default, so it is pinned. Older records mean it by silence.
IMPLIED = {"rand_type": "special"}
# The fact of a workload that chooses its character set, whatever the server's default is.
CHARSET = "charset"
# Facts that are checksums, which tell a reader nothing, and what each is of.
CHECKSUMS = {
    "scripts": "the scripts",
    "work": "the statements",
    "digest": "the tests",
    "dumps": "the dumps",
}


def stated(facts: dict[str, str]) -> dict[str, str]:
    """A workload's facts in the form in which they are compared, and make keys."""
    return {key: value for key, value in facts.items() if IMPLIED.get(key) != value}


@dataclass(frozen=True)
class Stopping:
    """When to stop: after `rounds` if given, else once decided or after `budget` seconds."""

    rounds: int | None = None
    budget: float = 600.0
    margin_pct: float = 1.0
    # Also measure until a loss of the margin is shown or ruled out (--fail-on-regression).
    gate: bool = False
    # Give verdicts also where the variants did different work (--allow-different-work).
    allow_different_work: bool = False
    # What decides in place of each cell's own metric (--metric).
    metrics: tuple[str, ...] = ()
    # With any, the run searches for the highest load that keeps them all (--slo).
    slo: tuple[LatencyLimit, ...] = ()

    def __post_init__(self) -> None:
        if self.slo and self.metrics:
            cause = "--metric cannot apply to a run with --slo, as the limit on latency decides."
            raise InputError(cause, "Leave it out.")


@dataclass(frozen=True)
class Pace:
    """How a cell's rounds are run. The times are active seconds for each variant."""

    schedule: Schedule
    reason: str
    seconds: float
    warmup: float
    turn: float
    # For work that ends by itself, and so has no set time: how often a round does it.
    repeats: int | None = None
    # Whether its client instead repeats it for `seconds`.
    self_paced: bool = False
    # False if the pilot saw that the warm-up is too short.
    warm: bool = True
    # Whether single clients hand over between their events. Only a long event then has `turn`.
    alternates: bool = False

    def __str__(self) -> str:
        if self.schedule == "instructions":
            return f"instructions are counted under valgrind, as {self.reason}."
        how = f"{self.turn * 1000:.0f} ms turns" if self.schedule == "turns" else "whole runs"
        if self.schedule == "turns" and self.alternates:
            how = "turns between executions"
        if self.self_paced:
            return f"{how}, as {self.reason}; at least {self.seconds:g} s measured in each round."
        if self.repeats:
            times = "once" if self.repeats == 1 else f"{self.repeats} times"
            return f"{how}, as {self.reason}; the work is done {times} in each round."
        return (
            f"{how}, as {self.reason}; {self.warmup:g} s of warm-up and {self.seconds:g} s "
            "measured in each round."
        )


@dataclass(frozen=True)
class CellFacts:
    cell: Cell
    # The metric that decides the verdict, unless others are asked for.
    metric: str = "qps"
    # Everything else that shapes the work (rows, tables, options), to tell two runs apart.
    workload: dict[str, str] = field(default_factory=dict)
    # The name under which its case is judged together with others, if any.
    group: str = ""


@dataclass(frozen=True)
class VariantFacts:
    """What a variant turned out to be. None means unknown, as for an installed server's flags."""

    name: str
    flavour: str = ""
    version: str = ""
    binary: str = ""
    binary_sha256: str = ""
    # The record of a build made here: source, revision, profile and real compiler flags.
    build: dict[str, Any] | None = None
    optimised: bool | None = None
    assertions: bool | None = None
    # Whether each round ran a newly shuffled link of the binary.
    shuffled: bool = False
    template: str = ""
    options: tuple[str, ...] = ()
    # SHOW GLOBAL VARIABLES of the running server.
    variables: dict[str, str] = field(default_factory=dict)
    # The variables to which the user gave a value for this variant alone.
    varied: tuple[str, ...] = ()
    tcp: bool | None = None
    # What was added to the server's environment, and its own values of the suite's options.
    env: dict[str, str] = field(default_factory=dict)
    client_options: dict[str, str] = field(default_factory=dict)
    # The names of the dumps that were loaded into it.
    dumps: tuple[str, ...] = ()
    # The system libraries that it loads, of those that builds look for, and the features they give.
    libraries: dict[str, str] | None = None
    features: tuple[str, ...] = ()
    tls: bool = False
    # The number of its replicas, and what the first of them turned out to be.
    replicas: int = 0
    replica: "VariantFacts | None" = None
    # Whether its name begins with the server as it was typed, which may be a bare folder's name.
    unnamed: bool = False


# A run's `method`. It is raised when the client's own speed or timing changes, which moves a
# server's figures, and also the size of a change in them.
METHOD = 2


@dataclass(frozen=True)
class Run:
    id: str
    started: str = ""
    status: Status = "complete"
    command: tuple[str, ...] = ()
    seed: int = 0
    machine: dict[str, Any] = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    stopping: Stopping = Stopping()
    # The first variant is the baseline.
    variants: tuple[VariantFacts, ...] = ()
    cells: tuple[CellFacts, ...] = ()
    samples: tuple[Sample, ...] = ()
    warnings: tuple[Caveat, ...] = ()
    paces: dict[Cell, Pace] = field(default_factory=dict)
    # The wall time of each closed round, set-up included.
    round_seconds: dict[Cell, tuple[float, ...]] = field(default_factory=dict)
    # False for imported results: a round of one variant has no partner in the others.
    interleaved: bool = True
    explanations: tuple[Explanation, ...] = ()
    history: History | None = None
    # For the cells that replay a query log.
    replays: dict[Cell, Replay] = field(default_factory=dict)
    # For the other cells, how each candidate's answers differed from the baseline's.
    faults: dict[tuple[Cell, str], tuple[Fault, ...]] = field(default_factory=dict)
    # And the rows that each variant read for one of each of their statements, in that check.
    rows_read: dict[tuple[Cell, str], float] = field(default_factory=dict)
    method: int = 1
    migrations: tuple[Migration, ...] = ()
    schema_changes: tuple[SchemaChange, ...] = ()

    def variant(self, name: str) -> VariantFacts:
        return next(each for each in self.variants if each.name == name)

    @property
    def all_faults(self) -> tuple[Fault, ...]:
        """Runs of earlier releases have none of a log's, and no remedies."""
        of_cases = (
            replace(f, variant=f.variant or v) for (_, v), own in self.faults.items() for f in own
        )
        return tuple(
            dict.fromkeys([*(f for r in self.replays.values() for f in r.faults), *of_cases])
        )

    @property
    def metric_keys(self) -> set[str]:
        """Those that it has measured, or was to."""
        planned = {*self.stopping.metrics, *(facts.metric for facts in self.cells)}
        return planned.union(*(sample.metrics for sample in self.samples))
