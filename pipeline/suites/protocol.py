"""What a suite tells the pipeline. Suites describe the work; `measure` runs and times it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from pipeline.servers import Address, Limits
from pipeline.system.process import Environment


@dataclass(frozen=True)
class Request:
    """What the user asked of a suite. None and empty mean the suite's own default."""

    cases: tuple[str, ...] = ()
    rows: int | None = None
    tables: int | None = None
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    """The running server that a workload is aimed at, and the cell's part in it."""

    address: Address
    engine: str
    transactional: bool
    threads: int


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Environment
    cwd: Path


class Counts(NamedTuple):
    transactions: float = 0
    queries: float = 0
    errors: float = 0

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(*(now - then for now, then in zip(self, earlier, strict=True)))


class Client(Protocol):
    """One execution of a load generator. It works until told to stop, on the active clock."""

    @property
    def command(self) -> Command: ...

    def ready(self) -> bool:
        """Whether every thread has connected and is working."""

    def counts(self) -> Counts:
        """The work done so far. Cheap enough to call between turns."""

    def discount(self, seconds: float) -> None:
        """Leave this much frozen time out of the client's clock. Called while it is frozen."""

    def open_window(self, frozen_at: float) -> None:
        """The measured time starts here. It has been frozen since this time.monotonic()."""

    def close_window(self, frozen_at: float) -> None: ...

    def inside(self) -> Counts:
        """Once it has ended: the work in the window. Work across an edge counts in part."""

    def stop(self) -> None:
        """Ask it to end after the work in hand."""

    def latencies(self) -> dict[str, float]:
        """The latency metrics of the transactions that ended in the window."""


class Workload(Protocol):
    """One validated case of a suite."""

    @property
    def suite(self) -> str: ...

    @property
    def case(self) -> str: ...

    @property
    def metric(self) -> str:
        """The metric that decides the verdict."""

    @property
    def writes(self) -> bool:
        """False only if it is known to leave the data as it was."""

    @property
    def fixed_rate(self) -> bool:
        """Whether its load follows the wall clock, which a freeze does not stop."""

    @property
    def options(self) -> dict[str, str]:
        """Those of the request's options that this case takes."""

    @property
    def known_options(self) -> frozenset[str]: ...

    @property
    def facts(self) -> dict[str, str]:
        """All that shapes the work. Results compare only if these are equal."""

    @property
    def data_bytes(self) -> int:
        """A rough size of its data, for `--plan`."""

    def tool_versions(self) -> dict[str, str]: ...

    def limits(self, threads: int) -> Limits: ...

    def data_key(self, threads: int) -> object:
        """Equal for workloads that can share prepared data on one engine."""

    def prepare(self, target: Target, folder: Path) -> Command | None:
        """The command that loads the data. `folder` is empty scratch space."""

    def client(self, target: Target, folder: Path, seed: int) -> Client: ...

    def cause(self, output: str) -> str:
        """Why one of its commands failed, in a line."""
