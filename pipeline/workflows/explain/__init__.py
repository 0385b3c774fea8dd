"""Gathers what differs between two variants of a stored run, and keeps it with the run."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pipeline import analysis, sources
from pipeline.analysis import Comparison, series
from pipeline.analysis.digests import digest_of
from pipeline.analysis.evidence import counters, setup
from pipeline.analysis.result import DigestComparison
from pipeline.model.digest import DigestFacts, Observed
from pipeline.model.errors import InputError, SqldynoError, suggest
from pipeline.model.explanation import PER_PHASE, PER_QUERY, Evidence, Explanation
from pipeline.model.metrics import INSTRUCTIONS
from pipeline.model.progress import Progress
from pipeline.model.remedy import Cure
from pipeline.model.run import Run
from pipeline.model.sample import Cell
from pipeline.model.server_names import ServerNames
from pipeline.model.units import counted
from pipeline.reports import flame, phrases
from pipeline.results import folder as runs
from pipeline.results import records
from pipeline.runner.manifest import reopened
from pipeline.system import files
from pipeline.system.queue import reserve_machine
from pipeline.workflows import remedies
from pipeline.workflows.explain.measurements import Findings, PerfRounds, measure
from pipeline.workflows.remedies.loss import fails

_MOST_COMMITS = 10
# A build's record.
Built = Mapping[str, Any]
_MOST_PLANS = _MOST_DIGESTS = 5
_ONCE_CURED = 2


@dataclass(frozen=True)
class CellChoice:
    """Narrows the comparisons. A failure comes first, then the clearest loss, and then the clearest
    gain. Or `every` changed one is explained."""

    case: str | None = None
    engine: str | None = None
    threads: str | None = None
    candidate: str | None = None
    every: bool = False
    rate: str | None = None
    speed: str | None = None
    # Whether only one that is slower, or that fails, will do.
    losses: bool = False


def explain(
    folder: Path,
    progress: Progress,
    choice: CellChoice = CellChoice(),
    effort: PerfRounds = PerfRounds(),  # noqa: B008
    *,
    budget: float = remedies.BUDGET_SECONDS,
    skip_queue: bool = False,
) -> list[Explanation]:
    """One or more, each stored in the run. It waits in the machine's queue itself. `budget` is for
    the search for each one's remedy."""
    runs.refuse_running(folder)
    state = runs.read(folder)
    run = state.run()
    chosen = choose(run, choice, progress)
    made = []
    with contextlib.ExitStack() as stack:
        if state.manifest.pins:
            stack.enter_context(reserve_machine("an explanation", progress, skip=skip_queue))
        recorder = stack.enter_context(runs.recording(folder))
        try:
            session, gone = stack.enter_context(reopened(folder, progress)), ""
        except SqldynoError as error:
            session, gone = None, f"No profile of functions and no query plans: {error.cause}"
        profiled = set[tuple[Cell, str]]()
        for comparison in chosen:
            names = comparison.baseline, comparison.candidate
            found, cure = Findings(notes=[gone]), None
            if session and budget and effort.rounds != 0:
                cure = remedies.find(session, run, comparison, budget)
            if session:
                part = comparison.case * bool(comparison.within)
                place = comparison.execution, comparison.candidate
                own = _effort(effort, cure, place in profiled or fails(run, comparison))
                found = measure(session, recorder, comparison.execution, names, own, part)
                profiled.add(place)
            earlier = state.explanations.get((comparison.cell, *names))
            if earlier and comparison.execution in run.replays:  # its plans are added anew
                kept = tuple(each for each in earlier.evidence if each.kind != "plan")
                earlier = replace(earlier, evidence=kept)
            found = _with_earlier(found, earlier, bool(session))
            told = _explanation(run, comparison, found, progress, bool(session))
            if latest := cure or earlier:
                told = replace(told, **{f.name: getattr(latest, f.name) for f in fields(Cure)})
            made.append(_with_digest_plans(told, run, comparison))
            recorder.add(records.Explained(made[-1]))
            if made[-1].stacks:
                files.write_atomically(flame_path(folder, made[-1]), flame.svg(made[-1]))
    return made


