"""One round: a cell measured once on every variant, in turns or in whole runs."""

import contextlib
import functools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.measure import processes
from pipeline.measure.checks import query_plans
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.deployments.pool import Pool
from pipeline.measure.deployments.side import Side, Skipped
from pipeline.measure.probes.reading import Reading
from pipeline.measure.rounds.rotation import Rotation
from pipeline.measure.rounds.window import Window
from pipeline.model.errors import SqldynoError
from pipeline.model.experiment import Experiment
from pipeline.model.run import Pace
from pipeline.model.sample import NOT_WARM, Cell, Purpose, Sample
from pipeline.servers import Server
from pipeline.system import disk, together

# What is done with each variant in place of timing its load: a pilot, a check, or a phase.
Script = Callable[["Round", ReadyVariant], None]


def load_seed(experiment: Experiment, cell: Cell, number: int) -> int:
    """One for all variants, so that they are asked the same queries."""
    draw = random.Random(f"{experiment.seed or 0} {cell.suite} {cell} round {number}")
    return draw.randrange(1, 2**31)


class Samples(list[Sample]):
    """Those of one round, in the order in which they were finished."""

    def __init__(self) -> None:
        # By variant and probe, what the probes found beside the samples.
        self.found: dict[str, dict[str, Any]] = {}
        # Whether turns hid waiting, so that the samples must not count.
        self.hid_waiting = False

    def of(self, variant: str) -> Sample:
        """That of the whole case. Raises if the variant failed or was skipped."""
        sample = next(s for s in reversed(self) if s.variant == variant and not s.within)
        if sample.status != "ok":
            raise SqldynoError(f"{variant} {sample.status}: {sample.reason}")
        return sample


