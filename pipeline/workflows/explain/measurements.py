"""The part of an explanation that needs a run's servers: waits, profiles and query plans."""

import functools
import itertools
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from pipeline.analysis.evidence import (
    figures,
    functions,
    instructions,
    locks,
    paths,
    plans,
    stacks,
    waits,
)
from pipeline.measure.checks.query_plans import HAS_A_PLAN, collect
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.probes import perf
from pipeline.measure.probes.instructions import BY_FUNCTION
from pipeline.measure.rounds.round import Round, reason_of
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import (
    PER_PHASE,
    PER_QUERY,
    CallGraph,
    CpuProfile,
    Evidence,
    LockTimes,
    Plans,
    Stack,
    TimeSplit,
)
from pipeline.model.run import Pace
from pipeline.model.sample import Cell, Phase, Sample
from pipeline.model.units import counted, format_duration
from pipeline.results.folder import Recorder
from pipeline.runner import replays
from pipeline.runner.session import Session
from pipeline.servers import symbols

# Without --rounds: as many as fit the time, within these bounds.
FEWEST_ROUNDS, MOST_ROUNDS, BUDGET_SECONDS = 3, 8, 45
# Short rounds, and so more of them: each is a new layout of the binary, whose luck must even out.
ROUND_SECONDS = 1.5
# Waits take longer to build up, so their rounds are as long as the run's were, up to this.
WAIT_ROUND_SECONDS = 10
# Counts are exact. A second start shows which of them belong to the first one alone.
COUNTED_ROUNDS = 2
# The fewest rounds are enough if a variant takes so many times the other's CPU time in each.
_PLAIN = 1.25


@dataclass(frozen=True)
class PerfRounds:
    """Profile rounds, and a variant's time in each. None is the default; 0 rounds skips all."""

    rounds: int | None = None
    seconds: float | None = None


