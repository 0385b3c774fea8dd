"""Measures what the trials chose in fresh rounds: what it recovers, and whether it does harm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import psutil

from pipeline import analysis
from pipeline.analysis import Comparison, recovery
from pipeline.analysis.recovery import Costs
from pipeline.analysis.result import DigestComparison
from pipeline.analysis.series import direction
from pipeline.formats.sql_hints import Hint
from pipeline.measure.probes import USUAL
from pipeline.measure.rounds import schedules
from pipeline.model.remedy import Effect, Remedy
from pipeline.model.run import Pace, Run, Stopping
from pipeline.model.sample import DIFFERENT_WORK, Cell, Sample
from pipeline.reports import phrases
from pipeline.runner import trials
from pipeline.runner.order import in_order
from pipeline.runner.trials import Changes, Group
from pipeline.workflows.remedies.loss import Loss

FEWEST_ROUNDS, _MOST_ROUNDS = 3, 12
# Rounds go on until a share is known to within this.
_PRECISION = 0.1
# Other work that seems to have lost so many percent is measured until that is decided.
_HARM_PCT, _MOST_SUSPECTS = 15, 4
_SELF_PACED_SECONDS = 0.1


def is_global(changes: Changes) -> bool:
    return not all(isinstance(each, Hint) for each in changes)


@dataclass
class Confirmation:
    """`tried` has the candidate's changes, by a name for each."""

    loss: Loss
    tried: Mapping[str, Changes]
    statement: str
    # Those of them whose effect on the rest of the work is wanted.
    watched: Sequence[str]
    # When the session's time for it ends, and the seconds that all of the search was given.
    ends: float
    budget: float
    rounds: dict[str, list[Costs]] = field(default_factory=dict)
    _samples: list[Sample] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._session, self._candidate = self.loss.trials.session, self.loss.candidate.name
        self._global = [name for name in self.watched if is_global(self.tried[name])]
        cells = self.loss.run.paces if self._global else ()
        self._others = [cell for cell in cells if cell != self.loss.work.cell]
        self._speeds: dict[Cell, dict[str, float]] = {}
        self._compared: Sequence[Comparison] = ()

    def group(self, cell: Cell, names: Sequence[str], *, with_baseline: bool = False) -> Group:
        loss = self.loss
        plain = [loss.candidate, *[loss.baseline] * with_baseline]
        members = {v.name: (v, Changes()) for v in plain}
        members |= {name: (loss.candidate, self.tried[name]) for name in names}
        return loss.trials.group(self._session.work[cell], members, self.statement)

    def run(self, *, of_the_loss: bool = True) -> None:
        """Without `of_the_loss`, only the other work is measured."""
        own, waited = self.loss.work.cell, self._session.waited
        suspects = self._suspects()
        self.ends += self._session.waited - waited
        cells = [own] * (of_the_loss or own in self.loss.run.replays) + suspects
        for number in range(1, _MOST_ROUNDS * bool(cells) + 1):
            self._session.conditions.progress.status(f"Confirming on new servers, round {number}")
            began = self._session.waited
            self._session.pool.stop()
            with self._session.sweep(len(suspects)):
                for cell in cells:
                    self._round(cell, number, is_the_loss=of_the_loss and cell == own)
            self._compared = self._analysed() if self.watched else ()
            is_late = 2 * self._session.waited - began > self.ends
            if number >= FEWEST_ROUNDS and (is_late or self._is_settled()):
                break

    def _round(self, cell: Cell, number: int, *, is_the_loss: bool) -> None:
        loss, names = self.loss, [*self.tried] if is_the_loss else self._global
        group = self.group(cell, names, with_baseline=is_the_loss)
        probes = USUAL if is_the_loss and not loss.is_timed_by_the_client else ("counters", "usage")
        pace = self._pace(cell, len(group.variants))
        samples = loss.trials.measure(group, pace, probes, purpose="measure")
        self._samples += [replace(sample, round=number) for sample in samples]
        old, new = (loss.cost(samples, v.name) for v in (loss.baseline, loss.candidate))
        for name in names if is_the_loss else ():
            if old and new and (changed := loss.cost(samples, name)):
                self.rounds.setdefault(name, []).append(Costs(old, new, changed))

    def _pace(self, cell: Cell, variants: int) -> Pace:
        """The run's own, unless so many servers do not fit in memory together."""
        run, work = self.loss.run, self._session.work[cell]
        pace = run.paces[cell]
        pace = replace(pace, seconds=max(pace.seconds, _SELF_PACED_SECONDS * pace.self_paced))
        own = (s for s in run.samples if s.execution == cell)
        each = max((s.metrics.get("server_peak_rss_bytes", 0) for s in own), default=0)
        if pace.schedule == "turns" and variants * each > 0.8 * psutil.virtual_memory().available:
            return schedules.in_whole_runs(self._session.plan.experiment, work, pace, None)
        return pace

    def _suspects(self) -> list[Cell]:
        """The other cells that trials find slowest. The trials get a time of their own."""
        session, ends = self._session, self._session.waited + self.budget
        for cell in in_order(self._others, session):
            if session.waited > ends:
                break
            session.conditions.progress.status(f"Looking for harm in {cell}")
            self._speeds[cell] = first = self._trial(cell)
            if min(first.values(), default=0) < -_HARM_PCT:
                self._speeds[cell] = {
                    k: max(v, first.get(k, v)) for k, v in self._trial(cell).items()
                }
        worst = {cell: min(own.values(), default=0) for cell, own in self._speeds.items()}
        own = sorted((cell for cell in worst if worst[cell] < -_HARM_PCT), key=worst.__getitem__)
        return own[:_MOST_SUSPECTS]

    def _trial(self, cell: Cell) -> dict[str, float]:
        """By the name of each change, the percent by which it is faster than the candidate."""
        group, pace = self.group(cell, self._global), self.loss.run.paces[cell]
        samples = self.loss.trials.measure(group, trials.quick(pace), new_warmup=pace.warmup)
        metric = group.work.metric
        own = (s for s in samples if not s.within and s.metrics.get(metric))
        speeds = {s.variant: s.metrics[metric] ** direction(metric) for s in own}
        usual = speeds.get(self._candidate)
        return (
            {name: 100 * (speeds.get(name, 0) / usual - 1) for name in self._global}
            if usual
            else {}
        )

    def _analysed(self) -> Sequence[Comparison]:
        """Each of the watched against the candidate, as any run would be."""
        run, names = self.loss.run, [self._candidate, *self.watched]
        facts = run.variant(self._candidate)
        samples = tuple(sample for sample in self._samples if sample.variant in names)
        cells = {sample.execution for sample in samples}
        replays = {
            cell: replace(
                own, digests=tuple(replace(d, observed=()) for d in own.digests), faults=()
            )
            for cell, own in run.replays.items()
            if cell in cells
        }
        own = Run(
            run.id,
            stopping=Stopping(margin_pct=run.stopping.margin_pct),
            variants=tuple(replace(facts, name=name) for name in names),
            cells=tuple(each for each in run.cells if each.cell in cells),
            samples=samples,
            paces=run.paces,
            replays=replays,
        )
        return analysis.analyse(own).comparisons

    def _is_settled(self) -> bool:
        intervals = filter(None, map(self.interval, self.tried))
        is_precise = all(high - low < 2 * _PRECISION for _, low, high in intervals)
        is_open = any(c.verdict != "slower" and _seems_harmed(c) for c in self._compared)
        return is_precise and not is_open and not any(map(self.does_other_work, self.watched))

    def interval(self, name: str) -> tuple[float, float, float] | None:
        """Of the share that it recovers. None if it failed, or if the loss did not show again."""
        rounds = self.rounds.get(name, [])
        if len(rounds) < FEWEST_ROUNDS or recovery.loss(rounds) < (1 - 1 / self.loss.factor) / 4:
            return None
        return recovery.confirming(rounds, self.loss.pace.schedule).interval

    def does_other_work(self, name: str) -> bool:
        own = (c for c in self._compared if (c.candidate, c.cell) == (name, self.loss.work.cell))
        return any(c.withheld == DIFFERENT_WORK or c.failures for c in own)

    def with_effects(self, name: str, remedy: Remedy) -> Remedy:
        cell, own = self.loss.comparison.cell, self.loss.work.cell
        others = [c for c in self._compared if c.candidate == name and c.cell != cell]
        others = [c for c in others if c.change_pct is not None]
        whole = next((c for c in others if c.cell == own), None)
        parts = [c for c in others if c.execution == own and c.within]
        harm = [_effect(c) for c in others if c is not whole and _seems_harmed(c)]
        # Those that only trials have measured, and those that it makes fail.
        harm += [
            Effect(str(each), speeds[name], None, None, False)
            for each, speeds in self._speeds.items()
            if speeds.get(name, 0) < -_HARM_PCT and all(c.cell != each for c in others)
        ]
        return replace(
            remedy,
            whole=_effect(whole) if whole else None,
            harm=tuple(sorted(harm, key=lambda each: (not each.is_shown, each.speed_change_pct))),
            others_measured=len(parts) + sum(map(bool, self._speeds.values())),
            others_unmeasured=len(self._others) - len(self._speeds),
        )


def _seems_harmed(c: Comparison) -> bool:
    is_large = c.change_pct is not None and phrases.speed(c.change_pct, c.metric) < -_HARM_PCT
    return c.verdict == "slower" or is_large


def _effect(c: Comparison) -> Effect:
    ends = sorted(
        phrases.speed(end, c.metric) for end in (c.low_pct, c.high_pct) if end is not None
    )
    return Effect(
        c.case if c.within else str(c.cell),
        phrases.speed(c.change_pct or 0, c.metric),
        min(ends, default=None),
        max(ends, default=None),
        c.changed,
        c.statement if isinstance(c, DigestComparison) else "",
    )
