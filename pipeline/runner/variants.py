"""From planned variants to servers that are ready to start, and back again for `resume`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline import builds, servers
from pipeline.experiment.recipes import Recipe
from pipeline.experiment.variants import Existing, Variant
from pipeline.measure.conditions import Conditions, ReadyVariant
from pipeline.measure.data import DataStore
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.run import VariantFacts
from pipeline.model.sample import Caveat
from pipeline.runner.installations import build_all
from pipeline.servers import releases
from pipeline.system import files
from pipeline.system.scratch import scratch


def resolve(
    variants: Sequence[Variant], jobs: int | None, progress: Progress
) -> list[ReadyVariant]:
    ready = {}
    # Installed servers first: their options can be checked before anything is built.
    for variant in variants:
        if isinstance(origin := variant.origin, Existing):
            if releases.is_release(origin.label):
                releases.install(origin.label, progress)
            ready[variant.name] = _contender(variant, origin.path, origin.build)
    recipes = {v.name: v.origin for v in variants if isinstance(v.origin, Recipe)}
    built = dict(zip(recipes, build_all([*recipes.values()], jobs, progress), strict=True))
    for variant in variants:
        if build := built.get(variant.name):
            ready[variant.name] = _contender(variant, build.server, build)
    # All or none: a shuffled link is a little slower than the linker's own order.
    shuffled = len(ready) > 1 and all(c.build and c.build.can_shuffle for c in ready.values())
    return [replace(ready[variant.name], shuffled=shuffled) for variant in variants]


def _contender(variant: Variant, binary: Path, build: builds.Build | None) -> ReadyVariant:
    installation = servers.find_installation(binary)
    settings = (*variant.settings, *variant.varied)
    config = servers.configure(installation, str(variant.template), settings)
    return ReadyVariant(variant.name, installation, config, build, variables=variant.variables)


def inspect(
    contender: ReadyVariant, conditions: Conditions, store: DataStore
) -> tuple[VariantFacts, list[Caveat]]:
    """Start it once on empty data, to learn which settings are really in force."""
    installation, config, build = contender.installation, contender.config, contender.build
    variables, warnings = {}, list(config.warnings)
    with scratch("inspect") as logs:
        try:
            with (
                store.borrow(store.empty(contender, logs)) as copy,
                conditions.serve(contender, copy.path, logs / "server.log") as server,
            ):
                variables = server.variables()
                warnings += server.warnings
        except InputError:
            raise
        except SqldynoError:
            pass  # its first round fails in the same way, and records why with a log that stays
    return VariantFacts(
        contender.name,
        flavour=installation.flavour,
        version=installation.version,
        binary=str(installation.binary),
        binary_sha256=files.sha256(installation.binary),
        build=build.record if build else None,
        optimised=build.optimised if build else None,
        assertions=installation.assertions or (build.assertions if build else None),
        shuffled=contender.shuffled,
        template=Path(config.template).name.removesuffix(".cnf.j2"),
        options=config.options,
        variables=variables,
    ), warnings


def check_varied(variants: Sequence[Variant], facts: Sequence[VariantFacts]) -> list[Caveat]:
    """Different --vary values must give different servers, or the run is an A/A test unawares."""
    warnings = []
    seen: dict[object, str] = {}
    for variant, fact in zip(variants, facts, strict=True):
        for key, asked in variant.varied if fact.variables else ():
            others = tuple(pair for pair in variant.varied if pair[0] != key)
            siblings = (fact.binary, variant.template, variant.settings, others, key)
            if key != "init_sql" and seen.setdefault((siblings, fact.options), asked) != asked:
                raise InputError(
                    f"--vary {key}: the server would be started with the same options for each "
                    "value, so there would be nothing to compare.",
                    "Paths and addresses are always replaced. SQLDYNO_CACHE chooses the disk.",
                )
            variable = servers.variable_for(key, fact.variables)
            if variable is None:
                message = f"The server shows no variable for {key}; its effect cannot be checked."
                warnings.append(Caveat("vary-unchecked", message))
                continue
            effective = fact.variables[variable]
            if (earlier := seen.setdefault((siblings, effective), asked)) != asked:
                raise InputError(
                    f"--vary {key}: '{earlier}' and '{asked}' both come out as '{effective}' in "
                    f"{fact.version}, so there would be nothing to compare.",
                    "Choose values that this server tells apart.",
                )
    return warnings


def pin(variant: Variant, contender: ReadyVariant) -> dict[str, Any]:
    return {
        "build": contender.build.key if contender.build else None,
        "template": str(variant.template),
        "settings": [*variant.settings, *variant.varied],
        "init_sql": files.key_of(contender.config.init_sql),
        "variables": variant.variables,
    }


def from_pin(pinned: Mapping[str, Any], facts: VariantFacts) -> ReadyVariant:
    """The very server that earlier rounds measured, or an error."""
    build = builds.load(pinned["build"]) if pinned["build"] else None
    binary = build.server if build else Path(facts.binary)
    if pinned["build"] and not build:  # its binary alone would be measured unshuffled
        raise InputError(
            f"The build of variant '{facts.name}', {binary}, is gone or has changed.",
            "Make it again with `sqldyno build` and resume, or start a new run.",
        )
    if not binary.is_file() or files.sha256(binary) != facts.binary_sha256:
        raise InputError(
            f"The server of variant '{facts.name}', {binary}, is gone or has changed.",
            "Rounds of different servers cannot be mixed; start a new run.",
        )
    installation = servers.find_installation(binary)
    settings = [(key, value) for key, value in pinned["settings"]]
    config = servers.configure(installation, pinned["template"], settings)
    if config.options != facts.options or files.key_of(config.init_sql) != pinned["init_sql"]:
        raise InputError(
            f"The template {pinned['template']} no longer gives the options that this run used.",
            "Undo the change to it, or start a new run.",
        )
    variables = pinned.get("variables", {})
    return ReadyVariant(facts.name, installation, config, build, facts.shuffled, variables)