@dataclass
class Findings:
    evidence: list[Evidence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stacks: tuple[Stack, ...] = ()
    rounds: int = 0
    time_split: dict[str, tuple[float, float]] = field(default_factory=dict)
    instructions: dict[str, tuple[float, float]] = field(default_factory=dict)


def measure(
    session: Session,
    recorder: Recorder,
    cell: Cell,
    names: tuple[str, str],
    effort: PerfRounds,
    part: str = "",
) -> Findings:
    """Only counts can tell one `part` of the cell from the others."""
    work = session.work[cell]
    pair = [variant for variant in session.variants if variant.name in names]
    has_plans = work.workload.examples() and not work.phase
    found = _plans(session, recorder, work, pair) if has_plans else Findings()
    if work.counts_instructions:
        return _counted(session, recorder, work, pair, effort, found, part)
    if effort.rounds != 0 and not work.phase:
        try:
            _waits(session, recorder, cell, pair, effort, found)
        except SqldynoError as error:
            found.notes.append(f"No waits: {reason_of(error)}")
    obstacle = "--rounds 0 leaves it out." if effort.rounds == 0 else perf.obstacle()
    if work.phase == Phase.WARMUP:
        obstacle = "A warm-up has no set amount of work that two profiles could be compared on."
    elif work.phase == Phase.APPLY or session.plan.experiment.judges_replicas:
        found.notes.append("The functions are those of the first replica.")
    rounds, unwound = (list[tuple[CpuProfile, CpuProfile]]() for _ in range(2))
    if not obstacle:
        try:
            # Where a wait is most of the change, the functions are a side issue.
            waited = any(e.kind != "plan" and e.weight >= waits.LEADING for e in found.evidence)
            own = replace(effort, rounds=effort.rounds or (FEWEST_ROUNDS if waited else None))
            _profile(session, recorder, work, pair, own, rounds, unwound)
        except SqldynoError as error:
            obstacle = reason_of(error)
    if len(rounds) < functions.MIN_ROUNDS:
        found.notes.append(f"No profile of functions: {obstacle}")
        return found
    if obstacle:
        found.notes.append(f"The profile ended early: {obstacle}")
    per, grown = PER_PHASE if work.phase else PER_QUERY, list[Evidence]()
    # With frame pointers the many samples have callers too, but miss some in the C library.
    by_path, drawn = (
        next(filter(stacks.have_callers, each), None)
        for each in ((unwound, rounds), (rounds, unwound))
    )
    if by_path:
        grown = paths.rank(by_path, per)
    else:
        found.notes.append(
            "No call paths: the stacks show too few callers. They take a server's symbols, and "
            "either a perf with DWARF support or a build with -fno-omit-frame-pointer."
        )
    found.evidence += [*grown, *functions.rank(rounds, per, grown)]
    found.notes += stacks.blind_spots(rounds)
    binaries = {each.installation.binary: None for each in pair if each.installation.bits}
    found.notes += filter(None, map(symbols.lack, binaries))
    return replace(found, stacks=stacks.merge(drawn or rounds), rounds=len(rounds))


def _counted(
    session: Session,
    recorder: Recorder,
    work: CellWork,
    pair: list[ReadyVariant],
    effort: PerfRounds,
    found: Findings,
    part: str,
) -> Findings:
    cell, rounds = work.cell, list[tuple[CallGraph, CallGraph]]()
    if replay := recorder.state.replays.get(cell):
        work = replays.replaying(work, replay)
    count = COUNTED_ROUNDS if effort.rounds is None else effort.rounds
    obstacle = "--rounds 0 leaves it out."
    try:
        for number in range(1, count + 1):
            session.conditions.progress.status(f"{cell}: counting, round {number} of {count}")
            logs = functools.partial(recorder.logs, cell, f"profile-{number}")
            further: dict[str, Any] = {"number": number, "logs": logs}
            pace = recorder.state.paces[cell]
            (_, before), (_, after) = _probed(session, work, pair, pace, BY_FUNCTION, **further)
            obstacle = f"A round counted no event of {part}."
            rounds += [(before[part], after[part])] if part in before.keys() & after.keys() else []
    except SqldynoError as error:
        obstacle = reason_of(error)
    if not rounds:
        return replace(found, notes=[*found.notes, f"No counts by function: {obstacle}"])
    counts = instructions.by_function(rounds)
    evidence = [*found.evidence, *instructions.rank(counts, rounds)]
    notes = [*found.notes, *instructions.blind_spots(counts)]
    return replace(found, evidence=evidence, notes=notes, rounds=len(rounds), instructions=counts)


def _plans(
    session: Session, recorder: Recorder, work: CellWork, pair: list[ReadyVariant]
) -> Findings:
    session.conditions.progress.status(f"{work.cell}: asking for query plans")
    found, notes = dict[str, Plans](), list[str]()

    def ask(this: Round, variant: ReadyVariant) -> None:
        found[name := variant.name] = {}
        if examples := [each for each in work.on(variant).examples() if HAS_A_PLAN.match(each.sql)]:
            with this.server(variant) as server:
                found[name], failures = collect(server, examples)
            notes.extend(f"No plan of {each} on {name}. {why}" for each, why in failures.items())

    logs = functools.partial(recorder.logs, work.cell, "plans")
    for failed in session.measure(pair, work, None, script=ask, logs=logs):
        return Findings(notes=[f"No query plans: {failed.reason}"])
    before, after = found.values()
    differences = list(plans.compare(before, after))
    if not differences and (both := before.keys() & after.keys()):
        notes.append(f"The query plans are identical, for {counted(len(both), 'statement')}.")
    return Findings(differences, notes)


def _lengthened(session: Session, pace: Pace, effort: PerfRounds) -> Pace:
    """Unless the user has set its time, a round is too short to be sampled."""
    seconds = effort.seconds or max(pace.seconds, ROUND_SECONDS)
    is_set = pace.repeats or session.plan.experiment.time
    return replace(pace, seconds=seconds) if pace.self_paced or not is_set else pace


def _probed(
    session: Session,
    work: CellWork,
    pair: list[ReadyVariant],
    pace: Pace,
    probe: str,
    **further: Any,
) -> list[tuple[Sample, Any]]:
    """Each variant's sample of one round, and what the probe found."""
    probes = ("counters", "usage", probe)
    samples = session.measure(pair, work, pace, probes, purpose="profile", **further)
    return [(samples.of(each.name), samples.found[each.name][probe]) for each in pair]


def _waits(
    session: Session,
    recorder: Recorder,
    cell: Cell,
    pair: list[ReadyVariant],
    effort: PerfRounds,
    found: Findings,
) -> None:
    pace = replace(_lengthened(session, recorder.state.paces[cell], effort), schedule="whole")
    splits, times = list[tuple[TimeSplit, TimeSplit]](), list[tuple[LockTimes, LockTimes]]()
    if not pace.repeats:
        pace = replace(pace, seconds=effort.seconds or min(pace.seconds, WAIT_ROUND_SECONDS))
    for number in range(1, (count := effort.rounds or FEWEST_ROUNDS) + 1):
        session.conditions.progress.status(f"{cell}: sampling waits, round {number} of {count}")
        logs = functools.partial(recorder.logs, cell, f"waits-{number}")
        both = _probed(session, session.work[cell], pair, pace, "waits", number=number, logs=logs)
        before, after = (seen.split(sample, pace.repeats or 1) for sample, seen in both)
        splits.append((before, after))
        old, new = (seen.lock_times(sample) for sample, seen in both)
        times.append((old, new))
        found.notes = list(dict.fromkeys([*found.notes, *both[0][1].gaps, *both[1][1].gaps]))
        if not effort.rounds and not waits.may_matter(splits):
            break
    by_kind = waits.rank(splits)
    named = locks.rank(times, splits, by_kind)
    found.evidence += [*by_kind, *named]
    found.notes += () if named else locks.longest(times, splits)
    found.time_split = waits.means(splits)


def _profile(
    session: Session,
    recorder: Recorder,
    work: CellWork,
    pair: list[ReadyVariant],
    effort: PerfRounds,
    rounds: list[tuple[CpuProfile, CpuProfile]],
    unwound: list[tuple[CpuProfile, CpuProfile]],
) -> None:
    """Adds to the lists, so that a failure keeps the rounds before it."""
    cell, state = work.cell, recorder.state
    pace = _lengthened(session, state.paces[cell], effort)
    if pace.self_paced:
        seconds = pace.seconds
    elif pace.repeats:
        done = (s for s in state.samples[cell] if s.status == "ok" and not s.within)
        seconds = pace.repeats * median(sample.metrics["seconds"] for sample in done)
    else:
        # A slow statement needs the time that the run gave it; 20 of them fit in a turn.
        seconds = effort.seconds or min(pace.seconds, max(ROUND_SECONDS, 20 * pace.turn))
        pace = replace(pace, turn=min(pace.turn, seconds / 4))
    pace = replace(pace, seconds=seconds)
    least = 2 * (pace.warmup + seconds) * (effort.rounds or FEWEST_ROUNDS)
    if least > BUDGET_SECONDS:
        wait = f"Profiling takes {format_duration(least)} or more."
        session.conditions.progress.note(f"{wait} --rounds 0 gives the rest at once.")
    began = session.conditions.clock()
    for number in itertools.count(1):
        most = effort.rounds or f"at most {MOST_ROUNDS}"
        session.conditions.progress.status(f"{cell}: profile round {number} of {most}")
        logs = functools.partial(recorder.logs, cell, f"profile-{number}")
        # Numbered on from the run's own, for layouts and queries that those did not have.
        drawn = state.last_round[cell] + number
        found = _probed(session, work, pair, pace, "profile", number=drawn, logs=logs)
        # A sample counts the queries of one repetition, and perf sees them all.
        before, after = (p.per(figures.queries(s) * (pace.repeats or 1) or 1) for s, p in found)
        rounds.append((before[0], after[0]))
        unwound.append((before[1], after[1]))
        ratios = [new.total_us / old.total_us for old, new in rounds]
        is_plain = min(ratios) > _PLAIN or max(ratios) < 1 / _PLAIN
        next_ends = (session.conditions.clock() - began) * (number + 1) / number
        may_end = is_plain or next_ends > BUDGET_SECONDS
        enough = number >= MOST_ROUNDS or (number >= FEWEST_ROUNDS and may_end)
        if number == effort.rounds or (enough and not effort.rounds):
            return
