"""The supported Python interface: the tasks' jobs as calls that return values.

Nothing here prints or exits. `settings` are the keys of an experiment file, and `progress` hears
what the command line would print as it works. docs/python.md has examples.
"""

# The calls import late, as every task imports this module.
from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pipeline.model.errors import InputError, Interrupted, SqldynoError, from_os_error, suggest
from pipeline.model.experiment import SETTINGS, Experiment
from pipeline.model.metrics import plain
from pipeline.model.progress import Progress
from pipeline.model.values import above_zero
from pipeline.system import cache_lock, disk, paths

if TYPE_CHECKING:
    from pathlib import Path

    from pipeline.analysis import Analysis, Comparison, Group
    from pipeline.analysis.result import Capacity
    from pipeline.builds import Build
    from pipeline.experiment.plan import Plan
    from pipeline.model.answers import Fault
    from pipeline.model.explanation import Explanation
    from pipeline.model.findings import Findings
    from pipeline.model.history import History
    from pipeline.model.reproduction import Reproduction
    from pipeline.model.run import Run, Status, VariantFacts
    from pipeline.model.sample import Caveat, Sample
    from pipeline.reports.bisection import Bisection
    from pipeline.sources import Tree
    from pipeline.suites.protocol import Described
    from pipeline.workflows.digest_list import DigestList
    from pipeline.workflows.explain import CellChoice

__all__ = [
    "CheckResult",
    "InputError",
    "Interrupted",
    "Progress",
    "ReproResult",
    "Result",
    "RunSummary",
    "SqldynoError",
    "bench",
    "bisect",
    "build",
    "case_sql",
    "check",
    "digest",
    "explain",
    "fetch",
    "history",
    "load",
    "plan",
    "reproduce",
    "resume",
    "runs",
    "suites",
]

_SILENT = Progress()
_IN_A_ROW = (
    *("variant", "suite", "case", "engine", "threads"),
    *("round", "status", "within", "marks", "rate", "speed"),
)


@dataclass(frozen=True, repr=False)
class Result:
    """A run with its verdicts."""

    # All that the run's folder holds.
    record: Run

    @cached_property
    def analysis(self) -> Analysis:
        from pipeline.analysis import analyse

        return analyse(self.record)

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def status(self) -> Status:
        return self.record.status

    @property
    def variants(self) -> tuple[VariantFacts, ...]:
        return self.record.variants

    @property
    def samples(self) -> tuple[Sample, ...]:
        return self.record.samples

    @property
    def history(self) -> History | None:
        return self.record.history

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return self.analysis.comparisons

    @property
    def capacity(self) -> tuple[Capacity, ...]:
        """With `slo`, each variant's range in each cell."""
        return self.analysis.capacity

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.analysis.groups

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        return self.analysis.warnings

    @property
    def gate_status(self) -> int:
        """The exit status that --fail-on-regression gives: 0, 3 or 4, or 1 if not complete."""
        return self.analysis.gate_status if self.status == "complete" else 1

    def report(self, format: str = "table") -> str:
        """In any format of `show`."""
        from pipeline import reports

        return reports.render(self.record, self.analysis, format)

    def to_dict(self) -> dict[str, Any]:
        """The document of --json."""
        return dict(json.loads(self.report("json")))

    def rows(self) -> list[dict[str, Any]]:
        """A flat dictionary for each sample, with a key for each of its metrics."""
        return [
            {key: getattr(each, key) for key in _IN_A_ROW}
            | {plain(key): value for key, value in each.metrics.items()}
            for each in self.samples
        ]

    def __repr__(self) -> str:
        return f"<Result {self.id}: {self.status}, {len(self.samples)} samples>"


@dataclass(frozen=True)
class CheckResult:
    """What stands in the way of the candidates."""

    findings: Findings

    @property
    def faults(self) -> tuple[Fault, ...]:
        return self.findings.faults

    @property
    def unchecked(self) -> tuple[str, ...]:
        return self.findings.unchecked

    @property
    def exit_status(self) -> int:
        """3 if there is a fault, or else 4 if something could not be checked, or else 0."""
        return self.findings.exit_status

    def report(self, format: str = "table") -> str:
        """As `table`, `markdown`, `html` or `json`."""
        from pipeline.reports import findings

        return findings.render(self.findings, format)

    def to_dict(self) -> dict[str, Any]:
        """The document of --json."""
        return dict(json.loads(self.report("json")))


