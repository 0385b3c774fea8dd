"""Running an experiment, and carrying on with one that was interrupted."""

import contextlib
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from platform import python_version

from pipeline import analysis, reports
from pipeline.experiment.plan import Plan
from pipeline.measure.conditions import OWN_ENGINE, ReadyVariant
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.model.progress import Progress
from pipeline.model.run import Run, Stopping, VariantFacts
from pipeline.model.sample import Caveat
from pipeline.results import folder as runs
from pipeline.results import records
from pipeline.runner import variants as lineup
from pipeline.runner.inputs import keep_inputs
from pipeline.runner.runner import Runner, Undecided
from pipeline.runner.session import Session, opened, reopened
from pipeline.system import files, machine
from pipeline.system.queue import reserve_machine


def bench(
    plan: Plan, progress: Progress, *, skip_queue: bool = False, undecided: Undecided | None = None
) -> Run:
    """`undecided` replaces the rule that says which cells need another round."""
    experiment = plan.experiment
    with reserve_machine("a benchmark", progress, skip=skip_queue):
        contenders = lineup.resolve(plan.variants, experiment.jobs, progress)
        engines = _engines(experiment, contenders, progress)
        with opened(experiment, contenders, engines, progress) as session:
            facts, warnings = _inspect(session)
            warnings += lineup.check_varied(plan.variants, facts)
            manifest = records.Manifest(
                started=datetime.now(UTC).isoformat(timespec="seconds"),
                command=(Path(sys.argv[0]).name, *sys.argv[1:]),
                folder=str(Path.cwd()),
                seed=session.conditions.seed,
                machine=_machine(session),
                tools=_own_versions() | session.tool_versions(),
                stopping=plan.stopping,
                experiment=experiment.model_dump(mode="json"),
                pins=tuple(map(lineup.pin, plan.variants, contenders)),
                variants=tuple(facts),
                cells=session.cells(),
                warnings=tuple(dict.fromkeys(warnings)),
            )
            folder = runs.create(manifest)
            keep_inputs(folder, plan, contenders, progress)
            progress.note(f"Run {folder.name}, kept in {folder}")
            return _run(folder, session, undecided)


def resume(
    name: str,
    budget: float | None,
    progress: Progress,
    *,
    skip_queue: bool = False,
    undecided: Undecided | None = None,
) -> Run:
    """With `budget`, measure the undecided cells for that much longer, also in an ended run."""
    folder = runs.find(name)
    runs.refuse_running(folder)
    with reserve_machine("a benchmark", progress, skip=skip_queue):
        state = runs.read(folder)
        stopping = state.stopping
        if budget is not None:
            if len(state.manifest.variants) == 1 and state.manifest.pins:
                raise InputError("This run has one variant, so no verdict for --budget to decide.")
            stopping = replace(stopping, rounds=None, budget=state.spent + budget)
        elif state.ended and state.manifest.pins:
            progress.note(f"Run {state.id} has ended. --budget gives undecided cells more time.")
            return state.run()
        with reopened(folder, progress) as session:
            progress.note(f"Resuming run {state.id}.")
            return _run(folder, session, undecided, stopping)


def _run(
    folder: Path, session: Session, undecided: Undecided | None, resumed: Stopping | None = None
) -> Run:
    with runs.recording(folder) as recorder:
        if resumed:
            recorder.add(records.Resumed(resumed))
        again = f"Finished samples are kept; `sqldyno resume --run {folder.name}` goes on."
        try:
            Runner(session, recorder, undecided).run()
        except KeyboardInterrupt:
            session.conditions.progress.warn(f"Interrupted. {again}")
        except OSError as error:
            session.conditions.progress.warn(f"The run stopped: {error}. {again}")
    run = runs.read(folder).run()
    _write_own_files(folder, run, session.conditions.progress)
    return run


def _write_own_files(folder: Path, run: Run, progress: Progress) -> None:
    """A format that is named after a suite gives that tool's files, which users' scripts read."""
    for format in {sample.suite for sample in run.samples}.intersection(reports.FILES):
        try:
            for name, text in reports.files(run, analysis.analyse(run), format).items():
                files.write_atomically(folder / format / name, text)
        except OSError as error:
            progress.warn(f"No {format} files were written: {error}. --format {format} makes them.")


def _engines(
    experiment: Experiment, contenders: Sequence[ReadyVariant], progress: Progress
) -> Sequence[str]:
    if experiment.engine:
        return experiment.engine
    own = list(dict.fromkeys(contender.default_engine for contender in contenders))
    progress.note(f"No --engine: using each server's default, {' and '.join(own)}.")
    return own if len(own) == 1 else [OWN_ENGINE]


def _inspect(session: Session) -> tuple[list[VariantFacts], list[Caveat]]:
    contenders, conditions = session.contenders, session.conditions
    facts, warned = [], dict[Caveat, list[str]]()
    for contender in contenders:
        fact, caveats = lineup.inspect(contender, conditions, session.store)
        facts.append(fact)
        for caveat in caveats:
            warned.setdefault(caveat, []).append(contender.name)
    warnings = []
    for caveat, names in warned.items():
        if len(names) < len(contenders):
            caveat = replace(caveat, message=f"{', '.join(names)}: {caveat.message}")
        conditions.progress.warn(caveat.message)
        warnings.append(caveat)
    return facts, warnings


def _machine(session: Session) -> dict[str, object]:
    facts = machine.facts() | {"load_average": os.getloadavg()[0]}
    optional = {"client_cores": len(session.conditions.client_cpus), "tuning": session.tuning}
    return facts | {key: value for key, value in optional.items() if value}


def _own_versions() -> dict[str, str]:
    versions = {"python": python_version()}
    with contextlib.suppress(metadata.PackageNotFoundError):
        versions["sqldyno"] = metadata.version("sqldyno")
    return versions
