"""What a suite tells the pipeline. Suites describe the work; `measure` runs and times it."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from pipeline.model.catalogue import Catalogue
from pipeline.model.digest import DigestFacts, Prepared, Replay
from pipeline.model.errors import InputError
from pipeline.model.histogram import Histogram
from pipeline.model.metrics import is_own
from pipeline.model.progress import Progress
from pipeline.model.run import Pace
from pipeline.model.sample import Caveat, Phase
from pipeline.model.values import Value
from pipeline.servers import Address, Limits
from pipeline.servers.connection import Row
from pipeline.servers.dialect import Dialect
from pipeline.suites.block import Block, alone
from pipeline.system.process import Environment

# A client that is aimed at an address with TLS prints this, with what its connection really had.
TLS_REPORT = re.compile(r"(?m)^sqldyno tls (?P<protocol>\S+) (?P<cipher>\S+)\n")
# A self-paced round can be as short as four of the usual turns. Work that waits has one long turn.
_SELF_PACED_TURN, _WAITING_TURN = 0.005, 0.5
# The `own_pace` of finite work that is timed by a clock of its own.
WHOLE_RUNS = Pace("whole", "the tool's own clock would count frozen time", 0, 0, 0, 1)


@dataclass(frozen=True)
class Request:
    """What the user asked of a suite. None and empty mean the suite's own default."""

    cases: tuple[str, ...] = ()
    rows: int | None = None
    tables: int | None = None
    options: dict[str, str] = field(default_factory=dict)
    smack_rounds: int | None = None
    # The installations of the variants that were built here, in order. None while planning,
    # when nothing may be fetched.
    prefixes: tuple[Path, ...] | None = None
    progress: Progress = field(default_factory=Progress)
    # A suite adds what the user should be told of its reading of the request.
    notes: list[str] = field(default_factory=list)
    # False while a bundle is planned: no script or option of the request may reach a program.
    trusted: bool = True
    # The largest thread count of the experiment, which data that all counts share must allow for.
    most_threads: int = 1
    # They choose among a log's statements. Each log adds the names that it has, by the flag.
    ignored_users: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()
    choices: dict[str, set[str]] = field(default_factory=dict)

    def among(self, names: Collection[str]) -> dict[str, str]:
        """Those of its options."""
        return {name: value for name, value in self.options.items() if name in names}

    def option(self, name: str, default: object, check: Callable[[str], Value]) -> Value:
        try:
            return check(self.options.get(name, str(default)))
        except ValueError as error:
            raise InputError(f"Option {name}: {error}.") from None


@dataclass(frozen=True)
class Described:
    """A suite, a group or a case, for `sqldyno suites`."""

    name: str
    about: str
    members: tuple["Described", ...] = ()


@dataclass(frozen=True)
class Target:
    """The running server that a workload is aimed at, and the cell's part in it."""

    address: Address
    engine: str
    transactional: bool
    threads: int
    # How often a client with `min_seconds` does its work.
    repeats: int = 1
    # Whether the caches are to be empty when the measured time begins.
    cold: bool = False
    dialect: Dialect | None = None
    # For how long a self-paced client works, if not for its `min_seconds`.
    seconds: float | None = None
    # After so many a client ends by itself, where it would otherwise work until it is stopped.
    events: int | None = None
    # Whether the client stops before each statement, and heeds no clock. See `Usual.counting`.
    stepped: bool = False


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Environment
    cwd: Path


class Counting(NamedTuple):
    """How a workload's instructions are counted."""

    # The fewest events that stand for all. With infinity, all of the work is done, and no warm-up.
    least_events: float
    # The names of its parts, by the number that its client gives them.
    parts: Sequence[str] = ()
    # Their weights in the whole, if those are not their numbers of events.
    weights: Sequence[float] = ()


# Events that all send the same statements, those that differ in their values, and a mix.
SAME_EVENTS, LIKE_EVENTS, MIXED_EVENTS = 1, 8, 64


class Folder(NamedTuple):
    """An option that names a folder, which must travel with the experiment."""

    option: str
    # Copies what the suite needs of the first folder into the second.
    copy: Callable[[Path, Path], None]
    # Writes the folder that a workload has, wherever it took that from.
    write: "Callable[[Any, Path], None] | None" = None


class Counts(NamedTuple):
    transactions: float = 0
    queries: float = 0
    errors: float = 0

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(*(now - then for now, then in zip(self, earlier, strict=True)))


