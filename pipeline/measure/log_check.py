"""Sends the replayed part of a log to one variant, untimed, and keeps what came of each step."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from pipeline.formats import query_log, result_rows, sql_digest
from pipeline.formats.server_errors import without_values
from pipeline.measure import query_plans
from pipeline.model.digest import Answer, DigestFacts
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import Access
from pipeline.servers import Server
from pipeline.servers.connection import Client, Rejected
from pipeline.suites.protocol import Action, Step
from pipeline.system import compressed, files

# A read is not sent again once it has had its part of this time, within these bounds.
_SECONDS, _FOR_A_READ = 30, (0.2, 5.0)
_PLANS_OF_A_DIGEST = 3
# The statements in a stored function count here too.
_WRITES = "SHOW SESSION STATUS WHERE variable_name RLIKE '^Com_(insert|update|delete|replace)'"
_CONTROL_FLOW = re.compile(
    rb"^.*\b(?:begin|then|else|do|loop|repeat) (?=(?:insert|update|delete|replace|select|call) )",
    re.I,
)


@dataclass
class LogCheck:
    # For each digest, by the place of its step.
    answers: dict[str, dict[int, Answer]] = field(default_factory=lambda: defaultdict(dict))
    rows_examined: dict[str, float] = field(default_factory=dict)
    # The digests that look like reads, but call a function that writes.
    writing: set[str] = field(default_factory=set)


def inner(server: Server, steps: Iterable[Step]) -> list[Step]:
    """Those whose statement stands in a trigger or a stored function, and so runs by itself."""
    rows = server.query(
        "SELECT action_statement FROM information_schema.triggers WHERE trigger_schema <> 'sys' "
        "UNION ALL SELECT routine_definition FROM information_schema.routines "
        "WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys'"
    )
    statements = (each for (body,) in rows for each in str(body).encode().split(b";"))
    known = {_CONTROL_FLOW.sub(b"", b" ".join(each.split())) for each in statements}
    # A server logs a variable of the program as NAME_CONST(name, value).
    return [
        step
        for step in steps
        if step.action == Action.SEND and rows
        if b" ".join(step.sql.split()) in known or b"NAME_CONST(" in step.sql
    ]


def run(server: Server, steps: Sequence[Step], digests: Mapping[str, DigestFacts]) -> LogCheck:
    """The server's own slow log says how many rows it examined."""
    log, found = server.address.socket.with_name("check.log"), LogCheck()
    server.query(
        "SET GLOBAL slow_query_log_file = %s, GLOBAL log_output = 'FILE', GLOBAL slow_query_log = 1"
        ", GLOBAL long_query_time = 0, GLOBAL min_examined_row_limit = 0",
        [os.fspath(log)],
    )
    has_functions = server.query(
        "SELECT 1 FROM information_schema.routines "
        "WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys' LIMIT 1"
    )
    spent, rules = defaultdict[str, float](float), dict[str, result_rows.Rule]()
    allowed = min(max(_SECONDS / len(digests), _FOR_A_READ[0]), _FOR_A_READ[1])
    with server.sending("a statement of the log"):
        for place, step, client, lost in _statements(server, steps):
            name, own = step.digest, found.answers[step.digest]
            reads = digests[name].only_reads and name not in found.writing
            if lost:
                own[place] = lost._replace(seconds=0)
            elif not reads or spent[name] < allowed:
                rules[name] = rules.get(name) or result_rows.rule(sql_digest.words_of(step.sql))
                plan = _plan(client, step.sql) if len(own) < _PLANS_OF_A_DIGEST else None
                is_watched = reads and has_functions and len(own) < _PLANS_OF_A_DIGEST
                before = client.rows(_WRITES) if is_watched else None
                answer = _answer(client, step.sql, rules[name], digests[name].statement)
                own[place] = answer._replace(plan=plan)
                spent[name] += own[place].seconds
                if is_watched and client.rows(_WRITES) != before:
                    found.writing.add(name)
    server.query("SET GLOBAL slow_query_log = 0")
    found.rows_examined = _rows_examined(compressed.chunks(log))
    return found


def _statements(
    server: Server, steps: Sequence[Step]
) -> Iterator[tuple[int, Step, Client, Answer | None]]:
    """Each with its connection, and with the error if its database could not be chosen."""
    clients, lost = dict[int, Client](), dict[int, Answer | None]()
    try:
        for place, step in enumerate(steps):
            if not (client := clients.get(step.connection)):
                client = clients[step.connection] = server.client()
            if step.action == Action.SEND:
                yield place, step, client, lost.get(step.connection)
            elif step.action == Action.CLOSE:
                clients.pop(step.connection).close()
            elif step.sql:
                answer = _answer(client, step.sql, result_rows.Rule(), "")
                if step.action == Action.USE:
                    lost[step.connection] = answer if answer.error else None
    finally:
        for client in clients.values():
            client.close()


def _answer(client: Client, sql: bytes, rule: result_rows.Rule, statement: str) -> Answer:
    began, summed = time.perf_counter(), result_rows.Checksums(rule)
    try:
        for columns, rows, changed in client.results(sql):
            summed.add(columns, rows, changed)
    except Rejected as error:
        said = without_values(error.code, error.message, statement)
        return Answer(time.perf_counter() - began, said, code=error.code)
    return Answer(time.perf_counter() - began, "", *summed.result())


def _plan(client: Client, sql: bytes) -> tuple[Access, ...] | None:
    if not query_plans.HAS_A_PLAN.match(files.decode(sql[:10_000])):
        return None
    if b";" in sql_digest.words_of(sql):  # the statements after the first would really run
        return None
    try:
        return tuple(query_plans.explained(lambda explain: client.rows(explain.encode() + sql)))
    except (Rejected, SqldynoError):
        return None


def _rows_examined(chunks: Iterable[bytes]) -> dict[str, float]:
    each = defaultdict(list)
    for entry in query_log.entries(query_log.SLOW, chunks, sql_digest.Digester(files.decode)):
        if entry.digest and entry.rows_examined is not None:
            each[entry.digest.id].append(entry.rows_examined)
    return {name: fmean(counts) for name, counts in each.items()}