def _effort(asked: PerfRounds, cure: Cure | None, is_needless: bool) -> PerfRounds:
    """A profile is of a whole execution, and shows nothing of a statement that fails. Once the cure
    is known, a short one will do."""
    if asked.rounds is not None:
        return asked
    is_cured = cure and (cure.remedies or cure.causes)
    return replace(asked, rounds=0 if is_needless else _ONCE_CURED if is_cured else None)


def flame_path(folder: Path, explanation: Explanation) -> Path:
    cell = explanation.cell
    words = re.sub(r"[^\w-]+", "_", f"{cell.case}-{cell.engine}-{cell.threads}", flags=re.ASCII)
    return folder / f"flame-{words[-80:]}-{files.key_of(str(cell), explanation.candidate)[:6]}.svg"


def choose(run: Run, choice: CellChoice, progress: Progress) -> list[Comparison]:
    if run.stopping.slo:
        raise InputError(
            f"Run {run.id} searched with --slo, so its variants worked under different loads.",
            "Explain a `bench` with a --rate or --speed that both take.",
        )
    if len(run.variants) < 2:
        raise InputError(
            f"Run {run.id} has one variant, so there is no difference to explain.",
            "Give `bench` a second --rev or --server, or a --vary.",
        )
    # A digest that fails has no figures, but may have a plan.
    matching = [
        c
        for c in analysis.analyse(run).comparisons
        if c.change_pct is not None
        or (c.case == choice.case and c.execution in run.replays)
        or fails(run, c)
    ]
    if not matching:
        raise InputError(
            f"Run {run.id} has no round that two variants finished.",
            f"`sqldyno show --run {run.id}` says why.",
        )
    for flag in ("case", "engine", "threads", "rate", "speed", "candidate"):
        if (asked := getattr(choice, flag)) is not None:
            known = {_shown(c, flag) for c in matching}
            spellings = (
                {asked} if asked in known else {k for k in known if k.lower() == asked.lower()}
            )
            if not (matching := [c for c in matching if _shown(c, flag) in spellings]):
                cause = f"--{flag}: run {run.id} has no such comparison with '{asked}'."
                raise InputError(cause, suggest(asked, known))
    if choice.losses and not (
        matching := [c for c in matching if c.verdict == "slower" or fails(run, c)]
    ):
        raise InputError(
            f"Run {run.id} has not shown that to be slower or to fail on a candidate.",
            f"`sqldyno show --run {run.id}` has its verdicts. For a gain, swap the two variants.",
        )
    matching.sort(
        key=lambda c: (fails(run, c), c.verdict == "slower", *_clearness(c)), reverse=True
    )
    changed = [c for c in matching if c.changed or fails(run, c)]
    if choice.every and changed:
        executions = phrases.grouped(changed, lambda c: (c.execution, c.candidate))
        return [c for own in executions.values() for c in _of_an_execution(run, own)]
    name = phrases.plain(ServerNames(run).text(matching[0].candidate))
    first = f"{name} in {phrases.verdict_line(matching[0])}"
    if not changed:
        progress.note(f"No cell changed. Looking at the nearest to it, {first}")
    elif len(changed) > 1:
        progress.note(f"Of {len(changed)} changes, taking the clearest, {first}")
        each = "; --all takes each" * (not choice.losses)
        progress.note(f"--case, --engine, --threads and --candidate pick another{each}.")
    return matching[:1]


def _of_an_execution(run: Run, changed: Sequence[Comparison]) -> list[Comparison]:
    """The evidence is that of all of it, so one change stands for the rest. But each digest that
    fails, and each of those that lost the most time, may have a remedy of its own."""
    digests = [c for c in changed if isinstance(c, DigestComparison)]
    slower = sorted(
        (c for c in digests if c.verdict == "slower"), key=lambda c: -(c.time_change_pct or 0)
    )
    own = [*(c for c in digests if fails(run, c)), *(c for c in slower if not fails(run, c))]
    return [*own[:_MOST_DIGESTS]] if own else [changed[0]]


def _shown(c: Comparison, flag: str) -> str:
    return f"{c.speed:g}" if flag == "speed" else str(getattr(c, flag))


