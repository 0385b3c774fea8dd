"""Ranks ideas by quick trials, and finds the few changes of each that matter."""

import contextlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.analysis import halving
from pipeline.analysis.recovery import MOST_TRIALS, Ratios
from pipeline.analysis.series import OWN_LATENCY
from pipeline.measure.conditions import ReadyVariant
from pipeline.measure.probes import USUAL
from pipeline.model.errors import InputError
from pipeline.runner import trials
from pipeline.runner.trials import Alteration, Change, Changes, OutOfTime, Setting
from pipeline.workflows.remedies.ideas import Family, Idea
from pipeline.workflows.remedies.loss import Loss, Worst

# Shares of the loss: one that is worth following up, and one beside which little is left to find.
WORTH, CURED = 0.3, 0.85
# A part of an idea stands for it if it recovers this share of what all of it does.
_MOST_OF_IT = 0.7
# A loss of this factor shows without the unchanged candidate beside each trial, which is worth
# sparing if that takes so long.
_GROSS, _SLOW_MS = 4, 100
# What a trial that fails is taken to cost, over the unchanged candidate.
_FAILED = 1000.0
_LEAST_LIMIT = 0.1


class Finding(NamedTuple):
    idea: Idea
    # By its trials, which flatter it.
    share: float


@dataclass
class Ranking:
    loss: Loss
    worst: Worst | None
    # When the session's time for trials ends.
    ends: float
    found: list[Finding] = field(default_factory=list)
    # Families, by their titles, and the ideas that help the baseline as much.
    ruled_out: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    unrelated: list[Idea] = field(default_factory=list)

    def __post_init__(self) -> None:
        loss, worst = self.loss, self.worst
        self._ratios = Ratios(loss.pace.schedule)
        self.statement = worst.blocks[loss.candidate.name].name if worst else ""
        self.work, self._pace, self._factor = loss.work, trials.quick(loss.pace), loss.factor
        # The unchanged candidate's time, if that need not be measured again.
        self._known = 0.0
        if worst and worst.is_typical:
            limit = max(1.5 * worst.candidate / 1000, _LEAST_LIMIT)
            self.work = trials.of_excerpts(loss.work, worst.blocks, limit)
            self._pace, self._factor = (
                loss.excerpt_pace(self.work),
                worst.candidate / worst.baseline,
            )
            self._known = worst.candidate * (self._factor > _GROSS and worst.candidate > _SLOW_MS)
        # The share of the candidate's cost that is lost.
        self._lost = 1 - 1 / self._factor

    @property
    def best(self) -> float:
        return max((each.share for each in self.found), default=0)

    def go_through(self, families: Sequence[Family], baselines: Sequence[str]) -> None:
        """`baselines` has the names of the baseline's variables."""
        self._baselines = baselines
        for family in families:
            cures = (each.idea.changes[0] for each in self.found if each.share >= CURED)
            if family.is_last_resort and any(not isinstance(each, Alteration) for each in cures):
                self.untried.append(family.title)
                continue
            count = len(self.found)
            try:
                is_clear = self._try_family(family)
            except OutOfTime:
                is_clear = False
            if len(self.found) == count:
                (self.ruled_out if is_clear else self.untried).append(family.title)
        with contextlib.suppress(OutOfTime):
            self._combine()

    def _try_family(self, family: Family) -> bool:
        """Gives whether its trials have shown that none of its ideas recovers half of the loss."""
        self.loss.trials.session.conditions.progress.status(f"Trying {family.title}")
        is_clear = True
        for idea in family.ideas:
            if self.best >= CURED and any(map(_needs_restart, idea.changes)):
                is_clear = False
            elif changes := self._working(idea.changes):
                # One that is a part of a later idea is followed up only if it does nearly all.
                is_a_part = any({*changes} < {*other.changes} for other in family.ideas)
                worth = max(WORTH, _MOST_OF_IT * (1 if is_a_part else min(self.best, 1)))
                if not (self.recovers(changes, worth) and self.recovers(changes, worth, least=3)):
                    is_clear &= self._ratios.is_below(changes, self._ratio(0.5)) is False
                elif self.keep(idea._replace(changes=changes), family.are_the_baselines) >= CURED:
                    break
            else:
                is_clear &= not (
                    family.are_the_baselines or isinstance(idea.changes[0], Alteration)
                )
        return is_clear

    def _working(self, changes: Changes) -> Changes:
        """Without those that the server refuses or fails on, so that they hide no others."""

        def fails(some: Sequence[Change]) -> bool:
            if some and not self._ratios.count(own := tuple(some)):
                self._add_trial(self.loss.candidate, own, own)
            return bool(some) and self._ratios.mean(tuple(some)) > _FAILED / 2

        while fails(changes):
            bad = halving.fewest(changes, fails)
            changes = tuple(each for each in changes if each not in bad)
        return changes

    def keep(self, idea: Idea, is_the_baselines: bool = False) -> float:
        """Its changes that matter, unless they help the baseline as much. Gives their share."""
        changes = idea.changes
        if changes[1:]:
            changes = self._fewest(changes, min(self.share(changes), 1))
        self.recovers(changes, WORTH, least=2)
        idea = idea._replace(changes=changes)
        if (share := self.share(changes)) < WORTH:
            return 0
        if not (is_the_baselines or self._closes_the_gap(changes)):
            self.unrelated.append(idea)
            return 0
        if all(each.idea.changes != changes for each in self.found):
            self.found.append(Finding(idea, share))
        return share

    def _fewest(self, changes: Changes, share: float) -> Changes:
        """Of those that recover this share. Half of it is the easiest to tell from the noise, so
        that is looked for first, and then whatever is still missing."""
        few = self._halved(changes, (), share / 2)
        self.recovers(few, _MOST_OF_IT * share, least=2)
        if few != changes and self._ratios.is_below(few, self._ratio(_MOST_OF_IT * share)) is False:
            rest = tuple(each for each in changes if each not in few)
            few += self._halved(rest, few, (self.share(few) + share) / 2)
        return few

    def _halved(self, changes: Changes, kept: Changes, enough: float) -> Changes:
        """Those that need a restart are left out together first, as each trial of them is slow.
        It goes over what is left again, as noise may have kept too many."""

        def holds(some: Sequence[Change]) -> bool:
            least = 1 + (len(some) == 1)  # no later try would correct this one
            return bool(some) and self.recovers((*kept, *some), enough, least)

        running = tuple(each for each in changes if not _needs_restart(each))
        changes, count = running if running != changes and holds(running) else changes, 0
        while count != (count := len(changes)) > 1:
            changes = tuple(halving.fewest(changes, holds))
        return changes

    def _combine(self) -> None:
        """Remedies that each recover a part may recover more together."""
        partial = [each for each in self.found if self.best < CURED]
        changes = tuple(
            {c: None for each in partial for c in each.idea.changes if isinstance(c, Setting)}
        )
        if partial[1:] and changes[1:] and self.recovers(changes, self.best + WORTH / 2):
            why = " ".join(dict.fromkeys(each.idea.why for each in partial))
            self.keep(Idea(changes, why), is_the_baselines=True)

    def _closes_the_gap(self, changes: Changes) -> bool:
        """What makes both servers faster alike would hide a loss, and not cure it."""
        names = (each.name for each in changes if isinstance(each, Setting))
        if not all(name in self._baselines for name in names):
            return True
        # The baseline's ratio at which a quarter of the gap is closed.
        ratio = (self._ratios.mean(changes) - 0.75 * self._lost) * self._factor
        return ratio <= 0 or not self._is_below(self.loss.baseline, changes, ratio)

    def share(self, changes: Changes) -> float:
        return (1 - self._ratios.mean(changes)) / self._lost

    def _ratio(self, share: float) -> float:
        return 1 - share * self._lost

    def recovers(self, changes: Changes, share: float, least: int = 1) -> bool:
        return self._is_below(self.loss.candidate, changes, self._ratio(share), least)

    def _is_below(
        self, variant: ReadyVariant, changes: Changes, ratio: float, least: int = 1
    ) -> bool:
        ratios = self._ratios
        key = changes if variant is self.loss.candidate else (variant.name, changes)
        while (count := ratios.count(key)) < least or (
            ratios.is_below(key, ratio) is None and count < MOST_TRIALS
        ):
            self._add_trial(variant, changes, key, is_needed=count < least > 1)
        return ratios.mean(key) < ratio

    def _add_trial(
        self, variant: ReadyVariant, changes: Changes, key: Hashable, *, is_needed: bool = False
    ) -> None:
        """A failure counts only if it is the first trial."""
        if self.loss.trials.session.waited > self.ends and not is_needed:
            raise OutOfTime
        found, ratios = self._trial(variant, changes), self._ratios
        ratios.add(key, ratios.mean(key) if found == _FAILED and ratios.count(key) else found)

    def _trial(self, variant: ReadyVariant, changes: Changes) -> float:
        """Its cost with the changes, over that without."""
        loss, known = self.loss, self._known * (variant is self.loss.candidate)
        members = {"changed": (variant, changes)} | ({} if known else {variant.name: (variant, ())})
        try:
            group = loss.trials.group(self.work, members, self.statement)
        except InputError:  # this machine has no room for such settings
            return _FAILED
        is_excerpt = self.work is not loss.work
        probes = () if is_excerpt or loss.is_timed_by_the_client else USUAL
        warmup = loss.pace.warmup * (not is_excerpt)
        samples = loss.trials.measure(group, self._pace, probes, new_warmup=warmup)
        costs = {name: loss.cost(samples, name) for name in members}
        if is_excerpt:
            costs = {s.variant: s.metrics.get(OWN_LATENCY) for s in samples}
        new, old = costs.get("changed"), known or costs.get(variant.name)
        return new / old if new and old else _FAILED


def _needs_restart(change: Change) -> bool:
    return isinstance(change, Setting) and change.needs_restart
