"""Finding the commit behind a change: along the main line, and then inside a guilty merge."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from pipeline import analysis
from pipeline.analysis.bisection import Search, SearchResult
from pipeline.analysis.likelihood import Trial
from pipeline.analysis.series import direction
from pipeline.experiment.plan import Plan
from pipeline.model.errors import InputError, Interrupted, SqldynoError
from pipeline.model.experiment import Experiment
from pipeline.model.history import History
from pipeline.model.progress import Progress
from pipeline.model.run import Run
from pipeline.model.sample import Cell
from pipeline.model.units import counted
from pipeline.reports.bisection import Bisection, BisectionStep, Conclusion, step_line, verdict
from pipeline.results import folder as runs
from pipeline.results import index
from pipeline.results.records import Called, Ended, Step
from pipeline.sources import Commit, commits
from pipeline.system import files
from pipeline.workflows import explain
from pipeline.workflows.commits import pairs
from pipeline.workflows.commits.pairs import PairResult, Pairs
from pipeline.workflows.commits.series import CommitSeries, plan_of, series_of
from pipeline.workflows.explain.measurements import FEWEST_ROUNDS, PerfRounds
from pipeline.workflows.jobs import Job


class UnusableEnd(SqldynoError):
    """A line cannot be searched, as one of its ends does not build or run."""


def prepare(
    experiment: Experiment | Plan, good: str, bad: str, progress: Progress
) -> tuple[CommitSeries, list[Commit]]:
    series, (old, new) = series_of(plan_of(experiment, (good, bad)), (good, bad), progress)
    if len(series.cells) > 1:
        raise InputError(
            f"bisect follows one cell, and this experiment has {len(series.cells)}.",
            "Choose the one that changed, with one --case, --threads, --engine and --rate.",
        )
    return series, series.line(old, new, "--good", progress)


def bisect(experiment: Experiment | Plan, job: Job, good: str, bad: str) -> Bisection:
    series, line = prepare(experiment, good, bad, progress := job.progress)
    old, new = line[0], line[-1]
    progress.note(f"Searching {counted(len(line) - 1, series.noun)}, {old.label} to {new.label}.")
    name = files.key_of("bisect", old.id, new.id, series.setup, *series.cells.values())
    call = Called("bisect", {"good": old.rev, "bad": new.rev}, series.surroundings, anew=True)
    with job.recorded(name, call, series.experiment) as logbook:
        if logbook.steps:
            progress.note("Going on with the bisection that was cut short.")
        bisector = _Bisector(series, job)
        return bisector.report(bisector.follow(line), line)


class _Bisector:
    def __init__(self, series: CommitSeries, job: Job) -> None:
        self.series, self.job, self.progress = series, job, job.progress
        self.pairs, (self.cell,) = Pairs(series, job), series.cells
        self.steps: list[BisectionStep] = []
        self._results: list[PairResult] = []

    def follow(self, line: Sequence[Commit], merge: Trial | None = None) -> Conclusion:
        outcome, shown = self._search(line, merge)
        finding = Conclusion(outcome.kind, tuple(line[outcome.old : outcome.new + 1]), shown)
        if not (source := self.series.source):
            return _of_releases(finding)
        parent, culprit = finding.commits[0], finding.commits[-1]
        others = [each for each in culprit.parents if each != parent.id]
        if outcome.kind != "culprit" or not others:
            return finding
        # A branch may be faster or slower than the main line for its own reasons, so its commits
        # are measured against its own start.
        quiet, cleared = self.job.quiet, True
        for other in others:
            start = commits.fork(source, parent.id, other, quiet)
            if start and start.id == other:
                continue
            self.progress.note(f"{culprit.label} is a merge. Searching the branch that it brings.")
            inside = None
            try:
                if start:
                    branch = commits.line(source, start, commits.by_id(source, other, quiet), quiet)
                    inside = self.follow(branch, outcome.shown_by)
            except UnusableEnd as error:
                self.progress.warn(error.cause)
            if inside and inside.kind not in ("same", "inconclusive"):
                return replace(inside, merges=(culprit, *inside.merges))
            cleared &= bool(inside and inside.kind == "same")
        if cleared:
            return finding
        brought = commits.commits_between(source, parent.id, culprit.id, quiet)
        return Conclusion("range", (parent, *brought), shown)

    def _search(
        self, line: Sequence[Commit], merge: Trial | None
    ) -> tuple[SearchResult, BisectionStep | None]:
        search, shown = Search(len(line) - 1, merge=merge), {}
        while isinstance(trial := search.next(), Trial):
            old, new = line[trial.old], line[trial.new]
            step = self.job.logbook.next_step(self.pairs.asked(trial.role, old, new))
            result = self._measure(search, trial, step, old, new)
            if not result.broken:
                search = search.after(filled := _filled(trial, result))
                shown[filled] = self.steps[-1]
                continue
            place = trial.old if result.broken == old.id else trial.new
            if place in (0, search.length):
                self.job.logbook.forget(step)
                raise UnusableEnd(
                    f"{line[place].label} cannot be measured: {result.reason}",
                    "Choose ends that build and run. A --patch is applied to every commit.",
                )
            search = search.without(place)
        return trial, shown[trial.shown_by] if trial.shown_by else None

    def _measure(
        self, search: Search, trial: Trial, step: Step, old: Commit, new: Commit
    ) -> PairResult:
        def rule(run: Run, found: analysis.Analysis) -> Sequence[Cell]:
            if found.undecided and pairs.may_be_cleared(found):
                return found.undecided
            result = pairs.read(step, run, found, self.cell)
            if result.broken or not result.comparison or run.stopping.rounds:
                return () if result.broken else found.undecided
            withheld = result.comparison.verdict == "inconclusive" and not found.undecided
            more = not withheld and search.wants_more(_filled(trial, result))
            if trial.role == "ends" and run.stopping.gate:  # their run gives the exit status
                more |= result.comparison.regression == "open" and bool(found.undecided)
            return [result.cell] if more else []

        result = self.pairs.measure(step, old, new, rule)[self.cell]
        if not result.broken and not result.ratios:
            result = replace(result, broken=new.id, reason="It finished no round.")
        if not self.steps and not result.broken:
            self.pairs.keeps_schedule(step)  # all steps take that of the ends
        like = None
        if trial.role == "step" and not result.broken:
            like = "bad" if search.looks_bad(_filled(trial, result)) else "good"
        broken = next((each for each in (old, new) if each.id == result.broken), None)
        shown = BisectionStep(
            trial.role, old, new, result.run, result.comparison, like, broken, result.reason
        )
        self.steps.append(shown)
        self._results.append(result)
        self.progress.note(f"Step {len(self.steps)}: {step_line(shown)}")
        return result

    def report(self, finding: Conclusion, line: Sequence[Commit]) -> Bisection:
        ends = self.steps[0]
        confirmed = finding.shown_by if finding.kind != "spread" else None
        gate = analysis.analyse(runs.read(index.root() / ends.run).run()).gate_status
        run, cell = (confirmed or ends).run, self._results[0].cell
        found = Bisection(cell, finding, tuple(self.steps), run, gate, noun=self.series.noun)
        jump = (*finding.merges, finding.commits[-1])[0].id if confirmed else None
        self._chart(found, line, jump)
        return self._explained(found) if confirmed else found

    def _chart(self, found: Bisection, line: Sequence[Commit], jump: str | None) -> None:
        good = line[0]
        ends = self._results[0].point(line[-1])
        points = {
            step.new.id: replace(result.point(step.new), cell=ends.cell, metric=ends.metric)
            for step, result in zip(self.steps, self._results, strict=True)
            if step.old.id == good.id
        }
        shown = (replace(points[c.id], change_point=c.id == jump) for c in line if c.id in points)
        pairs.chart(found.run, History(good.label, tuple(shown), verdict(found), found.noun))

    def _explained(self, found: Bisection) -> Bisection:
        rounds, folder = self.series.experiment.rounds, index.root() / found.run
        # A quick search gets a quick profile, and a long one no more than `explain` takes.
        effort = PerfRounds(max(rounds, 2) if rounds and rounds <= FEWEST_ROUNDS else None)
        self.progress.note("Confirmed. Looking for the reason.")
        again = f"No explanation; `sqldyno explain --run {found.run}` tries again."
        try:
            quiet, skip = self.job.quiet, self.job.skip_queue
            choice = explain.CellChoice(case=found.cell.case)
            made = explain.explain(folder, quiet, choice, effort, budget=0, skip_queue=skip)
        except SqldynoError as error:
            self.progress.warn(f"{again} {error}")  # what was found is worth printing without it
            return found
        except KeyboardInterrupt as stop:
            self.progress.warn(again)
            self.job.logbook.add(Ended())
            raise Interrupted(again, found) from stop
        return replace(found, explanations=tuple(made))


def _of_releases(finding: Conclusion) -> Conclusion:
    """The first bad one is named also where some just before it could not be had."""
    if finding.kind not in ("culprit", "range"):
        return finding
    skipped = [each.rev for each in finding.commits[1:-1]]
    unavailable = sorted([*skipped, *_missing_between(finding.commits)], key=_in_order)
    return replace(finding, kind="culprit", unavailable=tuple(unavailable))


def _missing_between(line: Sequence[Commit]) -> list[str]:
    """The releases that the numbering of these has a gap for, as conda-forge does not offer all."""
    found = []
    for pair in itertools.pairwise(line):
        old, new = (re.fullmatch(r"(conda:.*\.\d+\.)(\d+)", each.id) for each in pair)
        if old and new and old[1] == new[1]:
            found += [f"{old[1]}{number}" for number in range(int(old[2]) + 1, int(new[2]))]
    return found


def _in_order(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", name)]


def _filled(trial: Trial, result: PairResult) -> Trial:
    assert result.comparison
    sign = direction(result.comparison.metric)
    ratios = tuple(sign * ratio for ratio in result.ratios)
    return replace(trial, ratios=ratios, verdict=result.comparison.verdict)
