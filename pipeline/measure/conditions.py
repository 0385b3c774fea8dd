"""What is measured, and the conditions that every round of a run shares."""

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from pipeline import servers
from pipeline.builds import Build
from pipeline.formats.dump import SYSTEM_DATABASES, Adapter
from pipeline.measure import processes
from pipeline.measure.dumps import Dump
from pipeline.model.experiment import Experiment
from pipeline.model.metrics import APPLY_RATE, INSTRUCTIONS
from pipeline.model.progress import Progress
from pipeline.model.run import Pace
from pipeline.model.sample import OWN_ENGINE, Cell, Phase, Sample
from pipeline.servers.network import Network
from pipeline.suites.protocol import Client, Target, Workload
from pipeline.system import patience, process
from pipeline.system.scratch import scratch

_OF_A_PHASE = Pace("whole", "a frozen server's disk and timers would go on", 0, 0, 0, 1)
_OF_A_COUNT = Pace("instructions", "--metric is instructions", 0, 0, 0)


@dataclass(frozen=True)
class ReadyVariant:
    """A variant that is ready to start."""

    name: str
    installation: servers.Installation
    config: servers.Config
    build: Build | None = None
    shuffled: bool = False
    # Its own values of the suite's options and variables.
    variables: dict[str, str] = field(default_factory=dict)
    rewrite: dict[str, str] = field(default_factory=dict)
    # None leaves it to the experiment.
    tcp: bool | None = None
    env: dict[str, str] = field(default_factory=dict)
    dumps: tuple[Dump, ...] = ()
    # The last of those, if they are to run after the suite's data is made.
    migration: tuple[Dump, ...] = ()
    adapter: Adapter | None = None
    # Whether it may start on dumps of which some statements were refused.
    partly_loaded: bool = False
    # Whether its servers must shut down cleanly, as only then do they write a training's counts.
    trains: bool = False
    # Whether its deployed servers run under valgrind, which counts their instructions.
    under_valgrind: bool = False
    # True requires TLS of its clients, and False keeps them from it. None leaves it to them.
    tls: bool | None = None
    # With any number, even 0, it is a primary and keeps a binary log. All start as `replica`.
    replicas: int | None = None
    replica: "ReadyVariant | None" = None
    is_replica: bool = False
    # The name of the plan's variant that it was made from, if it is not one of the plan's.
    made_from: str = ""
    # Global variables that are set on its running server, and taken back after the measurement.
    settings: dict[str, str] = field(default_factory=dict)
    # SQL that changes each of its servers' own copy of the data, before anything is measured.
    alterations: tuple[str, ...] = ()

    def derived(self, name: str, **changes: Any) -> "ReadyVariant":
        """A further variant with the same work. If only `settings` change, it needs no restart."""
        return replace(self, name=name, made_from=self.origin, **changes)

    @property
    def origin(self) -> str:
        return self.made_from or self.name

    @property
    def at_start(self) -> "ReadyVariant":
        """Equal for variants that can use one another's servers."""
        return replace(self, name=self.origin, made_from="", settings={})

    @property
    def for_loading(self) -> "ReadyVariant":
        """Its init_sql may be about a dump's tables, and then belongs to the rounds alone."""
        return replace(self, config=self.config.without_init_sql()) if self.dumps else self

    @property
    def unmigrated(self) -> "ReadyVariant":
        return replace(
            self, dumps=self.dumps[: len(self.dumps) - len(self.migration)], migration=()
        )

    @property
    def and_replica(self) -> "tuple[ReadyVariant, ...]":
        """Each kind of server that it starts."""
        return (self, self.replica) if self.replica else (self,)

    @property
    def default_engine(self) -> str:
        return (self.config.engine or "innodb").lower()

    @property
    def count_folders(self) -> list[Path]:
        return self.build.count_folders if self.build else []


@dataclass(frozen=True)
class CellWork:
    cell: Cell
    # By variant. They are one and the same unless an option or a variable is varied. One that was
    # derived need not be listed.
    workloads: Mapping[str, Workload]
    # Whether the run has other cases of its suite, whose parts could have the same names.
    has_siblings: bool = False
    # The events that its client writes for the replicas to apply, with --backlog.
    backlog: int | None = None
    counts_instructions: bool = False

    @property
    def phase(self) -> Phase | None:
        return Phase.APPLY if self.backlog else self.workload.phase

    @property
    def own_pace(self) -> Pace | None:
        if self.counts_instructions:
            return replace(_OF_A_COUNT, self_paced=self.workload.self_paced)
        return _OF_A_PHASE if self.phase else self.workload.own_pace

    @property
    def metric(self) -> str:
        if self.counts_instructions:
            return INSTRUCTIONS
        return APPLY_RATE if self.backlog else self.workload.metric

    @property
    def workload(self) -> Workload:
        """The baseline's."""
        return next(iter(self.workloads.values()))

    def on(self, variant: ReadyVariant) -> Workload:
        return self.workloads[self.name_for(variant)]

    def name_for(self, variant: ReadyVariant) -> str:
        return variant.name if variant.name in self.workloads else variant.origin

    def part_name(self, name: str) -> str:
        case = self.cell.case
        apart = name.startswith(f"{case}/") or not (self.has_siblings or name == case)
        return name if apart else f"{case}/{name}"

    def engine_on(self, variant: ReadyVariant) -> str:
        return variant.default_engine if self.cell.engine == OWN_ENGINE else self.cell.engine

    def sample(self, variant: str, number: int, **fields: Any) -> Sample:
        fields = vars(self.cell) | fields
        return Sample(variant, round=number, host=socket.gethostname(), **fields)


