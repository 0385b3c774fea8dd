"""What is worth trying on the candidate, by all that the survey has shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipeline.formats import sql_text
from pipeline.formats.sql_clauses import RANGES, Source, Statement
from pipeline.formats.sql_hints import Hint
from pipeline.model.definitions import Definition
from pipeline.model.sample import Access
from pipeline.model.units import counted
from pipeline.runner.trials import Alteration, Change, Changes, Setting, values_of
from pipeline.servers import options, tunables
from pipeline.servers.dialect import Dialect
from pipeline.servers.tunables import Tunable
from pipeline.workflows.remedies.survey import SWITCH, Plan, Survey

_AS_THE_BASELINE = "The baseline has that."
_SEMIJOINS = ("FIRSTMATCH", "MATERIALIZATION", "LOOSESCAN", "DUPSWEEDOUT")
_EQUAL = ("=", "<=>", "in")
_NO_INDEX = re.compile(r"\w*(text|blob)|json|geometry|point|\w*(polygon|linestring)")
_MOST_KEY_PARTS, _MOST_INDEXES = 4, 4


class Idea(NamedTuple):
    """Of several changes, only those that matter are kept."""

    changes: Changes
    why: str
    # Whether the server itself points to it. Then it is offered even beside a better setting.
    is_named: bool = False


class Family(NamedTuple):
    # As it is named among what was ruled out.
    title: str
    ideas: Sequence[Idea]
    # Whether the baseline has them already. Any other must help the candidate more than that.
    are_the_baselines: bool = False
    # Whether it is tried only for as long as no setting or hint has cured the loss.
    is_last_resort: bool = False


def families(
    survey: Survey, dialect: Dialect, counters: Mapping[str, float], *, takes_hints: bool
) -> list[Family]:
    """The likeliest and the cheapest come first. `counters` are those of the candidate's rounds."""
    statement = Statement(survey.sql.encode(errors="surrogateescape"))
    named = [each._replace(is_named=True) for each in _named_limits(survey)]
    hints, first = list(_hints(statement, survey, dialect)), {each.changes for each in named}
    replanning = [Idea(flags, "It changes the plan.") for flags in survey.replanning]
    flags = [Idea((flag,), "") for flag in survey.flags if (flag,) not in survey.replanning]
    usual = [each for each in _usual(survey, counters) if each.changes not in first]
    indexes = tuple(_indexes(statement, survey))[:_MOST_INDEXES]
    statistics = tuple(_statistics(statement, survey, dialect))
    found = [
        Family(f"{_names(named)}, which the server names", named),
        Family(f"{counted(len(hints), 'hint')} for another plan", hints * takes_hints, True),
        Family(f"{SWITCH} flags that change the plan", replanning),
        differing(survey),
        Family("fresh statistics and histograms", [Idea(statistics, "")] * bool(statistics)),
        Family(
            f"{counted(len(indexes), 'index', 'indexes')} for the statement's conditions",
            [Idea(indexes, "The statement's conditions suggest it.")] * bool(indexes),
        ),
        Family(f"other values of {_names(usual)}", usual, is_last_resort=True),
        Family(
            f"each of {len(flags)} {'other ' * bool(replanning)}{SWITCH} flags",
            flags,
            is_last_resort=True,
        ),
    ]
    return [family for family in found if family.ideas]


def differing(survey: Survey) -> Family:
    """First those that need no restart."""
    running = tuple(each for each in survey.differing if not each.needs_restart)
    each = filter(None, dict.fromkeys([running, tuple(survey.differing)]))
    names = values_of(survey.differing)
    title = (
        f"value of {', '.join(names)}" if len(names) == 1 else f"values of {len(names)} settings"
    )
    return Family(f"the baseline's {title}", [Idea(own, _AS_THE_BASELINE) for own in each], True)


def _names(ideas: Iterable[Idea]) -> str:
    names = {
        each.name: None for idea in ideas for each in idea.changes if isinstance(each, Setting)
    }
    return (
        ", ".join(names)
        if len(names) < 3
        else counted(len(names), "limit and buffer", "limits and buffers")
    )


