"""Finds a remedy by experiment: it ranks changes by quick trials, and confirms the best."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pipeline.analysis import Comparison
from pipeline.analysis.evidence import setup
from pipeline.formats import server_errors
from pipeline.model.errors import SqldynoError
from pipeline.model.remedy import Cure, Remedy
from pipeline.model.run import Run
from pipeline.runner.session import Session
from pipeline.runner.trials import Changes, OutOfTime, Trials
from pipeline.workflows.remedies import failures, ideas, offers, survey
from pipeline.workflows.remedies.confirmation import Confirmation, is_global
from pipeline.workflows.remedies.ideas import Idea
from pipeline.workflows.remedies.loss import Loss, fails, main_part
from pipeline.workflows.remedies.ranking import WORTH, Ranking

BUDGET_SECONDS = 60.0
# Of the budget: for finding the execution that has lost most, and for that and all the trials.
_FOR_EXCERPTS, _FOR_TRIALS = 0.15, 0.6
_MOST_OFFERED = 3
# A remedy recovers at least the first share, and is sure to recover the second.
_LEAST, _SURE = 0.25, 0.1
_DEFAULTS = "the baseline's settings"


def find(session: Session, run: Run, comparison: Comparison, budget: float) -> Cure | None:
    """None if there is nothing to cure. Loading data takes none of the `budget`."""
    is_failure = fails(run, comparison)
    if not (is_failure or comparison.verdict == "slower"):
        return None
    if not is_failure:
        comparison = main_part(run, comparison)
    loss = Loss(Trials(session), run, comparison)
    if loss.work.counts_instructions:
        note = "No remedy was looked for. That takes a run that measures time."
        return Cure(remedy_notes=(note,))
    with session.conditions.progress.stage() as stage:
        stage.expect(budget, at_most=True)
        try:
            return (failures.cure if is_failure else _cure)(loss, budget)
        except SqldynoError as error:
            cause = server_errors.in_a_line(error.cause.partition("(log: ")[0].splitlines()[0])
            return Cure(remedy_notes=(f"The search for a remedy failed: {cause}.",))
        finally:
            session.pool.stop(at_once=True)


def _cure(loss: Loss, budget: float) -> Cure:
    session, began = loss.trials.session, loss.trials.session.waited
    session.conditions.progress.status("Looking for the execution that has lost most")
    worst = loss.worst(loss.some_excerpts(), _FOR_EXCERPTS * budget)
    ranking = Ranking(loss, worst, began + _FOR_TRIALS * budget)
    seen = survey.take(loss, ranking.work, worst.blocks if worst else {})
    dialect, workload = loss.candidate.installation.dialect, loss.work.on(loss.candidate)
    takes_hints = bool(seen.sql and workload.edited(ranking.statement, bytes))
    families = ideas.families(seen, dialect, _counters(loss), takes_hints=takes_hints)
    if loss.work.phase:
        families = [each for each in [ideas.differing(seen)] if each.ideas]
    ranking.go_through(families, [*seen.variables[0]])
    if takes_hints:
        _as_a_hint(ranking)

    facts = [loss.run.variant(own.name) for own in (loss.baseline, loss.candidate)]
    defaults = (*seen.differing,) * (not setup.same_version(*facts))
    is_one = worst and (worst.is_typical or ranking.found)
    sql = seen.sql or ("; ".join(worst.blocks[loss.candidate.name].statements) if worst else "")
    cure = Cure(
        cured_case=loss.comparison.case,
        cured_statement=loss.shown(sql) if is_one else "",
        server_warnings=tuple(
            server_errors.without_values(code, text).replace("(error ", "(warning ")
            for code, text in seen.warnings.items()
            if any(ideas.named_in(text, seen.variables[1]))
        ),
        ruled_out=(*ranking.ruled_out,),
        untried=(*ranking.untried, *(f"{name}, as the data is large" for name in seen.too_costly)),
        remedy_notes=tuple(
            "In trials, this helped the baseline as much, so it is no cure: "
            + offers.typed(each.changes)
            for each in ranking.unrelated[:1]
        ),
    )
    return _confirmed(cure, ranking, defaults, began + budget, budget)


def _counters(loss: Loss) -> dict[str, float]:
    own = (
        s for s in loss.run.samples if (s.variant, s.cell) == (loss.candidate.name, loss.work.cell)
    )
    return dict(sum((Counter(sample.counters) for sample in own), Counter[str]()))


def _as_a_hint(ranking: Ranking) -> None:
    """The best setting for that statement alone, unless another hint does as well."""
    best = max(ranking.found, key=lambda each: min(each.share, 1), default=None)
    hints = [each.share for each in ranking.found if not is_global(each.idea.changes)]
    if not best or offers.price(best.idea.changes) or max(hints, default=0) > best.share - WORTH:
        return
    idea = ideas.for_one_statement(best.idea.changes, ranking.loss.candidate.installation.dialect)
    with contextlib.suppress(OutOfTime):
        if idea and ranking.recovers(idea.changes, WORTH):
            ranking.keep(idea, is_the_baselines=True)


def _chosen(ranking: Ranking) -> Iterator[Idea]:
    """The best of each kind, of those that have a price and of those that the server names. Shares
    that differ by little count as equal, and then the earlier idea wins."""
    kinds: dict[str, Idea] = {}
    for idea, _ in sorted(ranking.found, key=lambda each: -round(5 * min(each.share, 1))):
        own = "price" if offers.price(idea.changes) else "named" * idea.is_named
        kinds.setdefault(own or offers.kind(idea.changes), idea)
    yield from (kinds.pop(own) for own in ("price", "named") if own in kinds)
    yield from list(kinds.values())[:_MOST_OFFERED]


def _confirmed(cure: Cure, ranking: Ranking, defaults: Changes, ends: float, budget: float) -> Cure:
    loss, named = ranking.loss, {f"remedy {n}": idea for n, idea in enumerate(_chosen(ranking), 1)}
    if defaults:
        named[_DEFAULTS] = Idea(defaults, "")
    if not named:
        return cure
    offered = [n for n, idea in named.items() if n != _DEFAULTS and not offers.price(idea.changes)]
    tried = {name: idea.changes for name, idea in named.items()}
    fresh = Confirmation(loss, tried, ranking.statement, offered, ends, budget)
    faults = loss.trials.faults(fresh.group(loss.work.cell, offered)) if offered else {}
    fresh.run()
    remedies, causes, notes, share_of_defaults = list[Remedy](), list[Remedy](), [], None
    for name, idea in named.items():
        interval = fresh.interval(name)
        remedy = offers.offer(
            idea, cure.cured_statement, interval or (0, 0, 0), len(fresh.rounds.get(name, ()))
        )
        if name == _DEFAULTS:
            share_of_defaults = remedy if interval else None
        elif name in faults or fresh.does_other_work(name):
            notes.append(f"This is quicker, but gives other answers or fails: {remedy.change}")
        elif not interval or interval[0] < _LEAST or interval[1] < _SURE:
            notes.append(
                f"This did well in trials, but fresh rounds did not confirm it: {remedy.change}"
            )
        elif price := offers.price(idea.changes):
            causes.append(replace(remedy, kind=price))
        else:
            remedies.append(fresh.with_effects(name, remedy) if is_global(idea.changes) else remedy)
    remedies.sort(key=_rank)
    cure = replace(cure, remedies=(*remedies,), causes=(*causes,), defaults=share_of_defaults)
    return replace(cure, remedy_notes=(*cure.remedy_notes, *notes))


def _rank(remedy: Remedy) -> tuple[int, bool, bool]:
    """Of those that recover about as much, one that needs no change to the application is best."""
    share = round(min(remedy.recovered_pct, 100) / 20)
    return -share, any(each.is_shown for each in remedy.harm), remedy.kind == "hint"
