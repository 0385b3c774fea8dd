"""Starting a bisection or a history, and printing what it found."""

import contextlib
import math
from collections.abc import Mapping
from pathlib import Path

from pipeline import analysis, reports
from pipeline.experiment import loader
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.model.units import counted
from pipeline.reports import bisection
from pipeline.reports.phrases import plain
from pipeline.results import folder as runs
from pipeline.results.series_log import SeriesLog
from pipeline.tasks import flags
from pipeline.tasks.output import Output
from pipeline.tasks.terminal import Terminal
from pipeline.workflows.commits import bisect, history


class Traced(Output):
    def __init__(self, asked: flags.Bench | flags.Resume, terminal: Terminal) -> None:
        super().__init__(asked, terminal)
        if self.format not in (*bisection.FORMATS, "csv", "html"):
            cause = f"A series of commits has no format '{self.format}'."
            raise InputError(cause, "Choose table, markdown, csv, json or html.")
        self._skip_queue = asked.no_queue
        self._file = self._file and self._file.absolute()

    def run_bisect(
        self, experiment: Experiment, ends: Mapping[str, str], resumed: SeriesLog | None = None
    ) -> int:
        found = bisect.bisect(
            experiment, self._terminal, **ends, skip_queue=self._skip_queue, resumed=resumed
        )
        run = runs.read(runs.find(found.run)).run()

        def rendered(format: str) -> str:
            if format in bisection.FORMATS:
                return bisection.FORMATS[format](found)
            return reports.render(run, analysis.analyse(run), format)

        self._deliver([run], rendered)
        return found.gate_status if self._gates(experiment) else 0

    def run_history(
        self, experiment: Experiment, choice: history.CommitChoice, resumed: SeriesLog | None = None
    ) -> int:
        run = history.history(
            experiment, choice, self._terminal, skip_queue=self._skip_queue, resumed=resumed
        )
        gate_status = self._print([run])
        if not self._gates(experiment):
            return 0
        assert run.history
        # The run is that of the newest commit with figures. A newer one without is no pass.
        return (
            gate_status if run.history.points[-1].run == run.id and run.status == "complete" else 1
        )

    def resume(self, log: SeriesLog, budget: str | None) -> int:
        try:
            experiment = Experiment.model_validate(log.experiment)
        except ValueError as error:
            raise InputError(f"The CPUs of this {log.task} cannot be used here.") from error
        if budget is not None:
            seconds = loader.load({"budget": budget}).budget
            experiment = experiment.model_copy(update={"budget": seconds, "rounds": None})
        # The working folder's templates and settings are part of what the names meant.
        with contextlib.chdir(log.folder if Path(log.folder).is_dir() else "."):
            if log.task == "bisect":
                return self.run_bisect(experiment, log.arguments, log)
            return self.run_history(experiment, history.CommitChoice(**log.arguments), log)

    def plan_bisect(self, experiment: Experiment, ends: Mapping[str, str]) -> int:
        traced, line = bisect.prepare(experiment, ends["good"], ends["bad"], self._terminal)
        (cell,) = traced.cells
        steps = math.ceil(math.log2(len(line) - 1))
        self.planned(
            {"commits": [commit.id for commit in line], "cell": vars(cell), "steps": steps},
            f"{counted(len(line) - 1, 'commit')} after {line[0].label}, up to {line[-1].label}.\n"
            f"{cell.case}, {counted(cell.threads, 'thread')}: the ends, about "
            f"{counted(steps, 'step')} and a confirmation, with about {steps + 2} builds.",
        )
        return 0

    def plan_history(self, experiment: Experiment, choice: history.CommitChoice) -> int:
        selection = history.select(experiment, choice, self._terminal)
        due, cells = history.due(selection), selection.tracing.cells
        title = (
            f"{len(due)} of {counted(len(selection.chosen), 'commit')} to measure against "
            f"{selection.reference.label}, in {counted(len(cells), 'cell')}."
        )
        self.planned(
            {"commits": [commit.id for commit in due], "cells": [vars(cell) for cell in cells]},
            "\n".join([title, *(f"  {each.label} {plain(each.subject)}" for each in due)]),
        )
        return 0

    def _gates(self, experiment: Experiment) -> bool:
        return experiment.fail_on_regression or self._asked.fail_on_regression
