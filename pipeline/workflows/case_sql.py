"""A shipped case as SQL that any client runs: the statements that make its data, and its own."""

import re
from collections.abc import Iterator, Sequence

from pipeline import suites
from pipeline.experiment import loader
from pipeline.experiment.plan import check, expand
from pipeline.formats import sql_script, sql_text
from pipeline.measure.data import tables
from pipeline.model.errors import InputError, suggest
from pipeline.model.progress import Progress
from pipeline.model.run import Pace
from pipeline.runner import installations, session
from pipeline.runner.trials import Trials
from pipeline.suites.block import Block
from pipeline.suites.protocol import Described, Request, Workload
from pipeline.system.queue import reserve_machine
from pipeline.workflows import suite_list

# The table, view or routine that a statement makes or changes. A trigger goes with its table.
_SUBJECT = re.compile(
    r"(?:create trigger .*? on|insert(?: ignore)? into|update|delete from|(?:create|alter|drop)"
    r"\b.*?\b(?:table|view|function|procedure|on))\s+`?(\w+)",
    re.I | re.S,
)
_OWN_DATABASE = "DROP DATABASE IF EXISTS {0}; CREATE DATABASE {0}; USE {0}".format("sqldyno_case")
_WATCHED = Pace("whole", "its statements are only looked at", 0.5, 0, 0)


def of(suite: str | None, case: str, progress: Progress) -> str:
    homes = {each.name: own.name for own in suite_list.read(suite) for each in _cases(own)}
    if case not in homes:
        raise InputError(f"There is no case '{case}'.", suggest(case, homes))
    if homes[case] in ("sql-bench", "lifecycle"):
        raise InputError(
            f"{case} of {homes[case]} is a program, and has no SQL of its own to print.",
            "docs/suites.md says what it does.",
        )
    (workload,) = (
        each for each in suites.load([homes[case]], Request((case,))) if each.case == case
    )
    if blocks := {each.name: each for each in reversed(workload.excerpts("", 1000))}:
        return _text(_known(workload, [*reversed(blocks.values())]))
    return _text(_watched(homes[case], case, progress))


def _cases(entry: Described) -> Iterator[Described]:
    for member in entry.members:
        yield from _cases(member) if member.members else [member]


def _known(workload: Workload, blocks: Sequence[Block]) -> Iterator[str]:
    own = [sql for b in blocks for sql in (*b.before, *b.filled, *b.check, *b.after)]
    first = blocks[0]
    yield from [f"-- {first.name}: {first.about}"] * bool(first.about)
    yield from [f"-- It needs {', '.join(first.needs)}."] * bool(first.needs)
    yield from [f"-- Its protocol is `{first.protocol}`."] * (first.protocol != "text")
    yield from (f"-- A second connection has sent: {sql}" for sql in first.other)
    yield from (
        _OWN_DATABASE,
        *_needed(workload.set_up, ";".join([*first.session, *first.other, *own])),
    )
    yield from (sql for sql in first.session if sql not in workload.set_up)
    for block in blocks:
        yield from (*block.before, "-- This is what is timed.", *block.filled, *block.after)


def _needed(set_up: Sequence[str], sql: str) -> Iterator[str]:
    """Without what makes the tables that other cases read."""
    subjects = [found[1].lower() if (found := _SUBJECT.match(each)) else "" for each in set_up]
    names, count = sql_text.names(sql) & {*subjects}, -1
    while count != (count := len(names)):
        own = (each for each, subject in zip(set_up, subjects, strict=True) if subject in names)
        names |= sql_text.names(";".join(own)) & {*subjects}
    for each, subject in zip(set_up, subjects, strict=True):
        if each.startswith("ANALYZE TABLE "):
            analysed = [name for name in re.findall(r"\w+", each)[2:] if name in names]
            yield from [f"ANALYZE TABLE {', '.join(analysed)}"] * bool(analysed)
        elif not subject or subject in names:
            yield each


def _watched(suite: str, case: str, progress: Progress) -> Iterator[str]:
    """Of a script: what it sends to the packaged server."""
    plan = check(
        expand(loader.load({"suite": suite, "case": case, "server": "packaged", "threads": 1}))
    )
    with reserve_machine("a look at a case", progress):
        (variant,) = installations.resolve(plan.variants, None, progress)
        with session.opened(plan, [variant], progress) as opened:
            trials, (work,) = Trials(opened), opened.work.values()
            group = trials.group(work, {variant.name: (variant, ())})
            made = trials.ask(
                group, lambda s: [s.query(f"SHOW CREATE TABLE {t}")[0][1] for t in tables.listed(s)]
            )
            sent = trials.statements_of(variant, work, _WATCHED)
    yield f"-- {case} is a script, which also fills these tables. It draws new values each time."
    yield from (_OWN_DATABASE, *made, "-- One of each statement that it sends.", *sent.values())


def _text(statements: Iterator[str]) -> str:
    return "\n".join(sql if sql.startswith("--") else sql_script.ended(sql) for sql in statements)