def of_tunable(known: Tunable, variables: Mapping[str, str], why: str = "") -> Iterator[Idea]:
    for value in known.others(variables[known.name]) if known.name in variables else ():
        own = [known.name, *known.beside]
        settings = (Setting(name, value, known.restart) for name in own if name in variables)
        yield Idea(tuple(settings), f"{why} {known.why}".strip())


def named_in(text: str, variables: Mapping[str, str]) -> Iterator[Tunable]:
    """The limits that a text of the server's names, also those that are not among the known."""
    for name in sorted(sql_text.names(text) & variables.keys()):
        now = options.number(variables[name])
        if known := tunables.known().get(name):
            yield known
        elif now and "_" in name and not tunables.price(name, ""):
            yield Tunable(name, "", int(now), 256 * int(now))


def _named_limits(survey: Survey) -> Iterator[Idea]:
    variables = survey.variables[1]
    for code, text in survey.warnings.items():
        for known in named_in(text, variables):
            yield from of_tunable(known, variables, f"The server's warning {code} names it.")
    for known in tunables.known().values():
        if known.signs and re.search(known.signs, survey.trace):
            yield from of_tunable(known, variables, "The optimiser's trace tells of it.")


def _usual(survey: Survey, counters: Mapping[str, float]) -> Iterator[Idea]:
    """Those that the work is known to use come first. A run may have no counters."""
    for known in sorted(tunables.known().values(), key=lambda each: not each.is_used(counters)):
        may_matter = known.scope == "statement" and not (known.counters and counters)
        if known.is_used(counters) or may_matter:
            yield from of_tunable(known, survey.variables[1])


def _hints(statement: Statement, survey: Survey, dialect: Dialect) -> Iterator[Idea]:
    old, new = survey.plans
    if not (old and new) or old == new:
        return
    why = "It is as in the baseline's plan."
    indexes = [hint for source in statement.sources for hint in _for_table(source, survey)]
    orders = list(_orders(statement, old, new, dialect))
    yield from (Idea((hint,), why) for hint in (*indexes, *orders))
    forced = {hint.of: hint for hint in reversed(indexes)}.values()
    if len(together := (*forced, *orders)) > 1:
        yield Idea(together, why)
    if not dialect.lacks("optimizer-hints"):
        yield from (Idea(hints, "It changes the plan.") for hints in _strategies(statement, new))


def _access(plan: Plan, source: Source) -> Access | None:
    return next((each for each in plan if each.table.lower() == source.alias), None)


def _for_table(source: Source, survey: Survey) -> Iterator[Hint]:
    old, new = (_access(plan, source) for plan in survey.plans)
    if not (old and new and (table := survey.tables.get(source.table))) or old == new:
        return
    known = {index.name for index in table.indexes}
    for verb, access in (("FORCE", old), ("IGNORE", new)):
        keys = [key for key in re.split("[,|]", access.key) if key in known]
        if keys and (verb == "FORCE" or old.key != new.key):
            names = (key if key == "PRIMARY" else sql_text.quoted_name(key) for key in keys)
            yield Hint("table", f"{verb} INDEX ({', '.join(names)})", source.alias)


def _orders(statement: Statement, old: Plan, new: Plan, dialect: Dialect) -> Iterator[Hint]:
    for number, query in enumerate(statement.queries):
        own = {source.alias for source in query.sources}
        before, after = (
            list({a.table: None for a in plan if a.table.lower() in own}) for plan in (old, new)
        )
        if len(before) > 1 and before != after and dialect.lacks("join-order-hints"):
            yield Hint("order", ", ".join(before).lower(), number)
        elif len(before) > 1 and before != after:
            names = ", ".join(map(sql_text.quoted_name, before))
            yield Hint("query", f"JOIN_ORDER({names})", number)


def _strategies(statement: Statement, plan: Plan) -> Iterator[Changes]:
    """Each for all subqueries, or for all derived tables, at once."""
    queries = list(enumerate(statement.queries))
    inner = [n for n, q in queries if statement.word(q.span.start - 2) in ("in", "exists", "any")]
    texts = ["NO_SEMIJOIN()", "SUBQUERY(INTOEXISTS)", "SUBQUERY(MATERIALIZATION)"]
    for text in [*texts, *(f"SEMIJOIN({each})" for each in _SEMIJOINS)] if inner else ():
        yield tuple(Hint("query", text, number) for number in inner)
    derived = [n for n, query in queries if any(not each.table for each in query.sources)]
    for text in ("NO_MERGE()", "MERGE()") if derived else ():
        yield tuple(Hint("query", text, number) for number in derived)
    if any("join buffer" in access.extra for access in plan):
        yield tuple(Hint("query", "NO_BNL()", number) for number, _ in queries)


