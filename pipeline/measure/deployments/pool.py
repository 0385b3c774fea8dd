"""Gives each measurement its servers: new ones, or those of the measurement before it."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant
from pipeline.measure.data.store import DataStore, is_large
from pipeline.measure.deployments import launch
from pipeline.measure.deployments.deployment import Deployment
from pipeline.measure.deployments.lease import Lease
from pipeline.measure.deployments.side import Side, Skipped, with_client
from pipeline.model.errors import SqldynoError
from pipeline.model.run import Pace
from pipeline.servers import Server, capacity
from pipeline.system import disk, memory, together
from pipeline.system.scratch import scratch

# More than a new server needs for itself, with the caches that no option names.
_BESIDE_CACHES = 1_000_000_000
# So many servers may wait for later trials, beside those of the trial in hand.
_MOST_SPARE = 3


class Pool:
    """Servers are kept, frozen, from one cell of a sweep to the next, and from trial to trial.
    Nothing else shares them, so that each round of a cell has its own processes."""

    def __init__(self, conditions: Conditions, store: DataStore) -> None:
        self.conditions, self.store = conditions, store
        self._in_sweep = self._keeps = self._for_trials = False
        # Each with what stops it: the servers that wait, and the sides that go on from a pilot.
        self._waiting: dict[Lease, contextlib.ExitStack] = {}
        self._started: dict[str, tuple[Side, contextlib.ExitStack]] = {}
        self._taking = threading.Lock()

    @contextlib.contextmanager
    def sweep(self, cells: int) -> Iterator[None]:
        self._in_sweep = cells > 1
        try:
            yield
            self.stop()
        finally:
            self._in_sweep = False
            self.stop(at_once=True)

    def begin(
        self,
        work: CellWork,
        group: Sequence[ReadyVariant],
        pace: Pace,
        *,
        alone: bool,
        trial: bool,
        timed: bool = True,
    ) -> bool:
        """Before a group of variants works together. Except in trials, either all go on with their
        servers or none does, so that none has the warmer one. Gives whether all have worked."""
        shares = pace.schedule != "whole" or (alone and work.workload.tidies_up)
        # A primary serves one cell.
        keeps = (
            trial or (shares and self._in_sweep)
        ) and not self.conditions.experiment.has_replicas
        if keeps and trial and self._for_trials and not self._started:
            self._keeps = True
            return self._make_room(work, group)
        kept, wanted = [each.variant for each in self._waiting], [v.at_start for v in group]
        fit = all(kept.count(each) == wanted.count(each) for each in (*kept, *wanted))
        fit = fit and all(each.suits(work, for_trials=trial) for each in self._waiting)
        have_worked = bool(self._started) or any(each.cells for each in self._waiting)
        if have_worked:
            fit = keeps and trial == self._for_trials and (fit or bool(self._started))
        elif (timed or keeps) and any(each.was_asked for each in self._waiting):
            fit = False
        if not fit:
            self.stop()
        self._keeps, self._for_trials = keeps, trial
        return fit and have_worked

    def _make_room(self, work: CellWork, group: Sequence[ReadyVariant]) -> bool:
        """Among the servers of earlier trials. Gives whether each of the group has a used one."""
        missing, spare = [each.at_start for each in group], list[Lease]()
        fitting = [each for each in self._waiting if each.suits(work, for_trials=True)]
        for lease in reversed(fitting):
            if lease.variant in missing:
                missing.remove(lease.variant)
            else:
                spare.append(lease)
        has_room = self.memory_bytes + _BESIDE_CACHES < psutil.virtual_memory().available / 2
        for lease in list(self._waiting):
            if lease not in fitting or lease in spare[_MOST_SPARE * has_room :]:
                with self._waiting.pop(lease):
                    lease.keep_data()
        return not missing

    def most_at_once(self, group: Sequence[ReadyVariant], work: CellWork | None = None) -> int:
        """How many may start together before a pilot has shown the memory that they need."""
        if self.conditions.at_once == 1 or self.conditions.experiment.has_replicas:
            return 1
        sizes = [self.store.cached_bytes(each, work) for each in group]
        caches = capacity.caches_of(option for each in group for option in each.config.asked)
        needed = sum(caches.values()) + sum(2 * size + _BESIDE_CACHES for size in sizes)
        room = min(psutil.virtual_memory().available, memory.limit())
        is_plain = all(sizes) and not is_large(max(sizes, default=0)) and needed < room
        return self.conditions.at_once if is_plain else 1

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self._started)

    def stand_by(
        self,
        variant: ReadyVariant,
        work: CellWork,
        logs: Path | None,
        seed: int,
        look: Callable[[Deployment], None] = lambda deployment: None,
    ) -> None:
        """Start servers as a round would, and let them wait for whatever comes next. `look` sees
        them before anything is set. With no `logs`, their log goes to that of their first use."""
        with contextlib.ExitStack() as stack:
            logs = logs or stack.enter_context(scratch("logs"))
            lease = stack.enter_context(self.leased(variant, work, logs, seed, look))
            if not lease.skip_reason(work):
                with disk.watched():
                    lease.get_ready(work, logs)
            if lease.freeze():
                self._waiting[lease] = stack.pop_all()

    @contextlib.contextmanager
    def served(
        self, variant: ReadyVariant, work: CellWork, logs: Path, *, twin: bool = False
    ) -> Iterator[Server]:
        """A server to ask questions of, which nothing else has used."""

        def is_new(lease: Lease) -> bool:
            return not (twin or lease.cells or lease.was_asked) and lease.suits(
                work, for_trials=True
            )

        with contextlib.ExitStack() as stack:
            if not (lease := self._take(variant, stack, logs, is_new)):
                yield stack.enter_context(self.store.served(variant, work, logs, twin=twin))
                return
            with disk.watched():
                lease.get_ready(work, logs)
                lease.begin(variant.settings, may_go_on=True)
                yield lease.server
            with contextlib.suppress(SqldynoError):  # a new server will show what is wrong
                if lease.left_as_it_was():
                    self._waiting[lease] = stack.pop_all()

    @contextlib.contextmanager
    def tried(
        self, variant: ReadyVariant, work: CellWork, logs: Path, seed: int
    ) -> Iterator[Server]:
        """A server of the trials to ask questions of. Whoever asks leaves it as it was."""
        with contextlib.ExitStack() as stack:
            lease = self._take(variant, stack, logs) or stack.enter_context(
                self.leased(variant, work, logs, seed)
            )
            with disk.watched():
                lease.target(work, logs, cold=False)
                lease.begin(variant.settings, may_go_on=self._keeps)
                yield lease.server
            if self._keeps and self._can_go_on(lease):
                self._waiting[lease] = stack.pop_all()

    def expect(self, pace: Pace) -> bool:
        """During a pilot. The servers stay up for as long as turns seem likely."""
        if pace.schedule != "turns":
            self.stop()
        return self._keeps

    def hand_on(self, variant: str, side: Side, stop: contextlib.ExitStack) -> None:
        """The next measurement goes on with this side, client and all."""
        self._started[variant] = side, stop

    @property
    def memory_bytes(self) -> int:
        used = (each.deployment.usage().get("server_rss_bytes", 0) for each in self._waiting)
        return int(sum(used))

    def stop(self, *, at_once: bool = False) -> None:
        """Stop them all, and keep no other until the next `begin`."""
        self._keeps = False
        waiting, started, self._waiting, self._started = self._waiting, self._started, {}, {}
        with contextlib.ExitStack() as stops:
            for stop in (*waiting.values(), *(stop for _, stop in started.values())):
                stops.push(stop)
            for lease in () if at_once else waiting:
                lease.keep_data()
            closing = [] if at_once else [stop.close for stop in waiting.values()]
            for stopped in together.done(closing, self.conditions.at_once):
                stopped.result()

    @contextlib.contextmanager
    def side(
        self,
        variant: ReadyVariant,
        work: CellWork,
        pace: Pace,
        logs: Callable[[str], Path],
        seed: int,
    ) -> Iterator[Side]:
        """A deployment and its client, which `wait_ready` leaves frozen and ready for a turn."""
        side, stack = self._started.pop(variant.name, (None, contextlib.ExitStack()))
        with stack:
            yield side or stack.enter_context(
                self._launch(variant, work, pace, logs(variant.name), seed)
            )

    @contextlib.contextmanager
    def leased(
        self,
        variant: ReadyVariant,
        work: CellWork,
        logs: Path,
        seed: int,
        look: Callable[[Deployment], None] = lambda deployment: None,
    ) -> Iterator[Lease]:
        """New servers, on the work's data."""
        variant, entry = variant.at_start, self.store.prepared(variant, work, logs)
        with launch.deployed(self.conditions, self.store, variant, entry, logs, seed) as deployment:
            look(deployment)
            yield Lease(variant, deployment, work)

    @contextlib.contextmanager
    def _launch(
        self, variant: ReadyVariant, work: CellWork, pace: Pace, logs: Path, seed: int
    ) -> Iterator[Side]:
        experiment, keeps = self.conditions.experiment, self._keeps
        with contextlib.ExitStack() as stack:
            lease = self._take(variant, stack, logs) or stack.enter_context(
                self.leased(variant, work, logs, seed)
            )
            if reason := lease.skip_reason(work):
                if keeps and lease.freeze():
                    self._waiting[lease] = stack.pop_all()
                raise Skipped(reason)
            with disk.watched():
                target = lease.target(work, logs, cold=experiment.cold_cache)
                target = replace(target, repeats=pace.repeats or 1, seconds=pace.seconds)
                lease.begin(variant.settings, may_go_on=keeps)
                clock = self.conditions.clock
                with with_client(
                    lease.deployment, variant, work, target, logs, seed, clock
                ) as side:
                    side.warnings = lease.warnings(work, experiment)
                    if not work.own_pace:  # else its client waits, so the next can start meanwhile
                        side.wait_ready()
                    yield side
                    if side.failed or side.child.wait(0) != 0:
                        return
            if keeps and self._keeps and self._can_go_on(lease):
                self._waiting[lease] = stack.pop_all()
            else:
                lease.keep_data()

    def _take(
        self,
        variant: ReadyVariant,
        stack: contextlib.ExitStack,
        logs: Path,
        is_wanted: Callable[[Lease], bool] = bool,
    ) -> Lease | None:
        """One that waits, and that the `stack` will stop."""
        with self._taking:
            for lease in list(self._waiting):
                if lease.variant == variant.at_start and is_wanted(lease):
                    stack.push(self._waiting.pop(lease))
                    lease.wake(logs)
                    return lease
        return None

    def _can_go_on(self, lease: Lease) -> bool:
        try:
            return lease.can_go_on(for_trials=self._for_trials)
        except SqldynoError:  # its sample is finished, and a new server will show what is wrong
            return False