@dataclass
class Round:
    """`Session.measure` makes it, and says what its fields mean."""

    pool: Pool
    work: CellWork
    pace: Pace
    probes: Sequence[str]
    number: int
    purpose: Purpose
    logs: Callable[[str], Path]
    record: Callable[[Sample], None]

    def __post_init__(self) -> None:
        self.experiment, self.samples = self.pool.conditions.experiment, Samples()
        self.seed = load_seed(self.experiment, self.work.cell, self.number)
        self._random = random.Random(f"{self.seed} order")
        self._live: dict[str, Side] = {}
        self._windows: dict[str, Window] = {}
        self._schedule = self.pace.schedule

    def ordered(self, variants: Sequence[ReadyVariant]) -> list[ReadyVariant]:
        """By a fresh coin in every round. The intervals rest on that."""
        return self._random.sample(variants, len(variants))

    def begin(self, group: Sequence[ReadyVariant], *, alone: bool) -> bool:
        trial = self.purpose == "trial"
        return self.pool.begin(self.work, group, self.pace, alone=alone, trial=trial)

    def stand_by(self, variants: Sequence[ReadyVariant]) -> list[ReadyVariant]:
        """Before a script that starts clients. Gives those that have not failed to start."""
        pool, trial, left = self.pool, self.purpose == "trial", []
        pool.begin(
            self.work,
            variants,
            self.pace,
            alone=len(variants) == 1,
            trial=trial,
            timed=bool(self.work.phase),
        )
        most = pool.most_at_once(variants, self.work) if self.pace.schedule != "whole" else 1
        if most == 1 or not pool.is_empty:
            return list(variants)
        starts = [
            functools.partial(pool.stand_by, each, self.work, self.logs(each.name), self.seed)
            for each in variants
        ]
        for variant, started in zip(variants, together.done(starts, most), strict=True):
            with self.failing(variant.name):
                started.result()
                left.append(variant)
        return left

    def side(self, variant: ReadyVariant) -> contextlib.AbstractContextManager[Side]:
        return self.pool.side(variant, self.work, self.pace, self.logs, self.seed)

    def server(
        self, variant: ReadyVariant, *, twin: bool = False
    ) -> contextlib.AbstractContextManager[Server]:
        """One to ask questions of, with no client. A `twin`'s data is prepared once more."""
        if self.purpose == "trial":
            self.begin([variant], alone=True)
            return self.pool.tried(variant, self.work, self.logs(variant.name), self.seed)
        return self.pool.served(variant, self.work, self.logs(variant.name), twin=twin)

    def reading(self, variant: str) -> Reading:
        found = self.samples.found[variant] = {}
        return Reading(self.experiment, self.work.cell, self.pace, found=found)

    def follow(self, script: Script, variants: Sequence[ReadyVariant]) -> None:
        self._schedule = "whole"
        for variant in variants:
            with self.failing(variant.name):
                script(self, variant)

    def time(self, variants: Sequence[ReadyVariant], new_warmup: float) -> None:
        ordered = self.ordered(variants)
        for group in [ordered] if self._schedule == "turns" else [[one] for one in ordered]:
            is_warm = self.begin(group, alone=len(variants) == 1)
            with contextlib.ExitStack() as stack:
                self.start(group, stack)
                self._warm_up(max(self.pace.warmup, 0 if is_warm else new_warmup))
                self._measure(stack)

    def start(self, group: Sequence[ReadyVariant], stack: contextlib.ExitStack) -> dict[str, Side]:
        """Gives the sides that got ready, which are frozen."""
        self._live, self._windows = {}, {}
        sides = together.entered(list(map(self.side, group)), self.pool.conditions.at_once)
        for one, side in zip(group, stack.enter_context(sides), strict=True):
            with self.failing(one.name):
                self._live[one.name] = side.result()
        self._each(lambda _, side: side.wait_ready())
        return dict(self._live)

    def _each(self, step: Callable[[str, Side], object]) -> None:
        for name, side in list(self._live.items()):
            with self.failing(name):
                step(name, side)

    @property
    def _interval(self) -> float:
        """A second, or half of a shorter sample: drift needs two intervals to show."""
        return 1.0 if self.pace.repeats or self.pace.seconds > 1.25 else self.pace.seconds / 2

    def _warm_up(self, seconds: float) -> None:
        """Sides that go on from their pilots first catch up with the one that is ahead."""
        longest = max((side.active for side in self._live.values()), default=0)

        def catch_up(_: str, side: Side) -> None:
            if side.active < longest:
                side.work(longest - side.active)
                side.freeze()

        self._each(catch_up)
        # A few turns in any case, or the one that caught up would start with the warmer caches.
        self._rotate(max(seconds - longest, self.pace.turn if longest else 0))

    def window(self, name: str, probes: Sequence[str], stack: contextlib.ExitStack) -> Window:
        """An open one. Its probes end if its variant fails."""
        window = Window(self._live[name], self.reading(name), self._interval)
        self._windows[name] = stack.enter_context(window)
        window.open(probes)
        return window

    def _measure(self, stack: contextlib.ExitStack) -> None:
        self._each(lambda name, _: self.window(name, self.probes, stack))
        before = {side: side.usage() for side in self._live.values()}
        machine = processes.MachineWatch()
        rotation = self._rotate(math.inf if self.pace.repeats else self.pace.seconds)
        self.samples.hid_waiting |= rotation.hid_waiting
        shares = machine.shares(sum(side.cpu_seconds_since(own) for side, own in before.items()))
        self._each(lambda name, side: self._store(name, side, shares | rotation.metrics(name)))

    def _store(self, name: str, side: Side, shares: dict[str, float]) -> None:
        window = self._windows[name]
        (metrics, intervals, outcome), reading = window.finish(), window.reading
        if not metrics.get(self.work.workload.metric):
            raise SqldynoError("The client sent no query.", "Check the script's event().")
        # A client's own figures are those of one repetition, so the pipeline's must be too.
        repeats = self.pace.repeats or 1
        summed = ("_cpu_seconds", "_read_bytes", "_write_bytes")
        ours = metrics.keys() - outcome.metrics.keys()
        totals = {key: metrics[key] / repeats for key in ours if key.endswith(summed)}
        self.add(
            name,
            metrics=rounded(metrics | totals | shares, 6),
            marks=outcome.marks + (NOT_WARM,) * (not self.pace.warm),
            histogram=outcome.histogram,
            plan=query_plans.of_rows(outcome.plan),
            engines=side.deployment.engines,
            tls=outcome.tls,
            intervals=tuple(rounded(interval, 3) for interval in intervals),
            counters={key: value / repeats for key, value in reading.counters.items()},
            warnings=(*side.warnings, *reading.warnings),
            commands=side.deployment.commands | {"client": side.child.argv},
        )
        for part in outcome.parts:
            case, metrics = self.work.part_name(part.case), rounded(part.metrics, 9)
            own = {"metrics": metrics, "marks": part.marks, "histogram": part.histogram}
            self.add(name, case=case, within=self.work.cell.case, **own)

    def _rotate(self, seconds: float) -> Rotation:
        rotation = Rotation(self.pace, self._live, self._windows, self.failing, self._random)
        rotation.run(seconds)
        return rotation

    @contextlib.contextmanager
    def failing(self, name: str) -> Iterator[None]:
        """One variant's failure ends that variant's part in the round, and no other's."""
        try:
            yield
        except Skipped as skipped:
            self._live.pop(name, None)
            self.add(name, status="skipped", reason=str(skipped))
        except SqldynoError as error:
            disk.check(error)
            if side := self._live.pop(name, None):
                side.failed = True
                with contextlib.suppress(SqldynoError):  # the first failure is the one to tell
                    side.freeze()
            if name in self._windows:
                with contextlib.suppress(SqldynoError), self._windows[name]:
                    raise  # inside its probes, which ends them
            self.add(name, status="failed", reason=reason_of(error))

    def add(self, variant: str, **fields: Any) -> None:
        fields |= {"schedule": self._schedule, "purpose": self.purpose}
        self.samples.append(self.work.sample(variant, self.number, **fields))
        self.record(self.samples[-1])


def rounded(figures: Mapping[str, float], places: int) -> dict[str, float]:
    """A figure below 1 keeps so many digits, as a tool's own may be tiny."""
    return {
        name: float(f"{value:.{places}g}") if 0 < abs(value) < 1 else round(value, places)
        for name, value in figures.items()
    }


def reason_of(error: SqldynoError) -> str:
    return " ".join(str(error).split())