@dataclass(frozen=True)
class ReproResult:
    """A file of SQL, and what came of it on two new servers."""

    reproduction: Reproduction

    @property
    def is_verified(self) -> bool:
        """Whether it showed the failure there, or at least half of the loss."""
        return self.reproduction.is_verified

    def files(self) -> dict[str, str]:
        """The texts of `repro.sql` and `report.md`."""
        from pipeline.reports import bug_report

        return bug_report.files(self.reproduction)


@dataclass(frozen=True)
class RunSummary:
    id: str
    # A run's status, or `running`. One that is `unreadable` has only a reason besides.
    status: str
    started: str | None = None
    variants: list[str] | None = None
    cases: list[str] | None = None
    samples: int | None = None
    reason: str | None = None
    # The variants, as reports call them.
    titles: list[str] | None = None


@contextlib.contextmanager
def _supervised() -> Iterator[None]:
    """Around a call that starts processes: none of them outlives it."""
    from pipeline.model.run import Run
    from pipeline.system import process
    from pipeline.workflows.leftovers import sweep

    with _own_errors(), process.supervised():
        sweep()
        try:
            yield
        except Interrupted as stop:
            stop.result = Result(stop.result) if isinstance(stop.result, Run) else stop.result
            raise


@contextlib.contextmanager
def _own_errors() -> Iterator[None]:
    try:
        with disk.watched(OSError):
            yield
    except OSError as error:
        raise from_os_error(error) from error


def _given(
    experiment: str | Path | Plan | None, settings: dict[str, Any], full: bool = False
) -> Experiment | Plan:
    from pipeline.experiment import loader
    from pipeline.experiment.plan import Plan

    settings = {key: value for key, value in settings.items() if value is not None}
    for key in sorted(settings.keys() - (known := {*SETTINGS, "variant", "description"})):
        raise InputError(f"There is no setting '{key}'.", suggest(key, known))
    if not isinstance(experiment, Plan):
        return loader.load(settings, None if experiment is None else os.fspath(experiment), full)
    if settings or full:
        raise InputError("A plan cannot be changed.", "Give the settings to `plan` instead.")
    return experiment


def _id(run: str | Result) -> str:
    return run.id if isinstance(run, Result) else run


def plan(
    experiment: str | Path | Plan | None = None, *, full: bool = False, **settings: Any
) -> Plan:
    """Multiply an experiment out and check it. Nothing is fetched, built or started, and
    none of a bundle's code is run."""
    from pipeline.experiment.plan import Plan, check, expand

    with _supervised():
        given = _given(experiment, settings, full)
        return check(given if isinstance(given, Plan) else expand(given))


def bench(
    experiment: str | Path | Plan | None = None,
    *,
    full: bool = False,
    no_queue: bool = False,
    progress: Progress = _SILENT,
    **settings: Any,
) -> Result:
    """Benchmark one server, or compare several."""
    from pipeline.experiment.plan import announced
    from pipeline.runner.bench import bench

    with _supervised():
        checked = announced(plan(experiment, full=full, **settings), progress)
        for note in (*checked.notes, *checked.stopping_notes()):
            progress.note(note)
        return Result(bench(checked, progress, skip_queue=no_queue))


def check(
    experiment: str | Path | Plan | None = None,
    *,
    full: bool = False,
    no_queue: bool = False,
    progress: Progress = _SILENT,
    **settings: Any,
) -> CheckResult:
    """Find what breaks or answers differently, with no timing."""
    from pipeline.experiment.plan import announced, expand
    from pipeline.runner.check import check

    with _supervised():
        given = _given(experiment, settings, full)
        asked = expand(given) if isinstance(given, Experiment) else given
        with_suite, checked = asked.experiment.names_work, announced(plan(asked), progress)
        return CheckResult(check(checked, progress, with_suite=with_suite, skip_queue=no_queue))


def resume(
    run: str | Result = "last",
    *,
    budget: float | str | None = None,
    allow_different_work: bool = False,
    metric: str | Sequence[str] = (),
    no_queue: bool = False,
    progress: Progress = _SILENT,
) -> Result | Bisection:
    """Finish a run, or the bisection or history that it is a part of."""
    from pipeline.experiment import loader
    from pipeline.model.run import Run
    from pipeline.results import folder, logbook
    from pipeline.runner import bench
    from pipeline.workflows import jobs

    with _supervised():
        name, asked = folder.find(_id(run)).name, loader.load({"budget": budget, "metric": metric})
        if earlier := logbook.unfinished(name):
            if asked.metric:
                cause = f"A {earlier.call.task} goes on with the metric that it began with."
                raise InputError(cause, "Leave out --metric, or start it again.")
            with cache_lock.using():
                found = jobs.resume(earlier, asked.budget, progress, no_queue)
            return Result(found) if isinstance(found, Run) else found
        bench.resume(
            name,
            asked.budget,
            progress,
            skip_queue=no_queue,
            allow_different_work=allow_different_work,
            metrics=asked.metric,
        )
        return load(name)


