"""Runs a whole file on two new servers, and finds the options that those need."""

import contextlib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from statistics import median

from pipeline.analysis import halving, intervals
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.errors import SqldynoError
from pipeline.runner.session import Session
from pipeline.runner.trials import OutOfTime
from pipeline.workflows.repro import plain_client
from pipeline.workflows.repro.plain_client import LOADING_SECONDS, Reply
from pipeline.workflows.repro.script import Script
from pipeline.workflows.repro.shrinking import HALF, share_of

# The timed lines are sent so often, or at least three times in so many milliseconds.
_TIMES, _MILLISECONDS = 9, 3000


@dataclass(frozen=True)
class Verification:
    script: Script
    pair: Sequence[ReadyVariant]
    # For each of the pair: what the file gave, its median time, and the plan.
    replies: Sequence[Reply]
    times: Sequence[float | None]
    plans: Sequence[str]
    factor: float | None
    holds: bool


@dataclass
class Verifier:
    session: Session
    pair: Sequence[ReadyVariant]
    # The run's candidate took so many times as long, or else failed with this code.
    factor: float
    code: int

    @property
    def options(self) -> list[str]:
        """The names of those that either has. The ones that they have alike come first."""
        first, second = ({o.name: o.asked for o in each.config.asked} for each in self.pair)
        return sorted(first | second, key=lambda name: first.get(name) != second.get(name))

    def fewest_options(self, script: Script, is_late: Callable[[], bool]) -> list[str]:
        kept = [self.options]

        def holds(some: list[str]) -> bool:
            if is_late():
                raise OutOfTime
            with contextlib.suppress(SqldynoError):  # a server does not start without one
                kept.extend([some] * self.verify(script, some).holds)
            return kept[-1] is some

        with contextlib.suppress(OutOfTime):
            halving.fewest(self.options, holds)
        return kept[-1]

    def verify(self, script: Script, options: Collection[str]) -> Verification:
        self.session.conditions.progress.status("Running the file on two new servers")
        pair = [with_options(variant, options) for variant in self.pair]
        with plain_client.on_new_servers(self.session, pair) as clients:
            replies = [client.send([script.text()], 2 * LOADING_SECONDS) for client in clients]
            # The statement must be what fails, and not one of those that make its data.
            is_loaded = bool(self.code) and not plain_client.load(clients, script)
            plans = [client.plan(script) for client in clients]
            pairs = [[None if self.code else reply.milliseconds for reply in replies]]
            count = min(max(_MILLISECONDS / (script.milliseconds or 1) / 3, 3), _TIMES)
            while all(pairs[-1]) and len(pairs) < count:
                pairs.append([each.time(script, LOADING_SECONDS).milliseconds for each in clients])
        logs = [math.log(new / old) for old, new in pairs if old and new]
        times = [
            median(own) if (own := [*filter(None, each)]) else None
            for each in zip(*pairs, strict=True)
        ]
        factor = times[1] / times[0] if times[0] and times[1] else None
        holds = is_loaded and replies[1].code == self.code and not replies[0].error
        if factor and logs[1:] and not self.code:
            found = intervals.student(logs, intervals.ALPHA)
            holds = found.mean > found.radius and share_of(factor, self.factor) >= HALF
        return Verification(script, pair, replies, times, plans, factor, holds)


def with_options(variant: ReadyVariant, names: Collection[str]) -> ReadyVariant:
    """Its init_sql is about the run's data, and so is left out."""
    asked = tuple(option for option in variant.config.asked if option.name in names)
    arguments = tuple(option.argument for option in asked)
    config = replace(variant.config.without_init_sql(), asked=asked, options=arguments)
    return replace(variant, config=config)
