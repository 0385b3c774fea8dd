"""The loss or the failure that is to be cured or reproduced, and the statement that shows it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import NamedTuple

from pipeline import analysis
from pipeline.analysis import Comparison
from pipeline.analysis.digests import digest_of
from pipeline.analysis.result import DigestComparison
from pipeline.analysis.series import OWN_LATENCY, direction
from pipeline.formats import sql_digest
from pipeline.measure.checks import query_plans
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.model.answers import FaultKind
from pipeline.model.metrics import about
from pipeline.model.run import Pace, Run
from pipeline.model.sample import Sample
from pipeline.reports.phrases import ratio
from pipeline.runner import trials
from pipeline.runner.trials import Changes, Group, Trials
from pipeline.suites import BUILT_IN
from pipeline.suites.block import Block, alone
from pipeline.system import files

# A part stands for its whole case if it has this share of all that the parts have lost.
_MAIN_PART = 0.3
_EXCERPTS, _EXCERPT_SECONDS, _FIRST_LIMIT = 6, 0.03, 60.0
_LONGEST_SHOWN = 2000


def fails(run: Run, c: Comparison) -> bool:
    """Whether a statement of it fails on the candidate, and not on the baseline."""
    name = c.case.rpartition("/")[2] * bool(c.within)
    own = [f for f in run.all_faults if (f.kind, f.variant) == (FaultKind.ERROR, c.candidate)]
    if isinstance(c, DigestComparison):
        return any(fault.subject == name for fault in own)
    failed = {failure.variant for failure in c.failures}
    has_stopped = failed == {c.candidate} and c.change_pct is None and not c.within
    return has_stopped and c.execution not in run.replays


def main_part(run: Run, whole: Comparison) -> Comparison:
    """The part that has lost most, if it stands out. Otherwise the comparison itself."""

    def lost(c: Comparison) -> float:
        return max(c.time_change_pct or 0, 0) if isinstance(c, DigestComparison) else _cost(c) - 1

    parts = [
        c
        for c in analysis.analyse(run).comparisons
        if c.within and (c.execution, c.candidate) == (whole.cell, whole.candidate)
    ]
    first = max((c for c in parts if c.verdict == "slower"), key=lost, default=whole)
    is_main = lost(first) >= _MAIN_PART * sum(max(lost(c), 0) for c in parts)
    return first if is_main and _is_speed(whole) else whole


def _cost(c: Comparison) -> float:
    """The candidate's, over the baseline's."""
    return math.pow(ratio(c.change_pct or 0), -direction(c.metric))


def _is_speed(c: Comparison) -> bool:
    return c.metric in (OWN_LATENCY, "qps", "tps", "seconds")


class Worst(NamedTuple):
    """The execution that has lost most. The times are milliseconds."""

    # By variant.
    blocks: Mapping[str, Block]
    baseline: float
    candidate: float
    # Whether it stands for all of the loss.
    is_typical: bool


@dataclass
class Loss:
    trials: Trials
    run: Run
    comparison: Comparison

    def __post_init__(self) -> None:
        c, session = self.comparison, self.trials.session
        own = {variant.name: variant for variant in session.variants}
        self.baseline, self.candidate = own[c.baseline], own[c.candidate]
        self.work = session.work[c.execution]
        # The candidate's cost over the baseline's.
        self.factor = _cost(c)
        self.is_shipped = c.suite in BUILT_IN and not (
            self.work.workload.files or self.candidate.dumps
        )

    @property
    def is_timed_by_the_client(self) -> bool:
        """Then its metric needs no probe."""
        return _is_speed(self.comparison) or self.comparison.metric.startswith("latency_")

    @property
    def pace(self) -> Pace:
        return self.run.paces[self.work.cell]

    def cost(self, samples: Sequence[Sample], variant: str) -> float | None:
        c = self.comparison
        own = (s for s in samples if (s.variant, s.case, s.status) == (variant, c.case, "ok"))
        values = (s.metrics[c.metric] for s in own if c.metric in s.metrics)
        value = max(next(values, 0), about(c.metric).floor)
        return math.pow(value, -direction(c.metric)) if value else None

    def one(self, variant: ReadyVariant, work: CellWork, changes: Changes = ()) -> Group:
        return self.trials.group(work, {variant.name: (variant, changes)})

    def excerpts(self, most: int) -> list[dict[str, Block]]:
        """Each has the two variants' own."""
        if self.work.phase or not self.trials.session.conditions.client_host.is_here:
            return []
        pair = (self.baseline, self.candidate)
        own = [self.work.on(variant).excerpts(self._part, most) for variant in pair]
        if not (own[1] or self.work.workload.as_log or self.work.cell not in self.run.paces):
            own = [self._captured()] * 2
        names = [variant.name for variant in pair]
        return [dict(zip(names, each, strict=True)) for each in zip(*own, strict=False)]

    def _captured(self) -> list[Block]:
        """Of a client whose statements are not known: one of each digest that it sends."""
        if self.work.workload.finite or self.work.counts_instructions:
            return []
        sent = self.trials.statements_of(self.candidate, self.work, trials.quick(self.pace))
        return [
            alone(name, sql, ()) for name, sql in sent.items() if query_plans.HAS_A_PLAN.match(sql)
        ]

    @property
    def _part(self) -> str:
        """Of a log as a whole: the costliest digest, and before all one whose plan has changed."""
        c, replay = self.comparison, self.run.replays.get(self.work.cell)
        if c.within or not replay:
            return digest_of(c) * bool(c.within)
        place = [variant.name for variant in self.run.variants].index(c.candidate)
        ranks = {
            d.id: (bool((seen := d.observed[place]) and seen.plan_changed), d.count * d.seconds)
            for d in replay.digests
            if d.observed and d.has_work and d.in_whole
        }
        return max(ranks, key=ranks.__getitem__, default="")

    def worst(self, excerpts: Sequence[Mapping[str, Block]], seconds: float) -> Worst | None:
        """It looks for so many seconds. None if no excerpt can be measured."""
        session = self.trials.session
        timed: list[tuple[tuple[float, float], Mapping[str, Block]]] = []
        ends = session.waited + seconds
        for blocks in excerpts:
            if timed and session.waited > ends:
                break
            timed += [(times, blocks)] if (times := self._times(blocks)) else []
        if not timed:
            return None
        first, blocks = max(timed, key=lambda each: each[0][1] - each[0][0])
        again = (self._times(blocks) for _ in range(2) if session.waited < ends)
        old, new = map(geometric_mean, zip(first, *filter(None, again), strict=True))
        is_alone = len({block.name for each in excerpts for block in each.values()}) == 1
        is_alone &= bool(self.comparison.within) or self.work.cell not in self.run.replays
        shows = 1 - old / new > (1 - 1 / self.factor) / 2 and _is_speed(self.comparison)
        return Worst(blocks, old, new, shows and (is_alone or new > 2 * old))

    def some_excerpts(self) -> list[dict[str, Block]]:
        """A few of each statement, and the first of each before the others."""
        own = self.excerpts(_EXCERPTS if self.work.workload.as_log else 100 * _EXCERPTS)
        names = [each[self.candidate.name].name for each in own]
        places = {n: names[:n].count(name) for n, name in enumerate(names)}
        return [own[n] for n in sorted(places, key=places.__getitem__) if places[n] < _EXCERPTS]

    def _times(self, blocks: Mapping[str, Block]) -> tuple[float, float] | None:
        work, pair = (
            trials.of_excerpts(self.work, blocks, _FIRST_LIMIT),
            [self.baseline, self.candidate],
        )
        samples = self.trials.measure(Group(pair, work), self.excerpt_pace(work))
        times = {s.variant: s.metrics[OWN_LATENCY] for s in samples if s.status == "ok"}
        return (times[pair[0].name], times[pair[1].name]) if len(times) == 2 else None

    def excerpt_pace(self, work: CellWork) -> Pace:
        """It waits for a disk as the work does, and then needs whole runs too."""
        own, pace = replace(work.own_pace or self.pace, seconds=_EXCERPT_SECONDS), self.pace
        return replace(own, schedule=pace.schedule, alternates=pace.alternates)

    def shown(self, sql: str) -> str:
        """A statement of the user's is shown without its literals."""
        if self.is_shipped and len(sql) < _LONGEST_SHOWN:
            return " ".join(sql.split())
        return sql_digest.Digester(files.decode).of(sql.encode(errors="surrogateescape")).statement
