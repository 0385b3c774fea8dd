"""A variant's three forms: from planned to ready to start, and from there to recorded."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline import builds, servers
from pipeline.experiment.variants import Variant
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.run import VariantFacts
from pipeline.model.sample import Caveat
from pipeline.runner.session import Session
from pipeline.system import files
from pipeline.system.scratch import scratch


def ready(variant: Variant, build: builds.Build | None) -> ReadyVariant:
    installation = servers.find_installation(build.server if build else Path(str(variant.binary)))
    config = servers.configure(installation, str(variant.template_file), variant.settings)
    return ReadyVariant(variant.name, installation, config, build, variables=variant.variables)


def inspect(session: Session) -> tuple[list[VariantFacts], list[Caveat]]:
    """Start each once on empty data, to learn which settings are really in force."""
    facts, warned = [], dict[Caveat, list[str]]()
    plan = session.plan
    for planned, variant in zip(plan.variants, session.variants, strict=True):
        fact, caveats = _inspect(variant, session)
        own = (
            k for k, v in planned.settings if any((k, v) not in o.settings for o in plan.variants)
        )
        varied = (servers.variable_for(key, fact.variables) for key in own)
        facts.append(replace(fact, varied=tuple(dict.fromkeys(filter(None, varied)))))
        for caveat in caveats:
            warned.setdefault(caveat, []).append(variant.name)
    warnings = []
    for caveat, names in warned.items():
        if len(names) < len(facts):
            caveat = replace(caveat, message=f"{', '.join(names)}: {caveat.message}")
        session.conditions.progress.warn(caveat.message)
        warnings.append(caveat)
    return facts, warnings + _check_varied(session.plan.variants, facts)


def _inspect(variant: ReadyVariant, session: Session) -> tuple[VariantFacts, list[Caveat]]:
    installation, config, build = variant.installation, variant.config, variant.build
    variables, warnings = {}, list(config.warnings)
    with scratch("inspect") as logs:
        try:
            with (
                session.store.borrow(session.store.empty(variant, logs)) as copy,
                session.conditions.serve(variant, copy.path, logs / "server.log") as server,
            ):
                variables = server.variables()
                warnings += server.warnings
        except InputError:
            raise
        except SqldynoError:
            pass  # its first round fails in the same way, and records why with a log that stays
    return VariantFacts(
        variant.name,
        flavour=installation.flavour,
        version=installation.version,
        binary=str(installation.binary),
        binary_sha256=files.sha256(installation.binary),
        build=build.record if build else None,
        optimised=build.optimised if build else None,
        assertions=installation.assertions or (build.assertions if build else None),
        shuffled=variant.shuffled,
        template=Path(config.template).name.removesuffix(".cnf.j2"),
        options=config.options,
        variables=variables,
    ), warnings


def _check_varied(variants: Sequence[Variant], facts: Sequence[VariantFacts]) -> list[Caveat]:
    """Different --vary values must give different servers, or the run is an A/A test unawares."""
    warnings = []
    seen: dict[object, str] = {}
    for variant, fact in zip(variants, facts, strict=True):
        for key, asked in variant.vary.items() if fact.variables else ():
            others = tuple(pair for pair in variant.vary.items() if pair[0] != key)
            siblings = (fact.binary, variant.template, tuple(variant.set.items()), others, key)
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
