"""Running an experiment, and carrying on with one that was interrupted."""

import contextlib
import os
import resource
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from platform import python_version

from pipeline.experiment.plan import Plan, workloads_of
from pipeline.experiment.schema import Experiment
from pipeline.measure.data import DataStore
from pipeline.measure.rig import OWN_ENGINE, Contender, Job, Rig
from pipeline.model.errors import InputError
from pipeline.model.progress import Progress
from pipeline.model.run import CellFacts, Run, Stopping, VariantFacts
from pipeline.model.sample import Caveat, Cell
from pipeline.results import folder as runs
from pipeline.results import records
from pipeline.servers import Limits
from pipeline.suites.protocol import Workload
from pipeline.system import machine
from pipeline.system.queue import machine_turn
from pipeline.system.scratch import scratch
from pipeline.workflows import contenders as lineup
from pipeline.workflows.conductor import Conductor


def bench(plan: Plan, progress: Progress, *, skip_queue: bool = False) -> Run:
    experiment = plan.experiment
    with machine_turn("a benchmark", progress, skip=skip_queue):
        contenders = lineup.resolve(plan.variants, experiment.jobs, progress)
        jobs = _jobs(experiment, plan.workloads, _engines(experiment, contenders, progress))
        with _rig(experiment, jobs, progress) as (rig, store):
            facts, warnings = _inspect(contenders, rig, store)
            warnings += lineup.check_varied(plan.variants, facts)
            manifest = records.Manifest(
                started=datetime.now(UTC).isoformat(timespec="seconds"),
                command=(Path(sys.argv[0]).name, *sys.argv[1:]),
                folder=str(Path.cwd()),
                seed=rig.seed,
                machine=_machine(rig),
                tools=_own_versions() | _tool_versions(plan.workloads),
                stopping=plan.stopping,
                experiment=experiment.model_dump(mode="json"),
                pins=tuple(map(lineup.pin, plan.variants, contenders)),
                variants=tuple(facts),
                cells=_cells(experiment, jobs),
                warnings=tuple(dict.fromkeys(warnings)),
            )
            folder = runs.create(manifest)
            progress.note(f"Run {folder.name}, kept in {folder}")
            return _conduct(folder, rig, store, contenders, jobs)


def resume(name: str, budget: float | None, progress: Progress, *, skip_queue: bool = False) -> Run:
    """With `budget`, measure the undecided cells for that much longer, also in an ended run."""
    folder = runs.find(name)
    runs.refuse_running(folder)
    with machine_turn("a benchmark", progress, skip=skip_queue):
        ledger = runs.read(folder)
        manifest, stopping = ledger.manifest, ledger.stopping
        if budget is not None:
            if len(manifest.variants) == 1:
                raise InputError("This run has one variant, so no verdict for --budget to decide.")
            stopping = replace(stopping, rounds=None, budget=ledger.spent + budget)
        elif ledger.ended:
            progress.note(f"Run {ledger.id} has ended. --budget gives undecided cells more time.")
            return ledger.run()
        try:
            experiment = Experiment.model_validate(manifest.experiment)
        except ValueError as error:
            raise InputError("The CPUs that this run is pinned to cannot be used here.") from error
        # The working folder's templates come first, so it is part of what the names meant.
        with contextlib.chdir(manifest.folder if Path(manifest.folder).is_dir() else "."):
            contenders = list(map(lineup.from_pin, manifest.pins, manifest.variants))
            workloads = workloads_of(experiment)
        engines = list(dict.fromkeys(facts.cell.engine for facts in manifest.cells))
        jobs = _jobs(experiment, workloads, engines)
        here = machine.facts()
        if (
            _cells(experiment, jobs) != manifest.cells
            or not _tool_versions(workloads).items() <= manifest.tools.items()
            or any(here[key] != manifest.machine[key] for key in ("cpu", "cores"))
        ):
            raise InputError(
                f"The workload or the machine is not the one that run {ledger.id} measured.",
                "Undo the change, or start a new run.",
            )
        progress.note(f"Resuming run {ledger.id}.")
        with _rig(experiment, jobs, progress) as (rig, store):
            return _conduct(folder, rig, store, contenders, jobs, stopping)


