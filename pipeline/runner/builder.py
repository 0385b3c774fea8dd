"""Fetches and builds the variants that name a source."""

from collections.abc import Sequence

from pipeline import builds, sources
from pipeline.builds.guided import Training
from pipeline.experiment.variants import Variant
from pipeline.model.progress import Progress


def fetch_all(variants: Sequence[Variant], progress: Progress) -> list[sources.Tree]:
    wanted = [(each.load_source(), each.rev, each.patch_file) for each in variants]
    trees = {key: sources.fetch(*key, progress) for key in dict.fromkeys(wanted)}
    return [trees[key] for key in wanted]


def build_all(
    variants: Sequence[Variant], jobs: int | None, progress: Progress
) -> list[builds.Build]:
    """All trees are fetched first, so that a mistake shows before the first long build."""
    profiles = {each.profile: each.load_profile() for each in variants}
    trainings = {name: check(profile, progress) for name, profile in profiles.items()}
    for each in variants:
        if not each.patch_file:
            builds.check_source(each.load_source(), each.rev, profiles[each.profile])
    wanted = list(zip(fetch_all(variants, progress), (v.profile for v in variants), strict=True))
    for tree, name in wanted[1:]:  # the first one's build checks it
        builds.check_ahead(tree, profiles[name])
    made = {
        (tree, name): builds.build(
            tree, profiles[name], jobs=jobs, progress=progress, training=trainings[name]
        )
        for tree, name in dict.fromkeys(wanted)
    }
    return [made[key] for key in wanted]


def check(profile: builds.Profile, progress: Progress) -> Training | None:
    """What can be known of a profile before anything is fetched. Gives its training, if any."""
    builds.check_processor(profile)
    if not profile.guided:
        return None
    # Late, as it brings in all of measuring, which a cached build need not wait for.
    from pipeline.runner.pgo import PgoTraining

    return PgoTraining.of(profile, progress)
