"""What the two servers can tell of themselves and of a statement, before anything is tried."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pipeline.analysis.evidence import setup
from pipeline.formats import harmless, server_errors
from pipeline.formats.redaction import is_secret_name
from pipeline.measure.checks import query_plans
from pipeline.measure.conditions import CellWork
from pipeline.measure.data import definitions, tables
from pipeline.measure.data.store import is_large
from pipeline.model.definitions import Definition
from pipeline.model.errors import SqldynoError
from pipeline.model.run import CHARSET, VariantFacts
from pipeline.model.sample import Access
from pipeline.runner.trials import Setting
from pipeline.servers import Server, config, options, tunables
from pipeline.servers.connection import Client, Rejected
from pipeline.suites.block import Block
from pipeline.workflows.remedies.loss import Loss

SWITCH = "optimizer_switch"
_PLANNING_SECONDS = 4.0
_MOST_PAIRS = 8
# The errors of a variable that only a start can set.
_READ_ONLY, _NO_QUERY_CACHE = 1238, 1651
Plan = tuple[Access, ...]


@dataclass
class Survey:
    # The baseline's, and the candidate's.
    variables: tuple[dict[str, str], dict[str, str]] = field(default_factory=lambda: ({}, {}))
    plans: tuple[Plan, Plan] = ((), ())
    # The baseline's values that the candidate takes in place of its own. Those that need a restart
    # come first.
    differing: list[Setting] = field(default_factory=list)
    # The names of those that are left out, as the data is too large to load once more.
    too_costly: list[str] = field(default_factory=list)
    # The rest is of the statement on the candidate. The warnings are by their numbers.
    sql: str = ""
    warnings: dict[int, str] = field(default_factory=dict)
    trace: str = ""
    tables: dict[str, Definition] = field(default_factory=dict)
    # Flags, alone or in pairs, of which each gives another plan.
    replanning: list[tuple[Setting, ...]] = field(default_factory=list)

    @property
    def flags(self) -> list[Setting]:
        """Each of the candidate's, turned the other way."""
        pairs = (each.partition("=") for each in self.variables[1].get(SWITCH, "").split(","))
        return [Setting(SWITCH, f"{k}={'off' if v == 'on' else 'on'}") for k, _, v in pairs if v]


def take(loss: Loss, work: CellWork, blocks: Mapping[str, Block]) -> Survey:
    """On the servers of the trials of this `work`. `blocks` may be empty."""
    found, names = Survey(), (loss.baseline.name, loss.candidate.name)

    def of_baseline(server: Server) -> tuple[dict[str, str], Plan]:
        with _session(server, block := blocks.get(names[0])) as client:
            return server.variables(), _plan(client, planned(block))

    def of_candidate(server: Server) -> None:
        found.variables = variables, server.variables()
        _sort_differing(found, loss, server)
        with _session(server, block := blocks.get(names[1])) as client:
            found.sql = planned(block)
            found.plans = plan, _plan(client, found.sql)
            if found.plans[1]:
                _look_into(found, client)

    variables, plan = loss.trials.ask(loss.one(loss.baseline, work), of_baseline)
    loss.trials.ask(loss.one(loss.candidate, work), of_candidate)
    return found


def planned(block: Block | None) -> str:
    """The first of its statements that has a plan."""
    return next(filter(query_plans.HAS_A_PLAN.match, block.filled if block else ()), "")


@contextlib.contextmanager
def _session(server: Server, block: Block | None) -> Iterator[Client]:
    with contextlib.closing(tables.client(server)) as client:
        for sql in block.session if block else ():
            with contextlib.suppress(Rejected):
                client.rows(sql.encode(errors="surrogateescape"))
        yield client


def _plan(client: Client, sql: str) -> Plan:
    """Without its estimates, which vary from start to start."""
    found = query_plans.plan_of(client, sql.encode(errors="surrogateescape")) if sql else None
    return tuple(replace(access, rows="") for access in found or ())


