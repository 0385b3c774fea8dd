"""One experiment applied to the commits of one repository, checked before anything is built."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline import sources
from pipeline.experiment import old_names, plan
from pipeline.experiment.recipes import Recipe
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment, NamedVariant
from pipeline.model.progress import Progress
from pipeline.model.sample import Cell
from pipeline.servers import includes
from pipeline.sources import Commit, commits
from pipeline.system import files, machine

# The settings that shape a figure, beside the server's and the workload's own.
_CONDITIONS = {
    *("set", "vary", "tcp", "engine", "time", "warmup", "schedule"),
    *("server_cpus", "client_cpus", "cold_cache", "tune"),
}


@dataclass(frozen=True)
class CommitSeries:
    experiment: Experiment
    source: sources.Source
    # Each cell, and a key that changes with its workload. The engine is empty if it is not chosen.
    cells: dict[Cell, str]
    # A key of the build, the server's settings, the conditions and the machine.
    setup: str

    def with_settings(self, **changes: object) -> "CommitSeries":
        return replace(self, experiment=self.experiment.model_copy(update=changes))

    def plan(self, old: Commit, new: Commit, number: int = 0) -> plan.Plan:
        variants = tuple(NamedVariant(name=each.label, rev=each.rev) for each in (old, new))
        # Runs with one seed would share their layouts, and so their errors.
        seed = None if self.experiment.seed is None else (self.experiment.seed + number) % 2**63
        return plan.make(self.with_settings(variant=variants, seed=seed).experiment)

    def line(self, old: Commit, new: Commit, flag: str, progress: Progress) -> list[Commit]:
        """The commits from `old` to `new`. `flag` is the one that named `old`."""
        if old.id == new.id:
            raise InputError(f"Both ends are commit {old.label}.", f"Give {flag} an older one.")
        if found := commits.line(self.source, old, new, progress):
            return found
        shared = commits.fork(self.source, old.id, new.id, progress)
        remedy = "They share no commit. If this is a shallow clone, run `git fetch --unshallow`."
        if shared and shared.id == new.id:
            remedy = "Swap them: the older one comes first, whether it is the faster or the slower."
        elif shared:
            remedy = f"Start {flag} at the commit where they parted, {shared.rev}."
        raise InputError(f"{new.label} does not build on {old.label}.", remedy)


def _without_servers(experiment: Experiment, progress: Progress) -> Experiment:
    """A file's or a bundle's variants give way, but their source and what they share stay."""
    entries = experiment.variant
    if experiment.rev or entries or experiment.server:
        progress.note(f"The commits take the place of the servers in {experiment.file}.")
    revs = (*experiment.rev, *(entry.rev for entry in entries if entry.rev))
    places = (*(entry.source for entry in entries), *(sources.split_rev(rev)[0] for rev in revs))
    kept: dict[str, object] = {
        "source": experiment.source or tuple(dict.fromkeys(filter(None, places)))
    }
    for key in ("patch", "profile", "template"):
        values = {getattr(entry, key) for entry in entries}
        if len(values) > 1:
            progress.note(f"Its variants differ in their {key}, so none of those is used.")
        elif any(values):
            kept[key] = tuple(values)
    gone = dict.fromkeys(("rev", "server", "variant", "names"), ())
    return experiment.model_copy(update=kept | gone)


def trace(
    experiment: Experiment, revs: Sequence[str], progress: Progress
) -> tuple[CommitSeries, list[Commit]]:
    """Also gives the commits that `revs` name now. Each may be written SOURCE@REV."""
    own, revs = zip(*map(sources.split_rev, revs), strict=True)
    experiment = _without_servers(experiment, progress)
    named = tuple(dict.fromkeys(filter(None, own))) or experiment.source
    choices = {
        "--source": named,
        "--patch": experiment.patch,
        "--profile": experiment.profile,
        "--template": experiment.template,
        **{f"value of --vary {key}": values for key, values in experiment.vary.items()},
    }
    for flag, values in choices.items():
        if len(values) > 1:
            raise InputError(
                f"Only the commit may differ, but there is more than one {flag}.", "Give one."
            )
    notes: list[str] = []
    # Before the keys are made, as an old option may set the engine or the time.
    experiment = old_names.modernise(experiment.model_copy(update={"source": named}), notes)

    ends = tuple(NamedVariant(name=name, rev="HEAD") for name in ("old", "new"))
    example = plan.make(experiment.model_copy(update={"variant": ends}))
    for note in (*notes, *example.notes):
        # Each task has its own rule for stopping.
        if "--budget" not in note:
            progress.note(note)
    variant = example.variants[0]
    recipe = variant.origin
    assert isinstance(recipe, Recipe)
    work = {
        each.case: (each.facts, [files.sha256(file) for file in each.files])
        for each in example.workloads
    }
    cells = plan.cells_of(example.experiment, example.workloads, experiment.engine or ("",))
    here = machine.facts()
    setup = files.key_of(
        experiment.model_dump(mode="json", include=_CONDITIONS),
        recipe.profile.content,
        [
            files.sha256(file)
            for file in (*includes.files_of(variant.template), recipe.patch)
            if file
        ],
        [here[key] for key in ("host", "cpu", "cores")],
    )
    keys = {cell: files.key_of(vars(cell), work[cell.case]) for cell in cells}
    found = [commits.commit_at(recipe.source, rev, progress) for rev in revs]
    return CommitSeries(experiment, recipe.source, keys, setup), found
