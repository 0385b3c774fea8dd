"""A variant's three forms: from planned to ready to start, and from there to recorded."""

import functools
import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pipeline import builds, servers
from pipeline.experiment.variants import Variant
from pipeline.measure import dumps
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.data import migration, tables
from pipeline.measure.data.store import warnings_of
from pipeline.measure.deployments import launch
from pipeline.measure.deployments.deployment import Deployment
from pipeline.measure.rounds import schedules
from pipeline.measure.rounds.round import load_seed
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.run import Run, VariantFacts
from pipeline.model.sample import Caveat
from pipeline.model.server_names import ServerNames
from pipeline.runner import sameness
from pipeline.runner.order import in_order
from pipeline.runner.session import Session
from pipeline.servers import capacity, confinement, replication
from pipeline.system import files, together
from pipeline.system.scratch import scratch


def ready(variant: Variant, build: builds.Build | None, *, strict: bool = True) -> ReadyVariant:
    """Unless it is `strict`, it goes without the options that its server rejects."""
    installation = servers.find_installation(build.server if build else Path(str(variant.binary)))
    configure = functools.partial(servers.configure, adapt=variant.adapt, strict=strict)
    config = configure(installation, str(variant.template_file), _settings(variant, installation))
    found = ReadyVariant(variant.name, installation, config, build, variables=variant.variables)
    found = replace(
        found, tcp=variant.tcp, tls=variant.tls, env=variant.env, rewrite=variant.rewrite
    )
    loaded = tuple(map(dumps.at, variant.data))
    own = loaded[len(loaded) - variant.own_data :]
    found = replace(found, dumps=loaded, migration=migration.among(own))
    replica = _replica(variant, found, configure) if variant.replicas else None
    others = [replica.config.asked] * (variant.replicas or 0) if replica else []
    capacity.check(config.asked, installation.dialect, others)
    return replace(found, replicas=variant.replicas, replica=replica)


def _settings(variant: Variant, installation: servers.Installation) -> replication.Settings:
    if variant.replicas is None:
        return variant.primary_settings
    return replication.primary_settings(installation.dialect, variant.primary_settings)


def reconfigured(
    variant: Variant, installation: servers.Installation, options: Mapping[str, str]
) -> servers.Config:
    """With further options, but for those that the server rejects."""
    settings, template = (
        [*_settings(variant, installation), *options.items()],
        variant.template_file,
    )
    config = servers.configure(
        installation, str(template), settings, adapt=variant.adapt, strict=False
    )
    capacity.check(config.asked, installation.dialect)
    return config


def _replica(
    variant: Variant, primary: ReadyVariant, configure: Callable[..., servers.Config]
) -> ReadyVariant:
    replica = replace(primary, tcp=False, tls=None, is_replica=True)
    if variant.replica_binary:
        own = servers.find_installation(Path(variant.replica_binary))
        replica = replace(replica, installation=own, build=None)
    replication.check_pair(primary.installation.dialect, dialect := replica.installation.dialect)
    settings = replication.replica_settings(dialect, variant.replica_settings)
    config = configure(replica.installation, str(variant.template_file), settings)
    return replace(replica, config=config)


def with_shuffling(variant: ReadyVariant, shuffled: bool) -> ReadyVariant:
    own = variant.replica
    replica = own and replace(own, shuffled=shuffled and bool(own.build))
    return replace(variant, shuffled=shuffled, replica=replica)


def check_capacity(variants: Iterable[Variant]) -> None:
    """For variants that are only planned. `ready` checks again, with the server at hand."""
    dialect_of = functools.cache(lambda binary: servers.find_installation(Path(binary)).dialect)
    for variant in variants:
        is_here = variant.binary and Path(variant.binary).is_file()
        dialect = dialect_of(variant.binary) if is_here else None
        capacity.check_planned(variant.template_file, variant.primary_settings, dialect)


def named(session: Session) -> tuple[VariantFacts, ...]:
    """What is known of each before it starts. From here on, progress calls them as reports do."""
    pairs = zip(session.plan.variants, (v.installation for v in session.variants), strict=True)
    known = tuple(
        VariantFacts(p.name, i.flavour, i.version, str(i.binary), unnamed=p.unnamed)
        for p, i in pairs
    )
    session.conditions.progress.name_servers(ServerNames(Run("", variants=known)).text)
    return known