def for_one_statement(changes: Changes, dialect: Dialect) -> Idea | None:
    """Settings as a hint, so that they can harm nothing else."""
    values = values_of([each for each in changes if isinstance(each, Setting)])
    own = [f"{name} = {as_sql(value)}" for name, value in values.items()]
    why = "It gives only this statement that setting."
    if own and not dialect.lacks("set-var"):
        return Idea(tuple(Hint("query", f"SET_VAR({each})") for each in own), why)
    if own and not dialect.lacks("set-statement"):
        return Idea((Hint("front", f"SET STATEMENT {', '.join(own)} FOR"),), why)
    return None


def as_sql(value: str) -> str:
    is_bare = re.fullmatch(r"-?\d+(\.\d+)?|ON|OFF", value)
    return value if is_bare else sql_text.string_of(value.encode()).decode()


def _conditions(statement: Statement, survey: Survey) -> dict[Source, dict[str, list[str]]]:
    """By table, the columns that are `equal` to a value, in a `range`, `joined` or `sorted` by."""
    found = defaultdict[Source, dict[str, list[str]]](lambda: defaultdict(list))
    columns = {name: table.names for name, table in survey.tables.items()}
    kinds = [
        (c.column, "joined" if c.other else "equal" if c.operator in _EQUAL else "range")
        for c in statement.comparisons
        if c.operator in _EQUAL or (c.operator in (*RANGES, "like") and not c.other)
    ]
    for query in statement.queries:
        keys = (query.clauses.get("group") or query.clauses.get("order") or range(0))[2:]
        kinds += [(name, "sorted") for at in keys if (name := statement.column(at))]
    for name, kind in kinds:
        if source := statement.source_of(name := statement.unaliased(name), columns):
            column = columns[source.table][name.column]
            found[source][kind] += [column.name] * (not _NO_INDEX.fullmatch(column.type))
    return found


def _indexes(statement: Statement, survey: Survey) -> Iterator[Change]:
    found: dict[Change, None] = {}
    for source, own in _conditions(statement, survey).items():
        table, equal = survey.tables[source.table], own["equal"]
        keys = [equal + own["range"][:1], equal + own["sorted"]]
        keys += [own["joined"] + equal + own["range"][:1]] * bool(own["joined"])
        for key in (tuple(dict.fromkeys(each))[:_MOST_KEY_PARTS] for each in keys):
            if key and not _is_served(key, table):
                names = ", ".join(map(sql_text.quoted_name, key))
                found[Alteration("index", f"ALTER TABLE {table.table} ADD INDEX ({names})")] = None
    yield from found


def _is_served(key: Sequence[str], table: Definition) -> bool:
    """By an index that begins with these whole columns, or by a unique one that they begin with.
    InnoDB's go on with the primary key."""
    own = (each.columns for each in table.indexes if each.kind == "PRIMARY")
    primary = next(own, ()) * (table.engine == "InnoDB")
    for index in (each for each in table.indexes if each.kind not in ("FULLTEXT", "SPATIAL")):
        parts = zip(index.columns, index.endings, strict=True)
        whole = ["" if "(" in ending else column for column, ending in parts]
        if [*whole, *primary][: len(key)] == [*key] or (
            index.kind and whole == [*key[: len(whole)]]
        ):
            return True
    return False


def _statistics(statement: Statement, survey: Survey, dialect: Dialect) -> Iterator[Change]:
    compared = defaultdict[str, dict[str, None]](dict)
    for source, own in _conditions(statement, survey).items():
        compared[source.table] |= dict.fromkeys(own["equal"] + own["range"] + own["joined"])
    for name, table in survey.tables.items():
        columns = ", ".join(map(sql_text.quoted_name, compared[name]))
        for sql in dialect.analysing(str(table.table), columns):
            yield Alteration("statistics", sql)