@dataclass(frozen=True)
class Part:
    """A further case that one execution gave: an operation, or a query type."""

    case: str
    metrics: dict[str, float]
    marks: tuple[str, ...] = ()
    histogram: Histogram = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    # All the work in the window. Work across an edge counts in part.
    done: Counts
    # Latencies and the like. They replace the pipeline's own, such as `seconds` and `queries`.
    metrics: dict[str, float] = field(default_factory=dict)
    marks: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    # The reason, if the tool found that it could not do the work on this server.
    skipped: str | None = None
    histogram: Histogram = field(default_factory=dict)
    # The rows of EXPLAIN, if the work is one query.
    plan: tuple[Row, ...] = ()
    tls: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Example:
    """A statement as a workload sends it, and those that its connection must send first."""

    name: str
    sql: str
    # Whether every variant must give the same rows for it.
    reads: bool
    session: tuple[str, ...] = ()


class Action(IntEnum):
    # Send a statement, which is measured or compared if the step has a `digest`.
    SEND = 0
    # Send one that prepares the connection, or that chooses its database.
    SET_UP = 1
    USE = 2
    CLOSE = 4
    END = 5


class Step(NamedTuple):
    """Of a log's replay, or of a check. A connection is opened for its first step."""

    action: Action
    connection: int
    sql: bytes = b""
    # The id of its digest or, outside a log, the name of its statement.
    digest: str = ""
    times: int = 1
    # How many of the log's executions each time stands for. With 0 it is not timed.
    weight: float = 1
    # The place of its entry in the log, and the rows that the log says it sent or changed.
    number: int = -1
    rows: int | None = None
    # Of a SEND that executes a prepared statement, and of a SET_UP that prepares or closes one.
    prepared: Prepared | None = None
    # What is sent, untimed, if it fails.
    on_error: bytes = b""


class Questions(NamedTuple):
    """What every variant must answer alike, and after which its tables must hold the same."""

    steps: Sequence[Step] = ()
    # Equal for the variants whose steps have the same drawn values.
    values: object = None


class Client(Protocol):
    """One execution of a load generator, on the active clock.

    It works until told to stop. A finite workload's waits for `open_window`, and ends by itself.
    """

    @property
    def command(self) -> Command: ...

    def ready(self) -> bool:
        """Whether every thread has connected, and is working or waits for the window."""

    def counts(self) -> Counts:
        """The work done so far. Cheap enough to call between turns."""

    def discount(self, seconds: float) -> None:
        """Leave this much frozen time out of the client's clock. Called while it is frozen."""

    def open_window(self, frozen_at: float) -> None:
        """The measured time starts here. It has been frozen since this time.monotonic()."""

    def close_window(self, frozen_at: float) -> None: ...

    def stop(self) -> None:
        """Ask it to end after the work in hand."""

    def outcome(self, output: str) -> Outcome:
        """Once it has ended with status 0, and printed `output`. Raises if the work failed."""


class EndsItself:
    """The usual answers of a client of finite work, whose figures are in its output alone."""

    def ready(self) -> bool:
        return True

    def counts(self) -> Counts:
        return Counts()

    def discount(self, seconds: float) -> None:
        pass

    def close_window(self, frozen_at: float) -> None:
        pass

    def stop(self) -> None:
        pass


@runtime_checkable
class TellsLatencies(Protocol):
    """A client whose latencies can be followed second by second."""

    def latencies(self) -> Histogram:
        """Those of the window so far."""


@runtime_checkable
class AnswersRollCalls(Protocol):
    """A client that can show which of the server's threads serves each of its own."""

    def call_roll(self, places: Collection[int] | None) -> None:
        """Its threads stop between two events, and those at these places ping their connections.
        None lets them work on."""

    def has_answered(self) -> bool: ...

    def thread_ids(self) -> list[int]:
        """Once they have answered."""


class CountsCommits(Protocol):
    """The client of a recovery."""

    def acknowledged(self) -> list[int]:
        """For each thread, the commits that the server has answered."""


