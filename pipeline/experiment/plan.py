"""An experiment, checked from end to end before anything is fetched, built or started."""

import secrets
from dataclasses import dataclass

from pipeline import suites
from pipeline.experiment.schema import Experiment
from pipeline.experiment.variants import Variant, expand
from pipeline.model.errors import InputError
from pipeline.model.run import Stopping
from pipeline.model.units import counted, format_duration
from pipeline.suites.protocol import Request, Workload

DEFAULT_THREADS = 4
ROUNDS_ALONE = 3


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    variants: tuple[Variant, ...]
    workloads: tuple[Workload, ...]
    stopping: Stopping
    # The defaults that were taken, in words.
    notes: tuple[str, ...]


def make(experiment: Experiment) -> Plan:
    try:
        return _make(experiment)
    except InputError as error:
        if experiment.file is None:
            raise
        raise InputError(f"In {experiment.file}: {error.cause}", error.remedy) from error


def _make(experiment: Experiment) -> Plan:
    notes: list[str] = []
    variants = expand(experiment, notes)
    if experiment.cold_cache and experiment.schedule == "turns":
        raise InputError("--cold-cache needs whole runs.", "Leave out --schedule turns.")
    if experiment.fail_on_regression and len(variants) < 2:
        raise InputError(
            "--fail-on-regression needs something to compare.",
            "Give a second --rev, --server, --profile or --template, a --patch or a --vary.",
        )
    if not experiment.threads:
        notes.append(f"No --threads: using {DEFAULT_THREADS}.")
    filled = experiment.model_copy(
        update={
            "suite": experiment.suite or (suites.DEFAULT_SUITE,),
            "threads": experiment.threads or (DEFAULT_THREADS,),
            "seed": secrets.randbelow(2**31) if experiment.seed is None else experiment.seed,
        }
    )
    workloads = workloads_of(filled)
    if not experiment.case:
        notes.append(f"No --case: using {', '.join(w.case for w in workloads)}.")
    if not (experiment.rows and experiment.tables) and (sizes := _sizes(workloads)):
        notes.append(f"Data: {sizes}; --tables and --rows change it.")
    stopping = _stopping(experiment, len(variants), notes)
    return Plan(filled, tuple(variants), workloads, stopping, tuple(dict.fromkeys(notes)))


def workloads_of(experiment: Experiment) -> tuple[Workload, ...]:
    options = {k.replace("-", "_"): v for k, v in experiment.option.items()}
    request = Request(experiment.case, experiment.rows, experiment.tables, options)
    return tuple(suites.load(experiment.suite, request))


def _sizes(workloads: tuple[Workload, ...]) -> str | None:
    for facts in (workload.facts for workload in workloads):
        if "table_size" in facts and "tables" in facts:
            tables, rows = int(facts["tables"]), int(facts["table_size"])
            return f"{counted(tables, 'table')} of {counted(rows, 'row')}"
    return None


def _stopping(experiment: Experiment, variants: int, notes: list[str]) -> Stopping:
    rounds, budget = experiment.rounds, experiment.budget or Stopping.budget
    if rounds is None and variants == 1:
        rounds = ROUNDS_ALONE
        notes.append(f"No --rounds, and nothing to compare: using {rounds}.")
    if rounds is None:
        notes.append(
            f"No --rounds: measuring until every cell is decided to a margin of "
            f"{experiment.margin:g}%, for at most {format_duration(budget)} (--budget)."
        )
    elif experiment.budget:
        notes.append("The number of rounds is fixed, so --budget does not apply.")
    return Stopping(rounds, budget, experiment.margin, experiment.fail_on_regression)
