"""An experiment that uses sysbench 0.5's names, in today's."""

from dataclasses import replace

from pipeline.formats import old_sysbench
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.system import tomlfile


def modernise(experiment: Experiment, notes: list[str]) -> Experiment:
    """Only for sysbench's stock tests: to a script or another suite, such a name is its own."""
    if set(experiment.suite) - {"sysbench"}:
        return experiment
    found = old_sysbench.modern(experiment.case, experiment.option)
    if not (found.renamed or found.dropped):
        return experiment
    old_name = {new: old for old, new in found.renamed.items()}
    given = tomlfile.validate(Experiment, found.keys, lambda key: f"Option {old_name[key]}")
    keys = {key: getattr(given, key) for key in found.keys}
    for key, value in keys.items():
        if (own := getattr(experiment, key)) and own != value:
            cause = f"Option {old_name[key]} is an old name for --{key}, and the two disagree."
            raise InputError(cause, f"Keep --{key}.")
    for old, new in found.renamed.items():
        now = f"--{new}" if new in (*keys, "case") else new
        notes.append(f"{old} is an old name of sysbench's: using {now}.")
    notes += [
        f"sysbench's old option {name} is not used: {why}." for name, why in found.dropped.items()
    ]
    return replace(experiment, **keys, case=tuple(found.cases), option=found.options)