def last_words(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return " | ".join(lines[-3:])[-400:] or "it printed nothing"


class TakesRate(Protocol):
    def at_rate(self, rate: int) -> "Workload | None":
        """The same work on the same data, with so many events falling due in a second. None if it
        keeps its own pace, so that --rate cannot apply."""
        return None


class Usual(TakesRate, Protocol):
    """All that a workload may declare beside the core, with the usual answers. A workload inherits
    it, and overrides what differs. The pipeline asks these, and never what class it has."""

    @property
    def metric(self) -> str:
        """The metric that decides the verdict."""
        return "qps"

    @property
    def own_metrics(self) -> Collection[str]:
        """The keys, from `metrics.own`, of the figures that only its tool gives."""
        return [self.metric] if is_own(self.metric) else []

    @property
    def writes(self) -> bool:
        """False only if it is known to leave the data as it was."""
        return True

    @property
    def steady(self) -> bool:
        """Whether it is known that what it writes leaves the same work for its next execution."""
        return False

    @property
    def fixed_rate(self) -> bool:
        """Whether its load follows the wall clock, which a freeze does not stop."""
        return False

    @property
    def finite(self) -> bool:
        """Whether it is a set amount of work. Then it has no warm-up, and no set time."""
        return False

    @property
    def self_paced(self) -> bool:
        """Whether it is finite work whose client warms up, keeps to `min_seconds`, and leaves the
        data as it found it. Then it needs no pilot, and many such cases share a server."""
        return False

    @property
    def own_pace(self) -> Pace | None:
        """How its rounds are run, if it takes no pilot to find that out."""
        if not self.self_paced:
            return None
        seconds, turn = self.min_seconds or 0, _WAITING_TURN if self.waits else _SELF_PACED_TURN
        return Pace("turns", "the suite is made for them", seconds, 0, turn, 1, self_paced=True)

    @property
    def tidies_up(self) -> bool:
        """Whether its client leaves the server as it found it, so that nobody need check that."""
        return self.self_paced

    @property
    def starts_programs(self) -> bool:
        """Whether its client, or the server for it, may start programs or threads as it works.
        These would inherit a single core, so its threads are not placed on one."""
        return self.finite

    @property
    def alternates(self) -> bool:
        """Whether its client has a `baton.Baton` if it has one thread."""
        return False

    @property
    def phase(self) -> Phase | None:
        """What is timed in place of its client, which then only gives the server that work."""
        return None

    @property
    def waits(self) -> bool:
        """Whether self-paced work is known to wait for the disk, which short turns would hide."""
        return False

    @property
    def group(self) -> str:
        """The name under which it is judged together with other cases of its suite, if any."""
        return ""

    @property
    def ending_seconds(self) -> float:
        """How long its client may take, after the measured time, to check the data."""
        return 0.0

    @property
    def min_seconds(self) -> float | None:
        """The default time of a round: a finite workload is repeated until it takes that long."""
        return None

    @property
    def threads(self) -> tuple[int, ...]:
        """Its thread counts, if --threads has no say in them."""
        return ()

    @property
    def defaults(self) -> Mapping[str, object]:
        """Its own choice of `engine`, `threads`, `budget` and `tcp`, if the user names none."""
        return {}

    @property
    def files(self) -> tuple[Path, ...]:
        """The user's files that it reads, the one that --suite names first."""
        return ()

    @property
    def variables(self) -> frozenset[str]:
        """The options in which variants may differ."""
        return frozenset()

    @property
    def data_bytes(self) -> int:
        """A rough size of its data, or 0 if that is not known."""
        return 0

    @property
    def has_own_data(self) -> bool:
        """False if it works on the dumps alone, so that there is nothing to prepare or cache."""
        return True

    @property
    def unread_options(self) -> Collection[str]:
        """Those that it was given, and is known not to read."""
        return ()

    @property
    def known_sql(self) -> str:
        """Its statements, if they are not to be looked for in its options and files."""
        return ""

    @property
    def set_up(self) -> Sequence[str]:
        """The statements that make its data, with a comment for what no statement does."""
        return ()

    @property
    def counting(self) -> Counting | str:
        """How its instructions are counted, or why they cannot be."""
        return "its client cannot be stopped between two statements"

    @property
    def as_log(self) -> "Replays | None":
        """Itself, if it replays a log."""
        return None

    def tool_versions(self) -> dict[str, str]:
        return {}

    def data_key(self, threads: int) -> object:
        """Equal for workloads that can share prepared data on one engine."""
        return "no tables"

    def prepare(self, target: Target, folder: Path) -> Command | None:
        """The command that loads the data. `folder` is empty scratch space."""
        return None

    def cause(self, output: str) -> str:
        """Why one of its commands failed, in a line."""
        return last_words(output)

    def rough_seconds(self, threads: int) -> float:
        """How long finite work may take on an optimised server, for `--plan`; 0 if not known."""
        return 0.0

    def limits(self, threads: int) -> Limits:
        return Limits(connections=threads)

    def skip_reason(self, target: Target) -> str | None:
        """Why it cannot be measured on this server and engine, if so."""
        return None

    def examples(self) -> Sequence[Example]:
        """Its statements with values filled in, where they are known."""
        return ()

    def excerpts(self, part: str, most: int) -> Sequence[Block]:
        """About so many executions of a part, or with "" of any, each of which can stand alone.
        Every variant's list has them in the same order."""
        own = (each for each in self.examples() if part in ("", each.name.partition(", ")[0]))
        return [alone(each.name, each.sql, each.session) for each in own][:most]

    def edited(self, name: str, edit: Callable[[bytes], bytes]) -> "Workload | None":
        """With an edit of the statements that the excerpts of this name are of, if it can be."""
        return None

    def questions(self) -> Questions:
        steps = []
        for number, each in enumerate(each for each in self.examples() if each.reads):
            steps += [Step(Action.SET_UP, number, sql.encode()) for sql in each.session]
            steps += [Step(Action.SEND, number, each.sql.encode(), each.name)]
            steps += [Step(Action.CLOSE, number)]
        return Questions(steps)


class Workload(Usual, Protocol):
    """One validated case of a suite."""

    @property
    def suite(self) -> str: ...

    @property
    def case(self) -> str: ...

    @property
    def options(self) -> dict[str, str]:
        """Those of the request's options that this case takes."""

    @property
    def known_options(self) -> frozenset[str]: ...

    @property
    def facts(self) -> dict[str, str]:
        """All that shapes the work. Results compare only if these are equal."""

    def client(self, target: Target, folder: Path, seed: int) -> Client: ...


class Commits(Protocol):
    """A workload whose phase is a shutdown or a recovery."""

    @property
    def commits(self) -> int:
        """The events that come before it."""

    def survivors(self, acknowledged: Sequence[int]) -> str:
        """A query for how many of these commits are there, and whether all are whole."""


class Replays(Protocol):
    """A workload that replays a log. Before its rounds, it is checked on every variant."""

    @property
    def digests(self) -> tuple[DigestFacts, ...]:
        """Until it has been checked, each has all its executions."""

    @property
    def databases(self) -> Sequence[bytes]:
        """Those that the log names, the most used first."""

    @property
    def warnings(self) -> Sequence[Caveat]: ...

    @property
    def skipped_pct(self) -> float:
        """The share of the log that was asked for, but cannot be replayed."""

    @property
    def reads_only(self) -> bool: ...

    @property
    def replay(self) -> Replay | None:
        """Known once the log has been checked."""

    @property
    def most_statements(self) -> int:
        """That the check or a round may hold."""

    @property
    def mean_bytes(self) -> Mapping[str, float]:
        """Of each digest's statements."""

    @property
    def gaps(self) -> Sequence[str]:
        """The known reasons why a replay lacks writes that the server had."""

    @property
    def has_races(self) -> bool:
        """Whether its connections overlap."""

    def steps(self, replay: Replay, seed: int, chance: int = 0) -> Iterator[Step]:
        """A draw from all of it. Another `chance` changes only what RAND() gives."""

    def every_step(self, seed: int, now: int = 0) -> Iterator[Step]:
        """Each of its statements once. `now` is the time of those that have none."""

    def knowing(self, catalogues: Sequence[Catalogue]) -> "Replays":
        """The log without what the dumps' triggers and routines ran, and with its inserts' ids.
        Its check, and all else that sends its statements, begins with this."""

    @property
    def catalogue(self) -> Catalogue:
        """What of the dumps bears on it, for its `Replay`."""

    @property
    def inner(self) -> tuple[str, ...]:
        """The digests that have lost statements by that."""

    @property
    def connections(self) -> int:
        """The most that it has open at once."""

    def threads_for(self, is_paced: bool) -> int:
        """Those that its connections need to run at once. Unpaced, 1 unless writers overlap."""

    def at_once(self, speed: float) -> Workload:
        """With its connections at once, at this multiple of its pace, or with 0 without pauses."""

    def rewriting(self, rewrite: Mapping[str, str]) -> Workload:
        """The workload that sends this SQL for those of the digests that it has."""

    @property
    def rewritten(self) -> Mapping[str, str]:
        """By digest, the SQL that it sends in its place, without literals."""

    def replaying(self, replay: Replay) -> Workload:
        """The workload whose client does that."""
