"""The builds that an experiment names, validated with nothing fetched."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from pipeline import builds, sources
from pipeline.model.experiment import Experiment
from pipeline.system import paths


@dataclass(frozen=True)
class Recipe:
    """A server that is built from source."""

    source: sources.Source
    rev: str | None
    patch: Path | None
    profile: builds.Profile

    def __str__(self) -> str:
        revision = f"{self.source}@{self.rev}" if self.rev else str(self.source)
        patch = f" + {self.patch}" if self.patch else ""
        return f"{revision}{patch} with profile {self.profile.name}"


def recipes_of(experiment: Experiment, notes: list[str], *, unpatched: bool) -> list[Recipe]:
    """Sources x revisions x patches x profiles. `unpatched` adds the tree as it is."""
    patches = (None, *experiment.patch) if unpatched or not experiment.patch else experiment.patch
    revisions: list[tuple[str | None, str | None]] = []
    for rev in experiment.rev or [None]:
        own_source = rev is not None and sources.split_rev(rev)[0] is not None
        revisions += [(s, rev) for s in ([None] if own_source else experiment.source or [None])]
    return [
        _recipe(source, rev, patch, profile, notes)
        for (source, rev), patch, profile in itertools.product(
            revisions, patches, experiment.profile or [None]
        )
    ]


def _recipe(
    source: str | None, rev: str | None, patch: str | None, profile: str | None, notes: list[str]
) -> Recipe:
    if rev is not None:
        own_source, rev = sources.split_rev(rev)
        source = own_source or source
    chosen, default = sources.choose(source, rev_given=rev is not None)
    if default:
        notes.append(default)
    if profile is None:
        notes.append(f"No --profile: using {builds.DEFAULT_PROFILE}.")
    patch_file = paths.expand(patch).absolute() if patch else None
    if patch_file:
        sources.check_patch(patch_file)
    return Recipe(chosen, rev, patch_file, builds.load_profile(profile or builds.DEFAULT_PROFILE))
