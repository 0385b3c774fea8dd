"""Fetching and building without measuring."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pipeline import builds, sources
from pipeline.experiment import loader
from pipeline.experiment.recipes import Recipe, recipes_of
from pipeline.model.experiment import Experiment
from pipeline.model.progress import Progress
from pipeline.system.queue import reserve_machine

if TYPE_CHECKING:
    from pipeline.runner.pgo import PgoTraining


def fetch(
    flags: Mapping[str, Any], progress: Progress, *, skip_queue: bool
) -> list[dict[str, Any]]:
    # The profile is named only so that no default for it is announced.
    recipes = _recipes(loader.load({**flags, "profile": builds.DEFAULT_PROFILE}), progress)
    with reserve_machine("a fetch", progress, skip=skip_queue):
        trees = _fetch_all(recipes, progress)
        return [{"path": str(sources.unpack(tree)), **asdict(tree)} for tree in trees]


def build(
    flags: Mapping[str, Any], progress: Progress, *, skip_queue: bool
) -> list[dict[str, Any]]:
    experiment = loader.load(flags)
    recipes = _recipes(experiment, progress)
    with reserve_machine("a build", progress, skip=skip_queue):
        made = build_all(recipes, experiment.jobs, progress)
        builds.remember(made[-1])
    return [
        {
            **each.record,
            "server": str(each.server),
            "prefix": str(each.prefix),
            "cached": each.cached,
        }
        for each in made
    ]


def _recipes(experiment: Experiment, progress: Progress) -> list[Recipe]:
    notes: list[str] = []
    recipes = recipes_of(experiment, notes, unpatched=False)
    for note in dict.fromkeys(notes):
        progress.note(note)
    return recipes


def _fetch_all(recipes: Sequence[Recipe], progress: Progress) -> list[sources.Tree]:
    wanted = [(recipe.source, recipe.rev, recipe.patch) for recipe in recipes]
    trees = {key: sources.fetch(*key, progress) for key in dict.fromkeys(wanted)}
    return [trees[key] for key in wanted]


def build_all(
    recipes: Sequence[Recipe], jobs: int | None, progress: Progress
) -> list[builds.Build]:
    """All trees are fetched first, so that a wrong revision shows before the first long build."""
    trainings = [check(recipe.profile, progress) for recipe in recipes]
    made: dict[str, builds.Build] = {}
    for recipe, training, tree in zip(
        recipes, trainings, _fetch_all(recipes, progress), strict=True
    ):
        if repr(recipe) not in made:
            made[repr(recipe)] = builds.build(
                tree, recipe.profile, jobs=jobs, progress=progress, training=training
            )
    return [made[repr(recipe)] for recipe in recipes]


def check(profile: builds.Profile, progress: Progress) -> "PgoTraining | None":
    """What can be known of a profile before anything is fetched. Gives its training, if any."""
    builds.check_processor(profile)
    if not profile.guided:
        return None
    # Late, as it brings in all of measuring, which a cached build need not wait for.
    from pipeline.runner.pgo import PgoTraining

    return PgoTraining.of(profile, progress)