def load(run: str | Result = "last") -> Result:
    """A stored run, by its id, a unique prefix of it, or `last`."""
    from pipeline.results import folder

    with _own_errors():
        state = folder.read(folder.find(_id(run)))
    if all(pin.get("redacted") for pin in state.manifest.pins):
        return Result(state.run())
    from pipeline.workflows import earlier_runs

    return Result(earlier_runs.redacted(state.run(), state.manifest))


def runs(limit: int | str | None = None) -> list[RunSummary]:
    """The stored runs, or the newest `limit` of them, oldest first."""
    from pipeline.workflows import run_list

    with _own_errors():
        rows, _ = run_list.newest(None if limit is None else above_zero("limit", limit))
    return [RunSummary(row.pop("run"), **row) for row in rows]


def digest(
    path: str | Path, *, ignore_user: str | Sequence[str] = (), database: str | Sequence[str] = ()
) -> DigestList:
    """The digests of a query log. It needs no server."""
    from pipeline.workflows import digest_list

    with _own_errors():
        return digest_list.read(os.fspath(path), ignore_user, database)


def suites(suite: str | None = None) -> list[Described]:
    """The suites that have a name, or only this one. Each has its groups or cases as `members`."""
    from pipeline.workflows import suite_list

    with _own_errors():
        return suite_list.read(suite)


def case_sql(case: str, suite: str | None = None, *, progress: Progress = _SILENT) -> str:
    """The SQL of a case of those suites. That of a script is taken from a short run of it."""
    from pipeline.workflows import case_sql

    with _supervised():
        return case_sql.of(suite, case, progress)


def _builds(given: Experiment | Plan, progress: Progress) -> Plan:
    from pipeline.experiment.plan import Plan, announced, of_builds

    found = announced(given, progress) if isinstance(given, Plan) else of_builds(given)
    for note in found.notes:
        progress.note(note)
    return found


def fetch(
    *, no_queue: bool = False, progress: Progress = _SILENT, **settings: Any
) -> list[tuple[Tree, Path]]:
    """Each revision that `source`, `rev` and `patch` name, with a folder that holds a copy."""
    from pipeline import builds, sources
    from pipeline.runner import builder
    from pipeline.system.queue import reserve_machine

    with _supervised():
        # The profile is named only so that no default for it is announced.
        wanted = _builds(_given(None, settings | {"profile": builds.DEFAULT_PROFILE}), progress)
        with reserve_machine("a fetch", progress, skip=no_queue):
            trees = builder.fetch_all(wanted.variants, progress)
            return [(tree, sources.unpack(tree)) for tree in trees]


def build(
    plan: Plan | None = None,
    *,
    output: str | Path | None = None,
    no_queue: bool = False,
    progress: Progress = _SILENT,
    **settings: Any,
) -> list[Build]:
    """Build what `source`, `rev`, `patch` and `profile` name, or all that a plan needs.

    `output` names a tarball to write a single build to.
    """
    from pipeline import builds
    from pipeline.builds import tarball
    from pipeline.runner import builder
    from pipeline.system.queue import reserve_machine

    with _supervised():
        wanted = _builds(_given(plan, settings), progress)
        variants = [variant for variant in wanted.variants if variant.source]
        if file := paths.expand(str(output)) if output else None:
            tarball.check(file, len(variants))
        with reserve_machine("a build", progress, skip=no_queue):
            made = builder.build_all(variants, wanted.experiment.jobs, progress)
            if made:
                builds.remember(made[-1])
            if file:
                progress.status(f"Writing {file}")
                progress.note(f"Wrote {file.name}. {tarball.write(made[0], file)}")
            return made


