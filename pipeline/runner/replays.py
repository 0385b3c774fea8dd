"""Checks a log on every variant, and decides how the rounds replay it."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from pipeline.analysis import answers
from pipeline.analysis.findings import listed
from pipeline.measure import log_check
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.log_check import LogCheck
from pipeline.model.digest import Answer, DigestFacts, Replay, text_key
from pipeline.model.errors import SqldynoError
from pipeline.model.sample import Caveat
from pipeline.model.units import counted
from pipeline.runner.session import Session
from pipeline.suites.protocol import Replays, Step

# The fewest executions of a read that a round aims for.
FEWEST = 20
# What the reads of a round take on the slowest variant, unless --time says otherwise.
ROUND_SECONDS = 2.0
MOST_REPORTED = 300
_MOST_EXECUTIONS = 1_000_000
# The check's client is Python, which adds about this much to a statement.
_CLIENT_SECONDS, _LEAST_SECONDS = 0.00005, 0.00003
_REMEDIES = {
    (1146, 1046): "Give --data a dump that has the log's databases and tables.",
    (1049,): "Give --data a dump of it. A first line `USE name;` puts a dump into that database.",
    (1062, 1452): "Give --data a dump from before the log began, or add --option reads_only=on.",
    (1267, 1300, 1366): "If the clients did not use utf8mb4, add --option charset=latin1 or the "
    "like.",
    (1298,): "Give --data a dump of the database mysql too, from which its time zones are taken.",
}


def check(
    session: Session,
    work: CellWork,
    log: Replays,
    logs: Mapping[str, Path],
    failing: Callable[[ReadyVariant], AbstractContextManager[None]],
) -> tuple[Replay, list[Caveat]]:
    """`logs` has a folder for each variant that is to be checked."""
    whole, seed = Replay(log.digests, int(time.time())), session.plan.experiment.seed or 0
    digests = {each.id: each for each in log.digests}
    # The first variant to be checked fixes it for all.
    trials: list[Replay] = []

    def checked(variant: ReadyVariant) -> LogCheck | None:
        session.conditions.progress.status(f"{work.cell}: checking the answers of {variant.name}")
        with failing(variant), session.store.served(variant, work, logs[variant.name]) as server:
            if not trials:
                steps = log.steps(whole, seed) if log.has_inner_statements else ()
                trials.append(_without(whole, log_check.inner(server, steps)))
            found = log_check.run(server, log.steps(trials[0], seed), digests)
            _refuse_useless(found, log.digests)
            return found
        return None

    checks = [checked(each) if each.name in logs else None for each in session.variants]
    baseline, name = checks[0] or LogCheck(), session.variants[0].name
    others = [each for each in checks[1:] if each]
    differ = any(
        answers.fault(other.answers[each], baseline.answers[each], {}, name)
        for other in others
        for each in digests
    )
    again = (checked(session.variants[0]) if differ else None) or LogCheck()
    done = [each for each in checks if each]
    trial = trials[0] if trials else whole
    found = [_facts(each, checks, again, name, log.reads_only) for each in trial.digests]
    costs = {each: _cost(done, each) for each in digests}
    found = _with_executions(found, costs, session.plan.experiment.time or ROUND_SECONDS)
    replay = replace(trial, digests=tuple(_with_reported(found, costs)))
    warnings = [*log.warnings, *_failing_everywhere(replay.digests, done)]
    if trial != whole:
        inner = listed(each.id for each in whole.digests if each not in trial.digests)
        message = (
            "The log also has statements that triggers or stored functions ran. Those are not "
            f"sent, as they run again by themselves. Their digests are {inner}."
        )
        warnings.append(Caveat("log-inner-statements", message))
    return replay, warnings


def _without(replay: Replay, inner: Sequence[Step]) -> Replay:
    """The application may send statements of the same digest, which keep their part of it."""
    counts, kept = Counter(step.digest for step in inner), []
    for each in replay.digests:
        if left := each.executions - counts[each.id]:
            part = left / each.executions
            count, share = max(round(each.count * part), 1), each.logged_pct * part
            kept.append(replace(each, count=count, logged_pct=share, executions=left))
    names = {each.id for each in kept}
    keys = sorted({text_key(step.sql) for step in inner if step.digest in names})
    return replace(replay, digests=tuple(kept), inner=tuple(keys))


def _refuse_useless(found: LogCheck, digests: Sequence[DigestFacts]) -> None:
    """A SET or a COMMIT works on any server."""
    measured = [each for each in digests if each.in_whole and found.answers[each.id]]
    real = [each for each in measured if each.has_work] or measured
    failed = [answers.always_fails(found.answers[each.id]) for each in real]
    if failed and all(failed) and (first := failed[0]):
        raise SqldynoError(f"Every statement of the log fails. {first.error}.", _remedy(first))


def _remedy(failed: Answer) -> str:
    known = (text for codes, text in _REMEDIES.items() if failed.code in codes)
    return next(known, "`sqldyno digest --json` has an example of each digest.")


def _facts(
    facts: DigestFacts,
    checks: Sequence[LogCheck | None],
    again: LogCheck,
    name: str,
    reads_only: bool,
) -> DigestFacts:
    first, second = (checks[0] or LogCheck()).answers[facts.id], again.answers[facts.id]
    observed = tuple(
        answers.observed(
            each.answers[facts.id], first, second, each.rows_examined.get(facts.id), name
        )
        if each
        else None
        for each in checks
    )
    failed = (answers.always_fails(each.answers[facts.id]) for each in checks if each)
    errors = [answer.error if answer else "" for answer in failed]
    writes = any(facts.id in each.writing for each in checks if each)
    is_sound = not (any(errors) or any(each.fault for each in observed if each))
    counts = all(answer.rows >= 0 for answer in first.values())
    return replace(
        facts,
        only_reads=facts.only_reads and not writes,
        executions=0 if writes and reads_only else facts.executions,
        in_whole=facts.in_whole and is_sound,
        repeatable=counts and answers.repeats(first, second, "rows"),
        error=errors[0] if errors and all(errors) else "",
        observed=observed,
    )


def _cost(checks: Sequence[LogCheck], digest: str) -> float:
    """The seconds of one execution on the variant where it is slowest."""
    means = (fmean([a.seconds for a in each.answers[digest].values()] or [0]) for each in checks)
    return max(max(means, default=0) - _CLIENT_SECONDS, _LEAST_SECONDS)


def _with_executions(
    digests: Sequence[DigestFacts], costs: Mapping[str, float], seconds: float
) -> list[DigestFacts]:
    """The reads fill `seconds`. If they would take longer, those that take longest are cut back to
    equal times, so that a rare one keeps its executions."""
    reads = [each for each in digests if each.only_reads and each.executions and not each.error]
    wanted = {each.id: max(each.executions, FEWEST) * costs[each.id] for each in reads}
    scale = max(seconds / (sum(wanted.values()) or seconds), 1)
    left, times = seconds, {}
    for place, name in enumerate(sorted(wanted, key=wanted.__getitem__)):
        times[name] = min(scale * wanted[name], left / (len(wanted) - place))
        left -= times[name]
    counts = {k: min(max(round(v / costs[k]), 1), _MOST_EXECUTIONS) for k, v in times.items()}
    unusable = {each.id: 1 for each in digests if each.only_reads and each.error}
    return [replace(d, executions=(counts | unusable).get(d.id, d.executions)) for d in digests]


def _with_reported(digests: Sequence[DigestFacts], costs: Mapping[str, float]) -> list[DigestFacts]:
    """Those with a fault, and those that take the most time on any variant."""
    own = [each for each in digests if each.reported]
    own.sort(key=lambda each: -each.count * costs[each.id])
    kinds = ([each for each in own if each.in_whole == sound] for sound in (True, False))
    chosen = {each.id for kind in kinds for each in kind[:MOST_REPORTED]}
    return [
        each if each.id in chosen else replace(each, reported=False, statement="", observed=())
        for each in digests
    ]


def _failing_everywhere(digests: Sequence[DigestFacts], checks: Sequence[LogCheck]) -> list[Caveat]:
    warnings = []
    if failing := [each for each in digests if each.error]:
        share, errors = sum(e.logged_pct for e in failing), dict.fromkeys(e.error for e in failing)
        message = (
            f"{counted(len(failing), 'digest')}, with {share:.3g}% of the log, failed on every "
            f"variant and cannot be measured. {'. '.join(list(errors)[:3])}. "
        )
        first = next(iter(checks[0].answers[failing[0].id].values()))
        warnings.append(Caveat("statements-fail", message + _remedy(first)))
    own = [(d, list(c.answers[d.id].values())) for d in digests if not d.error for c in checks[:1]]
    if often := [(d, e) for d, a in own if len(e := [x for x in a if x.error]) > len(a) / 10]:
        message = (
            f"Over a tenth of the executions of {counted(len(often), 'digest')} end in an error, "
            f"and are timed as they are. The first is {often[0][0].id}: {often[0][1][0].error}. "
        )
        warnings.append(Caveat("statements-fail", message + _remedy(often[0][1][0])))
    return warnings