def _look_into(found: Survey, client: Client) -> None:
    ends = time.monotonic() + _PLANNING_SECONDS
    with contextlib.suppress(Rejected):  # an old server has no trace
        client.rows("SET optimizer_trace = 'enabled=on', optimizer_trace_max_mem_size = 10000000")
    _plan(client, found.sql)
    said = definitions.texts(client, "SHOW WARNINGS")
    found.warnings = {int(code): text for level, code, text in said if level != "Note"}
    with contextlib.suppress(Rejected):
        _plan(client, found.sql)
        traces = definitions.texts(client, "SELECT trace FROM information_schema.optimizer_trace")
        found.trace = "".join(text for (text,) in traces)
        client.rows("SET optimizer_trace = 'enabled=off'")
    found.tables = definitions.named_in(client, found.sql)
    client.rows(f"SET @sqldyno_switch = @@{SWITCH}")

    def plan_with(flags: Sequence[Setting]) -> Plan:
        try:
            client.rows(f"SET {SWITCH} = @sqldyno_switch")
            client.rows(f"SET {SWITCH} = '{','.join(flag.value for flag in flags)}'")
        except Rejected:
            return found.plans[1]
        return _plan(client, found.sql) if time.monotonic() < ends else found.plans[1]

    singles = {(flag,): plan_with([flag]) for flag in found.flags}
    found.replanning = [flags for flags, plan in singles.items() if plan != found.plans[1]]
    pairs = {
        plan_with((*one, flag)): (*one, flag) for one in found.replanning for flag in found.flags
    }
    known = {found.plans[1], *singles.values()}
    found.replanning += [flags for plan, flags in pairs.items() if plan not in known][:_MOST_PAIRS]


def _sort_differing(found: Survey, loss: Loss, server: Server) -> None:
    candidate, workload = loss.candidate, loss.work.on(loss.candidate)
    is_costly = is_large(loss.trials.session.store.cached_bytes(candidate, loss.work))
    for setting in _differing(loss, *found.variables):
        name, known = setting.name, tunables.known().get(setting.name)
        for_tables = tunables.FOR_NEW_TABLES.fullmatch(name) and CHARSET not in workload.facts
        is_for_a_start = for_tables or (known and known.restart) or loss.work.phase
        code = _READ_ONLY if is_for_a_start else _refusal(server, setting)
        reloads = config.shapes_data(name.replace("_", "-"))
        is_option = name.replace("_", "-") in candidate.installation.known and setting.value
        if not code:
            found.differing.append(setting)
        elif code not in (_READ_ONLY, _NO_QUERY_CACHE) or not is_option:
            continue
        elif reloads and is_costly:
            found.too_costly.append(name)
        elif not reloads or for_tables or name == "innodb_page_size" or workload.writes:
            found.differing.insert(0, setting._replace(needs_restart=True))


def _differing(loss: Loss, old: dict[str, str], new: dict[str, str]) -> Iterator[Setting]:
    """Without those whose values may tell of the user's data or accounts."""
    pair = (
        VariantFacts("", variables=values, options=variant.config.options)
        for values, variant in ((old, loss.baseline), (new, loss.candidate))
    )
    # Those that an option has set come last, and so are kept before another name for the same.
    for each in reversed(setup.variables(*pair)):
        name, value = each.name, old.get(each.name)
        if name == SWITCH:
            yield from (Setting(name, flag) for flag in each.baseline.split(",") if "=" in flag)
        elif value is not None and not is_secret_name(name):
            is_plain = options.number(value) is not None or harmless.is_harmless(value)
            yield from [Setting(name, value)] * is_plain


def _refusal(server: Server, setting: Setting) -> int:
    """The error's number if the running server does not take it, or -1 if there is none. Else 0."""
    try:
        tables.apply_settings(server, {setting.name: setting.value})
        tables.take_back(server, [setting.name])
    except SqldynoError as error:
        if server.failure():
            raise
        with contextlib.suppress(SqldynoError):
            tables.take_back(server, [setting.name])
        return server_errors.code_in(error.cause) or -1
    return 0
