"""Gives rounds to the cells that need them, until all are decided or the budget is spent."""

import functools
import time
from collections.abc import Callable, Sequence
from statistics import median

import psutil

from pipeline import analysis, reports
from pipeline.measure import answers, pacing, pilot
from pipeline.measure.rig import Job
from pipeline.measure.rounds import Round, Suspended, reason_of, watch_suspension
from pipeline.measure.side import Skipped, start_side
from pipeline.model.errors import SqldynoError
from pipeline.model.run import Run
from pipeline.model.sample import Cell, Sample
from pipeline.model.units import format_duration
from pipeline.results import records
from pipeline.results.folder import Recorder
from pipeline.system import disk
from pipeline.workflows.session import Session

# Given the run so far and its analysis, the cells that need another round.
Undecided = Callable[[Run, analysis.Analysis], Sequence[Cell]]


class Conductor:
    def __init__(self, session: Session, recorder: Recorder, undecided: Undecided | None) -> None:
        self.rig, self.store, self.contenders = session.rig, session.store, session.contenders
        self.jobs, self.recorder, self._own_rule = session.jobs, recorder, undecided
        # Its cells over the most that the whole experiment can have, so that what is decided here
        # stays decided once the parts are merged.
        (part, parts), cells = session.experiment.share, len(self.jobs)
        self._share = cells / (cells * parts + part - 1)

    @disk.watched()
    def conduct(self) -> None:
        ledger, progress = self.recorder.ledger, self.rig.progress
        jobs = {job.cell: job for job in self.jobs}
        while True:
            found = analysis.analyse(run := ledger.run(), self._share)
            undecided = self._own_rule(run, found) if self._own_rule else found.undecided
            affordable = [cell for cell in undecided if self._affordable(cell)]
            if not affordable:
                break
            # Cells take their rounds in turn, so that a slow spell of the machine hits them alike.
            cell = min(affordable, key=lambda cell: ledger.last_round[cell])
            try:
                self._round(jobs[cell], found)
            except Suspended:
                progress.warn("sqldyno was suspended during that round; measuring it again.")
        if undecided and not self._own_rule:
            progress.note(
                f"The budget is spent. `sqldyno resume --run {ledger.id} --budget 10m` goes on."
            )
        self.recorder.add(records.Ended())

    def _expected_seconds(self, cell: Cell) -> float:
        times = self.recorder.ledger.round_seconds
        return median(times.get(cell) or [t for each in times.values() for t in each] or [0])

    def _affordable(self, cell: Cell) -> bool:
        ledger = self.recorder.ledger
        if ledger.stopping.rounds or not ledger.last_round[cell]:
            return True  # every cell gets one round, however small the budget
        return ledger.spent + self._expected_seconds(cell) <= ledger.stopping.budget

    def _round(self, job: Job, found: analysis.Analysis) -> None:
        cell, ledger = job.cell, self.recorder.ledger
        number = ledger.last_round[cell] + 1
        # A failure is never measured away: one in a broken-off attempt fails this one too.
        known = {
            figures.variant: figures.failures[-1].reason
            for figures in found.figures
            if figures.cell == cell and figures.given_up and figures.failures
        } | ledger.open_failures(cell)
        self.recorder.add(records.Opened(cell, number))
        for name, reason in known.items():
            sample = job.sample(name, number, status="failed", reason=reason)
            self.recorder.add(records.Sampled(sample))
        with watch_suspension() as check:

            def record(sample: Sample) -> None:
                check()
                self.recorder.add(records.Sampled(sample))
                if sample.status == "failed":
                    self.rig.progress.warn(f"{sample.variant} failed on {cell}: {sample.reason}")

            if cell not in ledger.paces:
                paced = self._pilot(job, number, record)
                check()
                self.recorder.add(paced)
                for caveat in paced.warnings:
                    self.rig.progress.warn(caveat.message)
                if len(ledger.open_failures(cell)) < len(self.contenders):
                    self.rig.progress.note(f"{cell}: {paced.pace}")
            self.rig.progress.status(self._status(cell, number, found))
            began = time.monotonic()
            logs = functools.partial(self.recorder.logs, cell, f"round-{number}")
            this = Round(self.rig, self.store, job, ledger.paces[cell], number, logs, record)
            this.measure(self.contenders, left_out=ledger.open_failures(cell))
        self.recorder.add(records.Closed(cell, number, round(time.monotonic() - began, 3)))

    def _pilot(self, job: Job, number: int, record: Callable[[Sample], None]) -> records.Paced:
        """Prepare the cell's data, which the budget does not pay for, and choose its pace."""
        rig, cell, variants = self.rig, job.cell, len(self.contenders)
        seen, seconds, rows = [], 0.0, {}
        for contender in self.contenders:
            if contender.name in self.recorder.ledger.open_failures(cell):
                continue
            logs = self.recorder.logs(cell, "pilot", contender.name)
            try:
                self.store.prepared(contender, job, logs)
                if variants > 1:
                    rows[contender.name] = answers.collect(self.store, contender, job, logs)
                if pacing.needs_pilot(rig, job, variants):
                    rig.progress.status(f"{cell}: pilot run of {contender.name}")
                    began = time.monotonic()
                    with start_side(rig, self.store, contender, job, logs, seed=1) as side:
                        seen.append(pilot.observe(side, rig, job))
                    seconds += time.monotonic() - began
            except Skipped:
                pass  # its first round records why
            except SqldynoError as error:
                record(job.sample(contender.name, number, status="failed", reason=reason_of(error)))
        free = psutil.virtual_memory().available
        pace, warnings = pacing.choose(rig, job, variants, seen, free)
        warnings += answers.compare(job, rows)
        return records.Paced(cell, pace, tuple(warnings), round(seconds, 3))

    def _status(self, cell: Cell, number: int, found: analysis.Analysis) -> str:
        ledger = self.recorder.ledger
        rounds = ledger.stopping.rounds
        if rounds:
            left = sum(
                (rounds - ledger.last_round[each]) * self._expected_seconds(each)
                for each in found.undecided
            )
            text = f"Round {number} of {rounds}"
            text += f", about {format_duration(left)} left" if left else ""
        else:
            left = max(ledger.stopping.budget - ledger.spent, 0)
            text = f"Round {number}, at most {format_duration(left)} left"
        compared = [c for c in found.comparisons if c.cell == cell and c.change_pct is not None]
        compared.sort(key=lambda comparison: comparison.verdict != "inconclusive")
        return f"{text}. {reports.verdict_line(compared[0]) if compared else cell}"
