"""One variant in one round: its server and client, and the clock that runs only while they do."""

import contextlib
import math
import signal
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.measure import processes
from pipeline.measure.conditions import CellWork, ClientProcess, ReadyVariant
from pipeline.measure.deployments.deployment import Deployment
from pipeline.measure.deployments.placement import Placement
from pipeline.measure.processes import HangDetector
from pipeline.model.errors import SqldynoError
from pipeline.model.sample import Caveat
from pipeline.model.units import format_duration
from pipeline.suites.baton import Alternates
from pipeline.suites.protocol import TLS_REPORT, AnswersRollCalls, Client, Outcome, Target, Workload
from pipeline.system import disk, files, patience, process

START_SECONDS = 120
END_SECONDS = 30
# A thread stops only after the system call that it is in, and an fsync can take a while.
FREEZE_SECONDS = 120
# Unless its pairs of threads are known, a side is placed again after this much work.
PLACEMENT_SECONDS = 0.03
# A client that takes longer to answer is in slow events, for which placement matters little.
_ROLL_CALL_SECONDS = 0.1


class Skipped(Exception):
    """The workload cannot be measured on this server, for the reason given."""


class Side:
    """Made while running. Between calls of `resume` and `freeze` the active clock ticks."""

    def __init__(
        self,
        deployment: Deployment,
        workload: Workload,
        client: Client,
        child: ClientProcess,
        log: Path,
        clock: Callable[[], float],
        *,
        one_client: bool = False,
    ) -> None:
        self.deployment, self.client, self.child = deployment, client, child
        self.server = server = deployment.server
        self.workload, self._log, self._clock = workload, log, clock
        # Whether its client may end by itself.
        self.is_finite = workload.finite
        self.warnings: list[Caveat] = []
        # None until its client is ready.
        self.start_seconds: float | None = None
        self.baton = client.baton if isinstance(client, Alternates) else None
        # The times for which it has run, rests included, and been frozen.
        self._ran = self._frozen = 0.0
        self.running = True
        # Whether a finite client has done its work.
        self.ended = False
        self.failed = False
        self._pids = server.pid, child.pid
        self._detector = HangDetector("The work", self._pids, log, workload.cause)
        self._placement, self._one_client = Placement(*self._pids), one_client
        self._may_move = deployment.host.is_here and not workload.starts_programs
        self._placed = -math.inf
        self._freeze_limit = patience.seconds(FREEZE_SECONDS)
        # When it was last frozen or resumed.
        self.since = self._clock()

    @property
    def active(self) -> float:
        now = self._clock() if self.running else self.since
        rested = self.baton.rested(now - self._frozen) if self.baton else 0
        return self._ran + now - self.since - rested

    @property
    def in_event(self) -> float:
        """While it alternates: for how long its client has been at the event in hand."""
        return self.baton.in_event(self._clock() - self._frozen) if self.baton else 0

    def freeze(self) -> None:
        if self.running:
            # The server too: left running, it would flush during another side's turn.
            self._freeze_server()
            self.child.send(signal.SIGSTOP)
            stopped = self.child.wait_frozen(self._freeze_limit)
            now = self._clock()
            self._ran += now - self.since
            self.running, self.since = False, now
            if not stopped:
                raise self._stuck("client")
            self._await_server()

    def _freeze_server(self) -> None:
        if self.deployment.may_freeze:
            self.server.child.send(signal.SIGSTOP)

    def _await_server(self) -> None:
        if self.deployment.may_freeze and not self.server.child.wait_frozen(self._freeze_limit):
            raise self._stuck("server")

    def _stuck(self, which: str) -> SqldynoError:
        return SqldynoError(
            f"The {which} hangs: it did not stop within {format_duration(self._freeze_limit)} "
            "of a signal. It may be waiting for a disk, or be held by a debugger.",
            patience.REMEDY,
        )

    def resume(self) -> None:
        if not self.running:
            now = self._clock()
            self.client.discount(now - self.since)
            self._frozen += now - self.since
            self.running, self.since = True, now
            self.server.child.send(signal.SIGCONT)
            self.child.send(signal.SIGCONT)

    def work(self, seconds: float) -> None:
        """Run for this long, and stay running. Raises if the client or the server has failed."""
        self.resume()
        status = self.child.wait(seconds)
        if status == 0 and self.is_finite:
            self.ended = True
            self.freeze()
        elif status is not None:
            raise self._failure(status)
        elif self.is_finite and self._detector.is_due(self.active):
            self._detector.look(self.active, self.client.counts().queries)

    def take_turn(self, seconds: float, freeze: Callable[[], None] | None = None) -> None:
        """`freeze` ends the turn in place of the side's own."""
        self.hold(set)
        moves = not self._one_client and (self._placement.pairs or self._is_due_to_move())
        with self._placement.waking() if moves else contextlib.nullcontext():
            self.resume()
        self.work(seconds)
        (freeze or self.freeze)()

    def hold(self, serving: Callable[[], Collection[int]]) -> None:
        """Places a single client. `serving` gives the server's threads that have a connection."""
        if self._one_client and self._is_due_to_move():
            self._placement.hold(serving())

    def kept_clear(self) -> contextlib.AbstractContextManager[None]:
        """Round the turns of a round."""
        is_held = self._one_client and self._may_move
        return self._placement.kept_clear() if is_held else contextlib.nullcontext()

    def _is_due_to_move(self) -> bool:
        # The first moves come sooner, as they cannot yet tell which threads do the work.
        if not self._may_move or self.active - self._placed < min(PLACEMENT_SECONDS, self._placed):
            return False
        self._placed = self.active
        return True

    def _find_pairs(self, client: AnswersRollCalls) -> None:
        def call(places: Collection[int]) -> None:
            client.call_roll(places)
            deadline = self.active + _ROLL_CALL_SECONDS
            while not client.has_answered():
                self.work(0.001)
                if self.active > deadline or self.ended:
                    raise TimeoutError

        with contextlib.suppress(TimeoutError):
            call([])
            self._placement.find_pairs(client.thread_ids(), call)
        client.call_roll(None)

    def usage(self) -> dict[str, float]:
        return self.deployment.usage() | self.deployment.host.usage(self.child)

    def cpu_seconds_since(self, usage: dict[str, float]) -> float:
        """Those that it has used on this machine."""
        used = processes.used_between(usage, self.usage())
        if not self.deployment.host.is_here:
            used.pop("client_cpu_seconds", None)
        return sum(value for name, value in used.items() if name.endswith("_cpu_seconds"))

    def server_cpu_seconds(self) -> float:
        return processes.cpu_seconds(self.server.pid)

    def queued_seconds(self) -> float:
        each = map(processes.scheduled, self._pids)
        return sum(queued for threads in each for _, queued in threads.values())

    def threads(self) -> int:
        return sum(len(processes.threads(pid)) for pid in self._pids)

    def counters(self) -> dict[str, float]:
        with self.server_awake():
            return self.deployment.counters()

    @contextlib.contextmanager
    def server_awake(self) -> Iterator[None]:
        """Enter it while frozen: the server alone is woken, so that no load runs meanwhile."""
        self.server.child.send(signal.SIGCONT)
        try:
            yield
        finally:  # one that does not answer must not run on beside the other sides
            self._freeze_server()
        self._await_server()

    def open_window(self) -> None:
        self.client.open_window(self.since)
        self.deployment.open_window(self.since)

    def close_window(self) -> None:
        self.client.close_window(self.since)
        self.deployment.close_window(self.since)

    def wait_ready(self) -> None:
        if self.start_seconds is not None:
            return
        limit, self.since = patience.seconds(START_SECONDS), self._clock()
        while not self.client.ready():
            self.work(0.001)
            if self.ended:
                raise self._failure(0)
            if self.active > limit:
                cause = f"The client did not start in {format_duration(limit)} (log: {self._log})."
                raise SqldynoError(cause, patience.REMEDY)
        started = self.active
        # At a fixed rate, the pause would leave a queue.
        has_pairs = self._may_move and not (self._one_client or self.workload.fixed_rate)
        if has_pairs and isinstance(self.client, AnswersRollCalls):
            self._find_pairs(self.client)
        self.freeze()
        self.start_seconds, self._ran = started, 0.0

    def end(self) -> None:
        """Let the client end. A hang shows here, and must not pass for a low rate."""
        self.client.stop()
        self._placement.release()
        self.resume()
        status = self.child.wait(
            limit := patience.seconds(END_SECONDS + self.workload.ending_seconds)
        )
        if status is None:
            raise SqldynoError(
                f"The client was still at work {format_duration(limit)} after the end: the server "
                f"or the client hangs, or one transaction takes that long (log: {self._log}).",
                patience.REMEDY,
            )
        if status or self.server.failure():
            raise self._failure(status)

    def finish(self) -> Outcome:
        self.end()
        output = files.read_log(self._log)
        try:
            outcome = self.client.outcome(TLS_REPORT.sub("", output))
        except SqldynoError as error:
            raise SqldynoError(f"{error.cause} (log: {self._log})", error.remedy) from error
        if outcome.skipped:
            raise Skipped(outcome.skipped)
        outcome = replace(outcome, metrics=outcome.metrics | self.deployment.finish())
        if not self.server.address.certificates:
            return outcome
        if not (tls := TLS_REPORT.search(output)):
            raise SqldynoError(f"The client did not show that it used TLS (log: {self._log}).")
        return replace(outcome, tls=tls.groupdict())

    def _failure(self, status: int) -> SqldynoError:
        # A client sees its connection break a moment before the server's exit shows.
        self.server.child.wait(0.5)
        if crashed := self.server.failure():
            return SqldynoError(crashed)
        if status == 0:
            return SqldynoError(
                f"The client ended by itself after {format_duration(self.active)}.",
                "A script must keep working for the whole of --warmup and --time.",
            )
        cause = self.workload.cause(files.read_log(self._log))
        cause = f"The client {process.describe_exit(status)}: {cause} (log: {self._log})"
        return SqldynoError(self.server.with_advice(cause))


@contextlib.contextmanager
def with_client(
    deployment: Deployment,
    variant: ReadyVariant,
    work: CellWork,
    target: Target,
    logs: Path,
    seed: int,
    clock: Callable[[], float],
) -> Iterator[Side]:
    log = logs / "client.log"
    with (
        deployment.under_load(),
        deployment.host.client(work.name_for(variant), work, target, seed, log) as (client, child),
        disk.watched(),
    ):
        # A scenario may have groups of clients beside those that the cell counts.
        alone = target.threads == 1 and not (
            isinstance(client, AnswersRollCalls) and len(client.thread_ids()) > 1
        )
        yield Side(deployment, work.on(variant), client, child, log, clock, one_client=alone)
