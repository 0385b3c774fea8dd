"""Gives rounds to the cells that need them, until all are decided or the budget is spent."""

import functools
from collections.abc import Callable, Sequence
from statistics import median

import psutil

from pipeline import analysis, reports
from pipeline.measure import answers, pilot, schedules
from pipeline.measure.conditions import CellWork
from pipeline.measure.rounds import reason_of
from pipeline.measure.side import Skipped
from pipeline.model.errors import SqldynoError
from pipeline.model.run import Run
from pipeline.model.sample import Cell, Sample
from pipeline.model.units import format_duration
from pipeline.results import records
from pipeline.results.folder import Recorder
from pipeline.runner.session import Session
from pipeline.system import disk, suspension
from pipeline.system.suspension import Suspended

# Given the run so far and its analysis, the cells that need another round.
Undecided = Callable[[Run, analysis.Analysis], Sequence[Cell]]


class Runner:
    def __init__(self, session: Session, recorder: Recorder, undecided: Undecided | None) -> None:
        self.session, self.recorder, self._own_rule = session, recorder, undecided
        self.experiment, self.progress = session.plan.experiment, session.conditions.progress
        self.clock = session.conditions.clock
        # Its cells over the most that the whole experiment can have, so that what is decided here
        # stays decided once the parts are merged.
        (part, parts), cells = self.experiment.share, len(session.work)
        self._share = cells / (cells * parts + part - 1)

    @disk.watched()
    def run(self) -> None:
        state, progress = self.recorder.state, self.progress
        while True:
            found = analysis.analyse(run := state.run(), self._share)
            undecided = self._own_rule(run, found) if self._own_rule else found.undecided
            affordable = [cell for cell in undecided if self._affordable(cell)]
            if not affordable:
                break
            # Cells take their rounds in turn, so that a slow spell of the machine hits them alike.
            cell = min(affordable, key=lambda cell: state.last_round[cell])
            try:
                self._round(self.session.work[cell], found)
            except Suspended:
                progress.warn("sqldyno was suspended during that round; measuring it again.")
        if undecided and not self._own_rule:
            progress.note(
                f"The budget is spent. `sqldyno resume --run {state.id} --budget 10m` goes on."
            )
        self.recorder.add(records.Ended())

    def _expected_seconds(self, cell: Cell) -> float:
        times = self.recorder.state.round_seconds
        return median(times.get(cell) or [t for each in times.values() for t in each] or [0])

    def _affordable(self, cell: Cell) -> bool:
        state = self.recorder.state
        if state.stopping.rounds or not state.last_round[cell]:
            return True  # every cell gets one round, however small the budget
        return state.spent + self._expected_seconds(cell) <= state.stopping.budget

    def _round(self, work: CellWork, found: analysis.Analysis) -> None:
        cell, state = work.cell, self.recorder.state
        number = state.last_round[cell] + 1
        # A failure is never measured away: one in a broken-off attempt fails this one too.
        known = {
            figures.variant: figures.failures[-1].reason
            for figures in found.figures
            if figures.cell == cell and figures.given_up and figures.failures
        } | state.open_failures(cell)
        self.recorder.add(records.Opened(cell, number))
        for name, reason in known.items():
            sample = work.sample(name, number, status="failed", reason=reason)
            self.recorder.add(records.Sampled(sample))
        check = suspension.watch()

        def record(sample: Sample) -> None:
            check()
            self.recorder.add(records.Sampled(sample))
            if sample.status == "failed":
                self.progress.warn(f"{sample.variant} failed on {cell}: {sample.reason}")

        if cell not in state.paces:
            paced = self._pilot(work, number, record)
            check()
            self.recorder.add(paced)
            for caveat in paced.warnings:
                self.progress.warn(caveat.message)
            if len(state.open_failures(cell)) < len(self.session.variants):
                self.progress.note(f"{cell}: {paced.pace}")
        self.progress.status(self._status(cell, number, found))
        began = self.clock()
        logs = functools.partial(self.recorder.logs, cell, f"round-{number}")
        this = self.session.round(cell, state.paces[cell], number, logs, record)
        this.measure(self.session.variants, left_out=state.open_failures(cell))
        self.recorder.add(records.Closed(cell, number, round(self.clock() - began, 3)))

    def _pilot(
        self, work: CellWork, number: int, record: Callable[[Sample], None]
    ) -> records.Paced:
        """Prepare the cell's data, which the budget does not pay for, and choose its pace."""
        session, experiment, cell = self.session, self.experiment, work.cell
        seen, seconds, rows, count = [], 0.0, {}, len(session.variants)
        for variant in session.variants:
            if variant.name in self.recorder.state.open_failures(cell):
                continue
            logs = self.recorder.logs(cell, "pilot", variant.name)
            try:
                session.store.prepared(variant, work, logs)
                if count > 1:
                    rows[variant.name] = answers.collect(session.store, variant, work, logs)
                if schedules.needs_pilot(experiment, work, count):
                    self.progress.status(f"{cell}: pilot run of {variant.name}")
                    began = self.clock()
                    with session.launch(variant, work, logs, 1, 1) as side:
                        seen.append(pilot.observe(side, experiment, work))
                    seconds += self.clock() - began
            except Skipped:
                pass  # its first round records why
            except SqldynoError as error:
                record(work.sample(variant.name, number, status="failed", reason=reason_of(error)))
        free = psutil.virtual_memory().available
        pace, warnings = schedules.choose(experiment, work, count, seen, free)
        warnings += answers.compare(work, rows)
        return records.Paced(cell, pace, tuple(warnings), round(seconds, 3))

    def _status(self, cell: Cell, number: int, found: analysis.Analysis) -> str:
        state = self.recorder.state
        rounds = state.stopping.rounds
        if rounds:
            left = sum(
                (rounds - state.last_round[each]) * self._expected_seconds(each)
                for each in found.undecided
            )
            text = f"Round {number} of {rounds}"
            text += f", about {format_duration(left)} left" if left else ""
        else:
            left = max(state.stopping.budget - state.spent, 0)
            text = f"Round {number}, at most {format_duration(left)} left"
        compared = [c for c in found.comparisons if c.cell == cell and c.change_pct is not None]
        compared.sort(key=lambda comparison: comparison.verdict != "inconclusive")
        return f"{text}. {reports.verdict_line(compared[0]) if compared else cell}"
