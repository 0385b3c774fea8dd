"""A variant's three forms: from planned to ready to start, and from there to recorded."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pipeline import builds, servers
from pipeline.experiment.variants import Variant
from pipeline.measure import data, dumps
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.run import VariantFacts
from pipeline.model.sample import Caveat
from pipeline.runner import sameness
from pipeline.runner.session import Session
from pipeline.servers import capacity, confinement
from pipeline.system import files
from pipeline.system.scratch import scratch


def ready(variant: Variant, build: builds.Build | None) -> ReadyVariant:
    installation = servers.find_installation(build.server if build else Path(str(variant.binary)))
    config = servers.configure(installation, str(variant.template_file), variant.settings)
    capacity.check(config.asked, installation.dialect)
    found = ReadyVariant(variant.name, installation, config, build, variables=variant.variables)
    found = replace(found, tcp=variant.tcp, tls=variant.tls, env=variant.env)
    return replace(found, dumps=tuple(map(dumps.at, variant.data)))


def check_capacity(variants: Iterable[Variant]) -> None:
    """For variants that are only planned. `ready` checks again, with the server at hand."""
    dialect_of = functools.cache(lambda binary: servers.find_installation(Path(binary)).dialect)
    for variant in variants:
        is_here = variant.binary and Path(variant.binary).is_file()
        dialect = dialect_of(variant.binary) if is_here else None
        capacity.check_planned(variant.template_file, variant.settings, dialect)


def inspect(session: Session) -> tuple[list[VariantFacts], list[Caveat]]:
    """Start each once on its dumps, if any, to learn which settings are really in force."""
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
    for caveat in (alike := sameness.check(session, facts)):
        session.conditions.progress.warn(caveat.message)
    return facts, warnings + alike


def _inspect(variant: ReadyVariant, session: Session) -> tuple[VariantFacts, list[Caveat]]:
    installation, config, build = variant.installation, variant.config, variant.build
    variables, warnings = {}, list(config.warnings)
    workloads = [work.workloads[variant.name] for work in session.work.values()]
    has_own_sql = any(workload.files or workload.options for workload in workloads)
    if config.init_sql or variant.dumps or has_own_sql:
        warnings += confinement.gaps(installation)
    with scratch("inspect") as logs:
        try:
            warnings += data.warnings_of(loaded := session.store.loaded(variant, logs))
            with (
                session.store.borrow(loaded) as copy,
                session.conditions.serve(variant, copy.path, logs / "server.log") as server,
            ):
                variables = server.variables()
                warnings += server.warnings
        except InputError:
            raise
        except SqldynoError:
            pass  # its first round fails in the same way, and records why with a log that stays
    linked = builds.linked_libraries(installation.binary)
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
        tcp=session.conditions.uses_tcp(variant),
        tls=bool(variant.tls),
        env=variant.env,
        client_options=variant.variables,
        dumps=tuple(dump.path.name for dump in variant.dumps),
        libraries=linked,
        features=tuple(builds.features_of(linked or ())),
    ), warnings
