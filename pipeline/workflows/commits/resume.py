"""Going on with a bisection or a history that was cut short."""

import contextlib
from dataclasses import replace
from pathlib import Path

from pipeline.model.experiment import Experiment
from pipeline.model.progress import Progress
from pipeline.model.run import Run
from pipeline.reports.bisection import Bisection
from pipeline.results.series_log import SeriesLog
from pipeline.system import tomlfile
from pipeline.workflows.commits.bisect import bisect
from pipeline.workflows.commits.history import CommitChoice, history


def resume(
    log: SeriesLog, budget: float | None, progress: Progress, *, skip_queue: bool
) -> Bisection | Run:
    where = f"This {log.task} cannot go on here: {{}}".format
    experiment = tomlfile.validate(Experiment, log.experiment, where)
    if budget is not None:
        experiment = replace(experiment, budget=budget, rounds=None)
    # The working folder's templates and settings are part of what the names meant.
    with contextlib.chdir(log.folder if Path(log.folder).is_dir() else "."):
        if log.task == "bisect":
            return bisect(experiment, progress, **log.arguments, skip_queue=skip_queue, resumed=log)
        choice = CommitChoice(**log.arguments)
        return history(experiment, choice, progress, skip_queue=skip_queue, resumed=log)