def _clearness(c: Comparison) -> tuple[bool, bool, float, float]:
    """By the end of the interval that is nearer to no change. A whole case leads its parts."""
    change, low, high = (math.log1p((p or 0) / 100) for p in (c.change_pct, c.low_pct, c.high_pct))
    return c.changed, not c.within, max(low, -high, 0), abs(change)


def _with_earlier(found: Findings, earlier: Explanation | None, had_servers: bool) -> Findings:
    """What an earlier `explain` saw is not given up because it cannot be seen again."""
    if earlier and earlier.time_split and not found.time_split:
        own = [evidence for evidence in earlier.evidence if evidence.kind in ("wait", "lock")]
        notes = [*found.notes, "The waits shown are those that were sampled earlier."]
        found = replace(found, evidence=found.evidence + own, notes=notes)
        found.time_split = earlier.time_split
    if earlier and earlier.profile_rounds and not found.rounds:
        kinds = ("function", "path") if had_servers else ("function", "path", "plan")
        kept = [evidence for evidence in earlier.evidence if evidence.kind in kinds]
        notes = [*found.notes, "The functions shown are from the profile that was stored earlier."]
        found = replace(found, evidence=[*found.evidence, *kept], notes=notes)
        found = replace(found, stacks=earlier.stacks, instructions=earlier.instructions)
        return replace(found, rounds=earlier.profile_rounds)
    if earlier and not had_servers:
        plans = [each for each in earlier.evidence if each.kind == "plan"]
        return replace(found, evidence=[*found.evidence, *plans])
    return found


def _explanation(
    run: Run, comparison: Comparison, found: Findings, progress: Progress, here: bool
) -> Explanation:
    names = comparison.baseline, comparison.candidate
    baseline, candidate = map(run.variant, names)
    evidence, notes = list(found.evidence), list(found.notes)
    cell = comparison.execution
    # Counts by function are the part's own, and say more than counters do.
    is_timed = comparison.metric != INSTRUCTIONS
    if comparison.within and is_timed:
        notes.append(f"This is a part of {cell.case}, and the figures are those of all of that.")

    row = series.collect(run).get(cell)
    sides = [counters.usable(row[name]) if row else [] for name in names]
    if not row or not all(any(sample.counters for sample in side) for side in sides):
        notes += ["No status counters: the run has none for this cell."] * is_timed
    elif min(map(len, sides)) < counters.MIN_ROUNDS:
        notes.append(f"No counters, CPU or I/O: their noise shows in {counters.MIN_ROUNDS} rounds.")
    if row:
        pair, pace = (row[names[0]], row[names[1]]), run.paces.get(cell)
        evidence += counters.rank(*pair, (baseline, candidate), paired=run.interleaved, pace=pace)
    evidence += [*setup.variables(baseline, candidate), *setup.code(baseline, candidate)]
    evidence += [*setup.surroundings(baseline, candidate), *setup.replicas(baseline, candidate)]
    if not (baseline.variables and candidate.variables):
        notes.append("No server variables: the run has none recorded.")
    if baseline.build and candidate.build:
        commits, gaps = commits_between(baseline.build, candidate.build, progress, built_here=here)
        evidence += [*setup.flags(baseline.build, candidate.build), *commits]
        notes += gaps
    elif baseline.binary_sha256 != candidate.binary_sha256 or not baseline.binary_sha256:
        notes.append("No compiler flags or commits: only servers that sqldyno built have those.")
    return Explanation(
        comparison.cell,
        *names,
        evidence=tuple(sorted(evidence, key=lambda each: -each.weight)),
        notes=tuple(notes),
        stacks=found.stacks,
        outcome=phrases.outcome(comparison),
        changed=comparison.changed,
        profile_rounds=found.rounds,
        time_split=found.time_split,
        instructions=found.instructions,
        per=PER_PHASE if any(sample.phase for sample in sides[0]) else PER_QUERY,
    )


