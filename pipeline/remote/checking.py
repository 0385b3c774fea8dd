"""What can be told of an experiment before any host is contacted."""

from collections.abc import Sequence

from pipeline.experiment import plan, recipes
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.experiment import Experiment, NamedVariant
from pipeline.model.progress import Progress

# Packing writes these defaults out, so the host will not mention them.
_SAID_HERE = ("No --template", "No --profile")


def check_build(experiment: Experiment, progress: Progress) -> None:
    notes: list[str] = []
    recipes.recipes_of(experiment, notes, unpatched=False)
    _say(notes, progress)


def check_commits(experiment: Experiment, named: Sequence[str], progress: Progress) -> None:
    """For a task that chooses the revisions itself, perhaps of a source `named` in them."""
    ends = tuple(NamedVariant(name=name, rev="HEAD") for name in ("old", "new"))
    source = tuple(named[:1]) or experiment.source
    example = {"source": source, "rev": (), "server": (), "variant": ends}
    check_bench(experiment.model_copy(update=example), progress, split=False)


def check_bench(experiment: Experiment, progress: Progress, *, split: bool) -> int | None:
    """With `split`, gives the number of cells."""
    if split and experiment.part:
        raise InputError("--split chooses the parts itself.", "Leave out --part, or --split.")
    try:
        planned = plan.make(experiment)
    except InputError:
        raise
    except SqldynoError as error:  # a laptop need not have sysbench
        if split:
            cause = f"{error.cause} So the cells cannot be counted here, which --split needs."
            raise SqldynoError(cause, error.remedy) from error
        progress.note(f"{error.cause} So the host will check the workload.")
        return None
    _say(planned.notes, progress)
    filled = planned.experiment
    cells = plan.cells_of(filled, planned.workloads, filled.engine or ("default",))
    return len(cells) if split else None


def _say(notes: Sequence[str], progress: Progress) -> None:
    for note in dict.fromkeys(notes):
        if note.startswith(_SAID_HERE):
            progress.note(note)