def inspect(session: Session) -> tuple[list[VariantFacts], list[Caveat]]:
    """Start each, to learn which settings are really in force."""
    facts, warned = [], dict[Caveat, list[str]]()
    plan = session.plan
    named(session)
    work = _first_work(session)
    order = random.Random(plan.experiment.seed).sample(session.variants, len(session.variants))
    steps = [functools.partial(_inspect, variant, session, work) for variant in order]
    found = together.done(steps, session.pool.most_at_once(order, work))
    for planned, variant in zip(plan.variants, session.variants, strict=True):
        fact, caveats = found[order.index(variant)].result()
        own = (
            k for k, v in planned.settings if any((k, v) not in o.settings for o in plan.variants)
        )
        varied = (servers.variable_for(key, fact.variables) for key in own)
        fact = replace(fact, unnamed=planned.unnamed)
        facts.append(replace(fact, varied=tuple(dict.fromkeys(filter(None, varied)))))
        for caveat in dict.fromkeys(caveats):
            warned.setdefault(caveat, []).append(variant.name)
    warnings = [caveat.of(names, len(facts)) for caveat, names in warned.items()]
    for caveat in warnings:
        session.conditions.progress.warn(caveat.message)
    for caveat in (alike := sameness.check(session, facts)):
        session.conditions.progress.warn(caveat.message)
    return facts, warnings + alike


def _first_work(session: Session) -> CellWork | None:
    """That of the first cell, if the servers can start on its data now and wait for it."""
    work = session.work[in_order(list(session.work), session)[0]]
    is_lost = any(work.engine_on(each) in tables.VOLATILE_ENGINES for each in session.variants)
    if is_lost or work.phase or work.counts_instructions:
        return None
    if schedules.surely_whole(session.plan.experiment):
        return None
    return work if session.pool.most_at_once(session.variants, work) > 1 else None


def _inspect(
    variant: ReadyVariant, session: Session, work: CellWork | None
) -> tuple[VariantFacts, list[Caveat]]:
    """With no `work`, it starts on its dumps, or on the first data that its migration is for."""
    config, conditions, store = variant.config, session.conditions, session.store
    variables, replicas_variables = dict[str, str](), dict[str, str]()
    warnings = list(config.warnings)
    replicas_warnings = list(variant.replica.config.warnings) if variant.replica else []
    workloads = [each.on(variant) for each in session.work.values()]
    has_own_sql = any(workload.files or workload.options for workload in workloads)
    if config.init_sql or variant.dumps or has_own_sql:
        warnings += confinement.gaps(variant.installation)

    def look(deployment: Deployment) -> None:
        variables.update(deployment.server.variables())
        warnings.extend(deployment.server.warnings)

    with scratch("inspect") as logs:
        try:
            loaded = store.loaded(variant.unmigrated, logs) if variant.dumps or not work else None
            warnings += warnings_of(loaded) if loaded else []
            if variant.migration:
                loaded = store.prepared(variant, work or next(iter(session.work.values())), logs)
                warnings += warnings_of(loaded)
            if work:
                seed = load_seed(conditions.experiment, work.cell, 1)
                session.pool.stand_by(variant, work, None, seed, look)
            elif loaded:
                with launch.deployed(conditions, store, variant, loaded, logs) as deployment:
                    look(deployment)
                    deployment.host.reach(deployment.server.address)
                    deployment.attach()
                    for first in deployment.replicas[:1]:
                        replicas_variables = first.variables()
                        replicas_warnings += first.warnings
        except InputError:
            raise
        except SqldynoError:
            pass  # its first round fails in the same way, and records why with a log that stays
    own = [caveat for caveat in replicas_warnings if caveat not in warnings]
    warnings += [replace(caveat, message=f"On replicas: {caveat.message}") for caveat in own]
    replica = _facts(variant.replica, replicas_variables, session) if variant.replica else None
    facts = _facts(variant, variables, session)
    return replace(facts, replicas=variant.replicas or 0, replica=replica), warnings


def _facts(variant: ReadyVariant, variables: dict[str, str], session: Session) -> VariantFacts:
    installation, config, build = variant.installation, variant.config, variant.build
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
    )