def commits_between(
    baseline: Built, candidate: Built, progress: Progress, *, built_here: bool
) -> tuple[list[Evidence], list[str]]:
    """The evidence and the notes. Only a source that was built from here is reached over a network:
    a run may have come from anyone.
    """
    same_tree = baseline.get("tree") == candidate.get("tree")
    old, new = (build.get("revision", "") for build in (baseline, candidate))
    on_disk = any(build.get("working_folder") for build in (baseline, candidate))
    if same_tree or (old and old == new and not on_disk):
        return [], []
    text, commits, notes = "", list[Evidence](), []
    if old != new:
        # A fork has the commits of its origin, so the candidate's source may know both.
        source = sources.Source(candidate.get("source_kind", ""), candidate.get("source", ""), "")
        try:
            if not (built_here or source.is_local):
                raise SqldynoError(f"This run's builds of {source} are not on this machine.")
            ahead = sources.commits_between(source, old, new, progress)
            behind = sources.commits_between(source, new, old, progress)
        except SqldynoError as error:
            notes.append(f"No list of commits: {error.cause.splitlines()[0]}")
        else:
            text = f"The candidate has {counted(len(ahead), 'commit')} that the baseline lacks"
            text += f", and lacks {len(behind):,} that it has." if behind else "."
            text += " `sqldyno bisect` finds the one." * (len(ahead) > 1 and not behind)
            commits = [*_commits(ahead, "candidate"), *_commits(behind, "baseline")]
    ends = Evidence("commit", "revision", _end(baseline), _end(candidate), text, weight=0.29)
    return [ends, *commits], notes


def _end(build: Built) -> str:
    name = build.get("label") or build.get("revision", "")[:12] or build.get("source", "")
    return f"{name} with uncommitted changes" if build.get("working_folder") else str(name)


def _commits(commits: Sequence[sources.Commit], side: str) -> Iterator[Evidence]:
    """The newest first. One of many says less than one of few."""
    for commit in reversed(commits[-_MOST_COMMITS:]):
        text = f"{commit.subject} ({commit.author}; only in the {side})"
        weight = 0.29 if len(commits) <= _MOST_COMMITS else 0.05
        yield Evidence("commit", commit.label, text=text, weight=weight)


def _with_digest_plans(found: Explanation, run: Run, comparison: Comparison) -> Explanation:
    """For a digest, both its plans. For the whole log, the plans that differ. The run has kept
    them from the check before the rounds."""
    if not (replay := run.replays.get(comparison.execution)):
        return found
    place = [variant.name for variant in run.variants].index(comparison.candidate)
    wanted = digest_of(comparison) if comparison.within else None
    own = [
        (each, before, after)
        for each in replay.digests
        if each.observed and wanted in (None, each.id)
        if (before := each.observed[0]) and (after := each.observed[place])
    ]
    changed = list(_changed_plans(own))
    found = replace(found, evidence=(*changed[:_MOST_PLANS], *found.evidence))
    if not (wanted and own):
        note = f"The plans of {len(changed)} digests differ. --case DIGEST shows those of one."
        if not changed[1:]:
            same = sum(after.plan_changed is False for _, _, after in own)
            note = f"The query plans are identical, for {counted(same, 'digest')}."
            note = "" if changed else note if same else "No digest has a plan on both variants."
        return replace(found, notes=tuple(filter(None, (note, *found.notes))))
    ((facts, before, after),) = own
    plans = tuple(zip_longest(before.plan, after.plan, fillvalue=""))
    notes = (*found.notes, *filter(None, [_rewritten(after) * (not changed)]))
    return replace(found, statement=facts.statement, plans=plans, notes=notes)


def _rewritten(seen: Observed) -> str:
    return seen.rewritten and f"The candidate sends it as: {seen.rewritten}"


def _changed_plans(own: list[tuple[DigestFacts, Observed, Observed]]) -> Iterator[Evidence]:
    for facts, before, after in own:
        if after.plan_changed:
            first, second = ("; then ".join(side.plan) for side in (before, after))
            text = "The servers execute this differently."
            old, new = before.rows_examined, after.rows_examined
            if old is not None and new is not None:
                text += f" Rows examined: {old:,.0f} against {new:,.0f}."
            text = f"{text} {_rewritten(after)}".strip()
            yield Evidence(
                "plan", f"{facts.id} {facts.statement}", first, second, text, weight=0.95
            )
