"""Running a profile's [train] workload on its instrumented build."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline import builds
from pipeline.experiment import plan as planning
from pipeline.experiment.variants import Existing
from pipeline.measure.side import Side, Skipped, start_side
from pipeline.measure.window import Window
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.experiment import Experiment
from pipeline.model.progress import Progress
from pipeline.runner import variants as lineup
from pipeline.runner.session import Session, opened
from pipeline.servers import includes
from pipeline.system import files, tomlfile

DEFAULT_SECONDS = 10.0


@dataclass(frozen=True)
class PgoTraining:
    plan: planning.Plan
    progress: Progress

    @classmethod
    def of(cls, profile: builds.Profile, progress: Progress) -> "PgoTraining":
        """Checked like an experiment, before anything is built."""
        # The source only stands in for the instrumented server, which does not exist yet.
        keys = {**(profile.train or {}), "source": "distro", "seed": 1}
        try:
            experiment = tomlfile.validate(Experiment, keys, lambda key: key)
            plan = planning.make(experiment)
        except InputError as error:
            cause = f"In [train] of profile {profile.name}: {error.cause}"
            raise InputError(cause, error.remedy) from error
        if len(plan.variants) > 1:
            raise InputError(f"[train] of profile {profile.name} names two templates.", "Keep one.")
        return cls(plan, progress)

    @property
    def identity(self) -> str:
        read = [*includes.files_of(self.plan.variants[0].template)]
        read += [file for workload in self.plan.workloads for file in workload.files]
        return files.key_of([w.facts for w in self.plan.workloads], list(map(files.sha256, read)))

    def run(self, instrumented: builds.Build, logs: Path, prepared: Callable[[], None]) -> None:
        with self._session(instrumented) as session:
            conditions, store, (contender,) = session.conditions, session.store, session.contenders
            for work in session.jobs:
                store.prepared(contender, work, logs)
            prepared()
            trained = False
            for number, work in enumerate(session.jobs, 1):
                self.progress.status(f"Training on {work.cell}")
                try:
                    with start_side(
                        conditions, store, contender, work, logs / str(number), 1
                    ) as side:
                        _work(side, conditions.seconds or DEFAULT_SECONDS)
                        trained = True
                except Skipped as reason:
                    self.progress.warn(f"Not trained on {work.cell}: {reason}")
            if not trained:
                raise SqldynoError("Every case was skipped.", "Change the profile's [train].")

    @contextlib.contextmanager
    def _session(self, build: builds.Build) -> Iterator[Session]:
        name, experiment = "the instrumented server", self.plan.experiment
        origin = Existing(name, build.server, build)
        variant = replace(self.plan.variants[0], name=name, origin=origin)
        contenders = lineup.resolve([variant], None, self.progress)
        engines = experiment.engine or [contenders[0].default_engine]
        with opened(experiment, contenders, engines, self.progress) as session:
            yield session


def _work(side: Side, seconds: float) -> None:
    window = Window(side, seconds)
    while not side.ended and (side.workload.finite or window.seconds < seconds):
        side.work(0.1)
    side.freeze()
    window.close()
    side.server.shutdown()