def _conduct(
    folder: Path,
    rig: Rig,
    store: DataStore,
    contenders: Sequence[Contender],
    jobs: Sequence[Job],
    resumed: Stopping | None = None,
) -> Run:
    with runs.recording(folder) as recorder:
        if resumed:
            recorder.add(records.Resumed(resumed))
        again = f"Finished samples are kept; `sqldyno resume --run {folder.name}` goes on."
        try:
            Conductor(rig, store, contenders, jobs, recorder).conduct()
        except KeyboardInterrupt:
            rig.progress.warn(f"Interrupted. {again}")
        except OSError as error:
            rig.progress.warn(f"The run stopped: {error}. {again}")
    return runs.read(folder).run()


def _engines(
    experiment: Experiment, contenders: Sequence[Contender], progress: Progress
) -> Sequence[str]:
    if experiment.engine:
        return experiment.engine
    own = list(dict.fromkeys(contender.default_engine for contender in contenders))
    progress.note(f"No --engine: using each server's default, {' and '.join(own)}.")
    return own if len(own) == 1 else [OWN_ENGINE]


def _jobs(
    experiment: Experiment, workloads: Sequence[Workload], engines: Sequence[str]
) -> list[Job]:
    return [
        Job(Cell(workload.suite, workload.case, engine, threads), workload)
        for workload in workloads
        for engine in engines
        for threads in experiment.threads
    ]


def _cells(experiment: Experiment, jobs: Sequence[Job]) -> tuple[CellFacts, ...]:
    conditions = ("tcp", "cold_cache", "warmup", "server_cpus", "client_cpus")
    asked = experiment.model_dump(mode="json", include=set(conditions), exclude_defaults=True)
    shared = {name: str(value) for name, value in asked.items()}
    return tuple(CellFacts(j.cell, j.workload.metric, j.workload.facts | shared) for j in jobs)


@contextlib.contextmanager
def _rig(
    experiment: Experiment, jobs: Sequence[Job], progress: Progress
) -> Iterator[tuple[Rig, DataStore]]:
    # The client inherits this, and needs a file for each connection.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    needs = [job.workload.limits(job.cell.threads) for job in jobs]
    cold = experiment.cold_cache
    rig = Rig(
        seed=experiment.seed or 0,
        schedule="whole"
        if cold
        else None
        if experiment.schedule == "auto"
        else experiment.schedule,
        seconds=experiment.time,
        warmup=(experiment.warmup or 0) if cold else experiment.warmup,
        # One set of limits for all cells, so that the recorded variables hold for each of them.
        limits=Limits(
            connections=max(need.connections for need in needs),
            prepared_statements=max(need.prepared_statements for need in needs),
        ),
        tcp=experiment.tcp,
        cold_cache=cold,
        server_cpus=experiment.server_cpus,
        client_cpus=experiment.client_cpus,
        progress=progress,
    )
    with scratch("data") as folder:
        yield rig, DataStore(rig, folder)


def _inspect(
    contenders: Sequence[Contender], rig: Rig, store: DataStore
) -> tuple[list[VariantFacts], list[Caveat]]:
    facts, warned = [], dict[Caveat, list[str]]()
    for contender in contenders:
        fact, caveats = lineup.inspect(contender, rig, store)
        facts.append(fact)
        for caveat in caveats:
            warned.setdefault(caveat, []).append(contender.name)
    warnings = []
    for caveat, names in warned.items():
        if len(names) < len(contenders):
            caveat = replace(caveat, message=f"{', '.join(names)}: {caveat.message}")
        rig.progress.warn(caveat.message)
        warnings.append(caveat)
    return facts, warnings


def _machine(rig: Rig) -> dict[str, object]:
    facts = machine.facts() | {"load_average": os.getloadavg()[0]}
    return facts | ({"client_cores": len(rig.client_cpus)} if rig.client_cpus else {})


def _own_versions() -> dict[str, str]:
    versions = {"python": python_version()}
    with contextlib.suppress(metadata.PackageNotFoundError):
        versions["sqldyno"] = metadata.version("sqldyno")
    return versions


def _tool_versions(workloads: Sequence[Workload]) -> dict[str, str]:
    one_of_each = {workload.suite: workload for workload in workloads}.values()
    return {name: v for workload in one_of_each for name, v in workload.tool_versions().items()}
