"""All that measuring needs, for a new run or for a stored one."""

import contextlib
import resource
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.experiment.plan import cells_of, workloads_of
from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant
from pipeline.measure.data import DataStore
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.model.progress import Progress
from pipeline.model.run import CellFacts
from pipeline.results import folder as runs
from pipeline.runner import variants as lineup
from pipeline.servers import Limits
from pipeline.system import files, machine, tomlfile, tuner
from pipeline.system.scratch import scratch


@dataclass(frozen=True)
class Session:
    experiment: Experiment
    conditions: Conditions
    store: DataStore
    contenders: Sequence[ReadyVariant]
    jobs: Sequence[CellWork]
    # What --tune set, and what it could not.
    tuning: Mapping[str, object] | None

    def cells(self) -> tuple[CellFacts, ...]:
        conditions = {"tcp", "cold_cache", "warmup", "server_cpus", "client_cpus"}
        asked = self.experiment.model_dump(mode="json", include=conditions, exclude_defaults=True)
        shared = {name: str(value) for name, value in asked.items()}
        return tuple(CellFacts(j.cell, j.workload.metric, _work(j) | shared) for j in self.jobs)

    def tool_versions(self) -> dict[str, str]:
        one_of_each = {job.workload.suite: job.workload for job in self.jobs}.values()
        return {name: v for workload in one_of_each for name, v in workload.tool_versions().items()}


def _work(job: CellWork) -> dict[str, str]:
    """Where a fact differs between the variants, each of its values."""
    facts = [workload.facts for workload in job.workloads.values()]
    return {key: "/".join(dict.fromkeys(each.get(key, "") for each in facts)) for key in facts[0]}


@contextlib.contextmanager
def opened(
    experiment: Experiment,
    contenders: Sequence[ReadyVariant],
    engines: Sequence[str],
    progress: Progress,
) -> Iterator[Session]:
    """The caller holds the machine's turn."""
    with _equipped(
        experiment, contenders, _jobs(experiment, contenders, engines, progress), progress
    ) as session:
        yield session


@contextlib.contextmanager
def reopened(folder: Path, progress: Progress) -> Iterator[Session]:
    """The very servers and work that a stored run measured, or an error."""
    manifest = runs.read(folder).manifest
    if not manifest.pins:
        raise InputError(
            f"Run {folder.name} was imported, so it has no servers to measure.",
            "`sqldyno bench` measures yours.",
        )
    experiment = tomlfile.validate(
        Experiment, manifest.experiment, lambda key: f"Run {folder.name} cannot go on here: {key}"
    )
    engines = experiment.engine or list(dict.fromkeys(f.cell.engine for f in manifest.cells))
    # The working folder's templates come first, so it is part of what the names meant.
    with contextlib.chdir(manifest.folder if Path(manifest.folder).is_dir() else "."):
        contenders = list(map(lineup.from_pin, manifest.pins, manifest.variants))
        jobs = _jobs(experiment, contenders, engines, progress)
    here = machine.facts()
    if here["host"] != manifest.machine.get("host"):  # its author's --tune is no consent here
        experiment = experiment.model_copy(update={"tune": False})
    with _equipped(experiment, contenders, jobs, progress) as session:
        if (
            session.cells() != manifest.cells
            or not session.tool_versions().items() <= manifest.tools.items()
            or any(here[key] != manifest.machine[key] for key in ("cpu", "cores"))
        ):
            raise InputError(
                f"The workload or the machine is not the one that run {folder.name} measured.",
                "Undo the change, or start a new run.",
            )
        yield session


def _jobs(
    experiment: Experiment,
    contenders: Sequence[ReadyVariant],
    engines: Sequence[str],
    progress: Progress,
) -> list[CellWork]:
    prefixes = tuple(each.build.prefix for each in contenders if each.build)
    distinct = {files.key_of(each.variables): each.variables for each in contenders}
    loaded = {
        key: workloads_of(experiment, variables, prefixes=prefixes, progress=progress)
        for key, variables in distinct.items()
    }
    own = {c.name: {w.case: w for w in loaded[files.key_of(c.variables)]} for c in contenders}
    first = next(iter(loaded.values()))
    cases = Counter(workload.suite for workload in first)
    return [
        CellWork(cell, {name: each[cell.case] for name, each in own.items()}, cases[cell.suite] > 1)
        for cell in cells_of(experiment, first, engines)
    ]


@contextlib.contextmanager
def _equipped(
    experiment: Experiment,
    contenders: Sequence[ReadyVariant],
    jobs: Sequence[CellWork],
    progress: Progress,
) -> Iterator[Session]:
    # The client inherits this, and needs a file for each connection.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    needs = [each.limits(job.cell.threads) for job in jobs for each in job.workloads.values()]
    conditions = Conditions(
        seed=experiment.seed or 0,
        schedule=experiment.fixed_schedule,
        seconds=experiment.time,
        warmup=(experiment.warmup or 0) if experiment.cold_cache else experiment.warmup,
        # One set of limits for all cells, so that the recorded variables hold for each of them.
        limits=Limits(
            connections=max(need.connections for need in needs),
            prepared_statements=max(need.prepared_statements for need in needs),
        ),
        tcp=experiment.tcp,
        cold_cache=experiment.cold_cache,
        server_cpus=experiment.server_cpus,
        client_cpus=experiment.client_cpus,
        progress=progress,
    )
    tuned = tuner.tuned(progress) if experiment.tune else contextlib.nullcontext()
    with tuned as settings, scratch("data") as folder:
        yield Session(
            experiment, conditions, DataStore(conditions, folder), contenders, jobs, settings
        )
