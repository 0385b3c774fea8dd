"""Where the threads that serve the clients spend an event's time, from what /proc shows of them.

The scheduler counts the time that a thread ran, and the time that it waited for a core. The rest is
sampled: a blocked thread shows its system call and the file that the call is about, and the process
list shows what stage its statement is in.
"""

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from pipeline.formats.perf_script import Spot
from pipeline.measure import processes
from pipeline.measure.deployments.side import Side
from pipeline.measure.probes import locks, perf
from pipeline.measure.probes.reading import Reading
from pipeline.measure.probes.thread_states import BLOCKED, ThreadSampler
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import LockTimes, LockWait, TimeSplit, Wait
from pipeline.model.sample import Sample
from pipeline.servers import gauges

# Commits wait for the log if at least this share of their time is seen to go to its I/O.
_OF_A_COMMIT = 0.05
# If the threads are blocked for less of their time, their locks are not worth naming.
_WORTH_NAMING = 0.005


def waits(side: Side, reading: Reading) -> contextlib.AbstractContextManager[None]:
    """The probe, which finds an `Observation`. It needs whole runs, as turns hide waiting."""
    observation = reading.found["waits"] = Observation(side, reading.cell.threads)
    return observation.during_window(reading.pace.seconds)


class Observation:
    """Of one side in one round."""

    def __init__(self, side: Side, clients: int) -> None:
        self._side, self._clients, self._sampler = side, clients, ThreadSampler(side)
        self._scheduled: dict[str, tuple[float, float]] = {}
        self._redo_bytes = self._checkpoint_age = 0.0
        self._ours: set[str] = set()
        self._looks: list[tuple[LockWait, float]] = []
        # What could not be found out about the locks, and why.
        self.gaps: list[str] = []

    @contextlib.contextmanager
    def during_window(self, seconds: float) -> Iterator[None]:
        pid = self._side.server.pid
        every = locks.switches_between_stacks(self._side, self._clients, seconds)
        with perf.switches(pid, every, self._has_waited) as recorded, self._sampling():
            yield
        if self._has_waited():
            self._looks, self.gaps = locks.named(pid, self._spots(), recorded)

    def _own(self) -> list[str]:
        """The threads that served the clients."""
        return [t for t in self._sampler.serving - self._ours if self._scheduled.get(t, (0, 0))[0]]

    def _spots(self) -> Counter[Spot]:
        return sum((self._sampler.spots.get(t, Counter()) for t in self._own()), Counter())

    def _has_waited(self) -> bool:
        return self._spots().total() > _WORTH_NAMING * self._sampler.looks * len(self._own())

    @contextlib.contextmanager
    def _sampling(self) -> Iterator[None]:
        side, sampler = self._side, self._sampler
        with side.server_awake():
            try:
                sampler.settle(self._clients)
            except PermissionError as error:
                raise SqldynoError("This user may not see the server's system calls.") from error
            idle = processes.scheduled(side.server.pid)
            self._redo_bytes = gauges.redo_bytes(side.server.counters(), side.server.variables())
            before, done = processes.scheduled(side.server.pid), threading.Event()
        # The threads that answered just now serve sqldyno itself. The first accepts connections.
        self._ours = {t for t in sampler.serving if before.get(t) != idle.get(t)}
        self._ours.add(str(side.server.pid))
        (thread := threading.Thread(target=sampler.sample_until, args=[done])).start()
        try:
            yield
        finally:
            done.set()
            with contextlib.suppress(SqldynoError), side.server_awake():  # it may await an answer
                thread.join()
        for name, (ran, queued) in processes.scheduled(side.server.pid).items():
            earlier = before.get(name, (0, 0))
            self._scheduled[name] = ran - earlier[0], queued - earlier[1]
        self._checkpoint_age = gauges.of(side.counters()).get("checkpoint_age_bytes", 0)

    def lock_times(self, sample: Sample) -> LockTimes:
        """The time that `split` finds the threads blocked for, by what they waited for."""
        times = defaultdict[LockWait, float](float)
        for wait, looks in self._looks:
            seconds = self._scale() * looks * sample.metrics["seconds"] / self._sampler.looks
            times[wait] += 1e6 * seconds / _events(sample)
        return times

    def _scale(self) -> float:
        """The threads that were recognised stand for the others."""
        return max(self._clients / len(self._own()), 1)

    def split(self, sample: Sample, repeats: int) -> TimeSplit:
        sampler, metrics, own = self._sampler, sample.metrics, self._own()
        if not own or not sampler.looks:
            raise SqldynoError(
                "No thread was seen to serve one client. That takes a thread for each connection, "
                "a 64-bit server on x86 or Arm, and the kernel's scheduler statistics."
            )
        scale, each_look = self._scale(), metrics["seconds"] / sampler.looks
        seconds = dict.fromkeys(Wait, 0.0)
        for place, wait in enumerate((Wait.RUNNING, Wait.CORE)):
            seconds[wait] = scale * sum(self._scheduled[t][place] for t in own) / repeats
        seen = sum((sampler.seen.get(thread, Counter()) for thread in own), Counter())
        blocked = scale * each_look * sum(n for (state, _), n in seen.items() if state == BLOCKED)
        unit = self._side.server.dialect.row_lock_unit
        seconds[Wait.ROWS] = min(sample.counters.get("Innodb_row_lock_time", 0) * unit, blocked)
        rest = 1 - seconds[Wait.ROWS] / blocked if blocked else 0
        for (state, io), count in seen.items():
            if isinstance(state, Wait):
                seconds[state] += scale * each_look * count
            else:
                seconds[self._waited_for(io, sample)] += scale * each_look * count * rest
        _explain_by_stage(seconds, {wait: each_look * n for wait, n in sampler.stages.items()})
        events = _events(sample)
        other, whole = Wait.CLIENT, self._clients * metrics["seconds"]
        if "target_tps" in metrics:  # the clients also idle, which is no event's time
            other, whole = Wait.QUEUE, metrics["latency_avg_ms"] / 1000 * events
        seconds[other] = max(whole - sum(seconds.values()), 0)
        return {wait: 1e6 * total / events for wait, total in seconds.items()}

    def _waited_for(self, io: frozenset[str], sample: Sample) -> Wait:
        """A thread that waits for another does not say for which. What the others were doing at
        that moment, and what the counters say was scarce, stand in for that."""
        counters, scarce = sample.counters, None
        used = max(self._checkpoint_age, counters.get("Innodb_os_log_written", 0))
        if counters.get("Innodb_buffer_pool_wait_free"):
            scarce = Wait.FREE_PAGES
        elif used > self._redo_bytes / 2 > 0:
            scarce = Wait.CHECKPOINT
        if scarce and Wait.WRITES in io:
            return scarce
        doing = (wait for wait in (Wait.REDO_LOG, Wait.BINARY_LOG, Wait.READS) if wait in io)
        return next(doing, scarce or Wait.OTHER_LOCKS)


def _events(sample: Sample) -> float:
    return sample.metrics.get("transactions") or sample.metrics["queries"] or 1


def _explain_by_stage(seconds: dict[Wait, float], staged: Mapping[Wait, float]) -> None:
    """Move time out of the other locks, as far as the connections' stages account for it.

    The members of a group commit also wait while its leader is woken, and no I/O is under way.
    """
    log = max((Wait.REDO_LOG, Wait.BINARY_LOG), key=seconds.__getitem__)
    logged = seconds[Wait.REDO_LOG] + seconds[Wait.BINARY_LOG]
    committing = staged.get(Wait.REDO_LOG, 0)
    grouped = max(committing - logged, 0) if logged > _OF_A_COMMIT * committing else 0
    for wait, most in ((Wait.TABLES, staged.get(Wait.TABLES, 0)), (log, grouped)):
        seconds[wait] += (moved := min(most, seconds[Wait.OTHER_LOCKS]))
        seconds[Wait.OTHER_LOCKS] -= moved