class ClientProcess(Protocol):
    """A `process.Child`, or one on another machine. Then no process here has its `pid`."""

    pid: int
    argv: list[str]

    def send(self, number: signal.Signals) -> None: ...

    def wait(self, timeout: float) -> int | None: ...

    def wait_frozen(self, timeout: float) -> bool: ...


class ClientHost:
    """Where the clients run: here, unless a subclass passes the calls on to another machine."""

    is_here, network = True, Network()

    def __init__(self, cpus: Collection[int] = ()) -> None:
        self._cpus = cpus
        # Of another machine and its tools.
        self.facts: dict[str, Any] = {}

    def reach(self, address: servers.Address) -> None:
        """Raises unless it can connect to this server."""

    @contextlib.contextmanager
    def client(
        self, variant: str, work: CellWork, target: Target, seed: int, log: Path
    ) -> Iterator[tuple[Client, ClientProcess]]:
        """`variant` is a key of the work's `workloads`."""
        target = replace(target, stepped=work.counts_instructions)
        with scratch("client", short=True) as folder:
            command = (client := work.workloads[variant].client(target, folder, seed)).command
            with process.spawn(
                command.argv,
                log=log,
                cwd=command.cwd,
                env=command.env,
                cpus=self._cpus,
                ends_anyway=True,
            ) as child:
                yield client, child

    def usage(self, child: ClientProcess) -> dict[str, float]:
        return processes.usage("client", child.pid)


@dataclass(frozen=True)
class Conditions:
    experiment: Experiment
    limits: servers.Limits = field(default_factory=servers.Limits)
    progress: Progress = field(default_factory=Progress)
    clock: Callable[[], float] = time.monotonic
    # The databases that the run's query logs use. None if it has no log.
    logged: tuple[bytes, ...] | None = None
    client_host: ClientHost = field(default_factory=ClientHost)
    # How many variants may be started or stopped at the same time.
    at_once: int = 1

    def __post_init__(self) -> None:
        patience.seconds(0)  # a wrong value is bad input now, and not a failed sample later

    def uses_tcp(self, variant: ReadyVariant) -> bool:
        return self.experiment.tcp if variant.tcp is None else variant.tcp

    def database(self, variant: ReadyVariant) -> bytes:
        """Where its clients start, and where a dump that names no database is loaded."""
        named = [dump.database for dump in variant.dumps if dump.database not in SYSTEM_DATABASES]
        known = (*named[:1], *(self.logged or ())) if named else ()
        return next(filter(None, known), servers.DATABASE.encode())

    def has_any_sql(self, variant: ReadyVariant) -> bool:
        """A dump or a log may hold any SQL, and some of that has a server connect elsewhere."""
        return bool(variant.dumps) or self.logged is not None

    def serve(
        self,
        variant: ReadyVariant,
        datadir: Path,
        log: Path,
        binary: Path | None = None,
        *,
        deployed: bool = False,
        starting: Callable[[process.Child], AbstractContextManager[object]] | None = None,
    ) -> AbstractContextManager[servers.Server]:
        """Unless it is `deployed`, it is only for preparing or asking, and stands alone."""
        for folder in variant.count_folders:
            folder.mkdir(parents=True, exist_ok=True)
        config, experiment, primary = variant.config, self.experiment, variant.replicas is not None
        replica = variant.is_replica and deployed
        if primary and not deployed:  # a commit might wait for a replica that is not there
            config = replace(config, options=(*config.options, "--skip-log-bin"))
        return servers.start(
            variant.installation,
            config,
            datadir,
            log,
            limits=self.limits,
            tcp=self.uses_tcp(variant),
            tls=variant.tls,
            environment=variant.env,
            binary=binary,
            cpus=experiment.replica_cpus if variant.is_replica else experiment.server_cpus,
            writable=variant.count_folders,
            database=os.fsdecode(self.database(variant)),
            may_connect=replica or not self.has_any_sql(variant),
            network=self.client_host.network if deployed else Network(),
            primary=primary and deployed,
            replica=replica,
            starting=starting,
            under_valgrind=variant.under_valgrind and deployed,
        )