def explain(
    run: str | Result = "last",
    *,
    case: str | None = None,
    engine: str | None = None,
    threads: int | str | None = None,
    rate: int | str | None = None,
    speed: float | str | None = None,
    candidate: str | None = None,
    all: bool = False,
    rounds: int | str | None = None,
    time: float | str | None = None,
    budget: float | str | None = None,
    no_queue: bool = False,
    progress: Progress = _SILENT,
) -> list[Explanation]:
    """What cures the most clearly changed cell and what differs in it, or with `all` in each."""
    from pipeline.experiment import loader
    from pipeline.results import folder
    from pipeline.workflows.explain import explain
    from pipeline.workflows.explain.measurements import PerfRounds
    from pipeline.workflows.remedies import BUDGET_SECONDS

    count = 0 if str(rounds) == "0" else loader.load({"rounds": rounds}).rounds
    if count == 1:
        raise InputError("--rounds: one round cannot show the noise.", "Give 2 or more, or 0.")
    effort = PerfRounds(count, loader.load({"time": time}).time)
    choice = _cell_choice(case, engine, threads, candidate, rate, speed, every=all)
    seconds = 0 if str(budget) == "0" else loader.load({"budget": budget}).budget or BUDGET_SECONDS
    with _supervised():
        place = folder.find(_id(run))
        made = explain(place, progress, choice, effort, budget=seconds, skip_queue=no_queue)
        shown = folder.read(place).explanations
        return [shown[each.cell, each.baseline, each.candidate] for each in made]


def reproduce(
    run: str | Result = "last",
    *,
    case: str | None = None,
    engine: str | None = None,
    threads: int | str | None = None,
    rate: int | str | None = None,
    speed: float | str | None = None,
    candidate: str | None = None,
    real_data: bool = False,
    budget: float | str | None = None,
    no_queue: bool = False,
    progress: Progress = _SILENT,
) -> ReproResult:
    """The clearest loss or failure as a small file of SQL, with a bug report."""
    from pipeline.experiment import loader
    from pipeline.results import folder
    from pipeline.workflows import repro

    choice = _cell_choice(case, engine, threads, candidate, rate, speed)
    seconds = loader.load({"budget": budget}).budget or repro.BUDGET_SECONDS
    with _supervised():
        place = folder.find(_id(run))
        found = repro.reproduce(
            place, progress, choice, real_data=real_data, budget=seconds, skip_queue=no_queue
        )
        return ReproResult(found)


def _cell_choice(
    case: str | None,
    engine: str | None,
    threads: int | str | None,
    candidate: str | None,
    rate: int | str | None,
    speed: float | str | None,
    *,
    every: bool = False,
) -> CellChoice:
    from pipeline.experiment import loader
    from pipeline.workflows.explain import CellChoice

    threads, rate = (None if each is None else str(each) for each in (threads, rate))
    pace = None if speed is None else f"{loader.load({'speed': speed}).speed[0]:g}"
    return CellChoice(case, engine, threads, candidate, every, rate, pace)


def _series(given: Experiment | Plan, revs: tuple[str, ...], progress: Progress) -> Plan:
    from pipeline.experiment.plan import announced
    from pipeline.workflows.commits.series import plan_of

    return announced(plan_of(given, revs), progress)


def bisect(
    experiment: str | Path | Plan | None = None,
    *,
    good: str = "",
    bad: str = "",
    full: bool = False,
    no_queue: bool = False,
    progress: Progress = _SILENT,
    **settings: Any,
) -> Bisection:
    """Find the commit or release behind a change in one cell. The ends of a list in `server`
    need not be named."""
    from pipeline.workflows.commits.bisect import bisect
    from pipeline.workflows.jobs import Job

    # A series gives the machine up between its steps, but still needs its sources and builds.
    with _supervised(), cache_lock.using():
        given = _series(_given(experiment, settings, full), (str(good), str(bad)), progress)
        return bisect(given, Job(progress, no_queue), str(good), str(bad))


def history(
    experiment: str | Path | Plan | None = None,
    *,
    start: str = "",
    end: str = "",
    reference: str | None = None,
    every: int = 1,
    tags: bool = False,
    retry: bool = False,
    full: bool = False,
    no_queue: bool = False,
    progress: Progress = _SILENT,
    **settings: Any,
) -> Result:
    """Measure the commits or releases after `start`, up to `end`, or else those in `server`. The
    result's `history` has their points."""
    from pipeline.workflows.commits.history import CommitChoice, history
    from pipeline.workflows.jobs import Job

    revs = str(start), str(end), str(start if reference is None else reference)
    choice = CommitChoice(*revs, above_zero("every", every), tags, retry)
    with _supervised(), cache_lock.using():
        given = _series(_given(experiment, settings, full), revs, progress)
        return Result(history(given, Job(progress, no_queue), **vars(choice)))
