"""An experiment, checked from end to end before anything is fetched, built or started."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pipeline import suites
from pipeline.experiment import old_names
from pipeline.experiment.variants import Variant, expand
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.model.run import Stopping
from pipeline.model.sample import Cell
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
    notes = list(experiment.notes)
    experiment = old_names.modernise(experiment, notes)
    variants = expand(experiment, notes)
    if experiment.cold_cache and experiment.schedule == "turns":
        raise InputError("--cold-cache needs whole runs.", "Leave out --schedule turns.")
    if experiment.fail_on_regression and len(variants) < 2:
        raise InputError(
            "--fail-on-regression needs something to compare.",
            "Give a second --rev, --server, --profile or --template, a --patch or a --vary.",
        )
    filled = experiment.model_copy(
        update={
            "suite": experiment.suite or (suites.DEFAULT_SUITE,),
            "seed": secrets.randbelow(2**31) if experiment.seed is None else experiment.seed,
        }
    )
    workloads = workloads_of(filled, notes=notes)
    filled = filled.model_copy(update=_defaults(experiment, workloads, notes))
    variants = [_with_variables(variant, filled, workloads, notes) for variant in variants]
    cells_of(filled, workloads, filled.engine or ("default",))
    if experiment.threads and (own := [w.case for w in workloads if w.threads]):
        notes.append(f"--threads does not apply to {', '.join(own)}.")
    if (experiment.time or experiment.warmup) and (
        own := [w.case for w in workloads if w.finite and not w.min_seconds]
    ):
        notes.append(f"--time and --warmup do not apply to counted work: {', '.join(own)}.")
    if not experiment.case:
        notes.append(f"No --case: using {', '.join(w.case for w in workloads)}.")
    if not (experiment.rows and experiment.tables) and (sizes := _sizes(workloads)):
        notes.append(f"Data: {sizes}; --tables and --rows change it.")
    stopping = _stopping(experiment, len(variants), notes)
    return Plan(filled, tuple(variants), workloads, stopping, tuple(dict.fromkeys(notes)))


def workloads_of(
    experiment: Experiment, variables: Mapping[str, str] | None = None, **context: Any
) -> tuple[Workload, ...]:
    """`variables` are one variant's own; `context` holds further fields of the suites' Request."""
    options = {k.replace("-", "_"): v for k, v in experiment.option.items()} | {**(variables or {})}
    sizes = (experiment.rows, experiment.tables)
    request = Request(experiment.case, *sizes, options, experiment.smack_rounds, **context)
    return tuple(suites.load(experiment.suite, request))


def _defaults(
    experiment: Experiment, workloads: Sequence[Workload], notes: list[str]
) -> dict[str, object]:
    """The engine and thread count that all workloads ask for, where the user named none."""
    found: dict[str, object] = {}
    for key, usual in (("engine", None), ("threads", DEFAULT_THREADS)):
        wanted = {workload.defaults.get(key, usual) for workload in workloads}
        value = wanted.pop() if len(wanted) == 1 else usual
        if value and not getattr(experiment, key):
            found[key] = (value,)
            if key == "engine" or not all(workload.threads for workload in workloads):
                notes.append(f"No --{key}: using {value}.")
    return found


def cells_of(
    experiment: Experiment, workloads: Sequence[Workload], engines: Sequence[str]
) -> list[Cell]:
    cells = [
        Cell(workload.suite, workload.case, engine, threads)
        for workload in workloads
        for engine in engines
        for threads in workload.threads or experiment.threads
    ]
    part, parts = experiment.share
    if part > len(cells):
        raise InputError(
            f"--part {experiment.part} is empty, as there are only {counted(len(cells), 'cell')}.",
            "Share them out in fewer parts.",
        )
    return cells[part - 1 :: parts]


def _with_variables(
    variant: Variant, experiment: Experiment, workloads: Sequence[Workload], notes: list[str]
) -> Variant:
    """A setting that a workload knows as its variable goes to the workload, not the server."""
    names = {name for workload in workloads for name in workload.variables}
    own = {key: value or "" for key, value in (*variant.settings, *variant.varied) if key in names}
    if not own:
        return variant
    notes += [f"{key} is the scenario's variable, so the server is not given it." for key in own]
    if _shape(workloads_of(experiment, own)) != _shape(workloads):
        raise InputError(
            f"{', '.join(own)} changes a step's name or time, the engine or the threads, which all "
            "variants of a cell share.",
            "Give it one value with --option; --engine and --threads take lists.",
        )
    return replace(
        variant,
        settings=tuple(pair for pair in variant.settings if pair[0] not in own),
        varied=tuple(pair for pair in variant.varied if pair[0] not in own),
        variables=own,
    )


def _shape(workloads: Sequence[Workload]) -> list[object]:
    return [(w.case, w.defaults, w.threads, w.min_seconds) for w in workloads]


def _sizes(workloads: tuple[Workload, ...]) -> str | None:
    for facts in (workload.facts for workload in workloads):
        if all(facts.get(key, "").isdecimal() for key in ("tables", "table_size")):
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
