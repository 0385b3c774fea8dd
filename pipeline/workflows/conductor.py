"""Gives rounds to the cells that need them, until all are decided or the budget is spent."""

import contextlib
import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import psutil

from pipeline import analysis, reports
from pipeline.measure import pacing, pilot
from pipeline.measure.data import DataStore
from pipeline.measure.rig import Contender, Job, Rig
from pipeline.measure.rounds import Round, Suspended, reason_of, watch_suspension
from pipeline.measure.side import start_side
from pipeline.model.errors import SqldynoError
from pipeline.model.sample import Cell
from pipeline.model.units import format_duration
from pipeline.results import records
from pipeline.results.folder import Recorder


@dataclass
class Conductor:
    rig: Rig
    store: DataStore
    contenders: Sequence[Contender]
    jobs: Sequence[Job]
    recorder: Recorder

    def conduct(self) -> None:
        ledger, progress = self.recorder.ledger, self.rig.progress
        jobs = {job.cell: job for job in self.jobs}
        while True:
            found = analysis.analyse(ledger.run())
            affordable = [cell for cell in found.undecided if self._affordable(cell)]
            if not affordable:
                break
            # Cells take their rounds in turn, so that a slow spell of the machine hits them alike.
            cell = min(affordable, key=lambda cell: ledger.last_round[cell])
            try:
                self._round(jobs[cell], found)
            except Suspended:
                progress.warn("sqldyno was suspended during that round; measuring it again.")
        if found.undecided:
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
        # A failure is never measured away: one in a pilot or a broken-off round fails this round.
        failed = ledger.open_failures(cell)
        if cell not in ledger.paces:
            self._prepare(job, failed)
            self._pace(job, failed)
        self.rig.progress.status(self._status(cell, number, found))
        began = time.monotonic()
        self.recorder.add(records.Opened(cell, number))
        logs = functools.partial(self.recorder.logs, cell, f"round-{number}")
        this = Round(self.rig, self.store, job, ledger.paces[cell], number, logs)
        with contextlib.closing(this.measure(self.contenders, failed)) as samples:
            for sample in samples:
                self.recorder.add(records.Sampled(sample))
                if sample.status == "failed":
                    self.rig.progress.warn(f"{sample.variant} failed on {cell}: {sample.reason}")
        self.recorder.add(records.Closed(cell, number, round(time.monotonic() - began, 3)))

    def _prepare(self, job: Job, failed: dict[str, str]) -> None:
        """Ahead of the first round, so that the budget does not pay for it."""
        for contender in self.contenders:
            logs = self.recorder.logs(job.cell, "prepare", contender.name)
            try:
                self.store.prepared(contender, job, logs)
            except SqldynoError as error:
                failed[contender.name] = reason_of(error)

    def _pace(self, job: Job, failed: dict[str, str]) -> None:
        rig, cell, began = self.rig, job.cell, time.monotonic()
        seen = []
        for contender in self.contenders if pacing.needs_pilot(rig, len(self.contenders)) else ():
            if contender.name in failed:
                continue
            rig.progress.status(f"{cell}: pilot run of {contender.name}")
            logs = self.recorder.logs(cell, "pilot", contender.name)
            with watch_suspension() as check:
                try:
                    with start_side(rig, self.store, contender, job, logs, seed=1) as side:
                        seen.append(pilot.observe(side, rig, cell.threads))
                except SqldynoError as error:
                    failed[contender.name] = reason_of(error)
                check()
        free = psutil.virtual_memory().available
        pace, warnings = pacing.choose(rig, cell, len(self.contenders), seen, free)
        seconds = round(time.monotonic() - began, 3)
        self.recorder.add(records.Paced(cell, pace, tuple(warnings), seconds))
        if len(failed) < len(self.contenders):
            rig.progress.note(f"{cell}: {pace}")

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
