"""Changes as the user is offered them: what kind of thing they are, and what to type."""

from pipeline.formats.sql_hints import Hint, hinted
from pipeline.model.remedy import Price, Remedy, RemedyKind
from pipeline.runner.trials import Alteration, Changes, Setting, values_of
from pipeline.servers import tunables
from pipeline.workflows.remedies.ideas import Idea, as_sql


def price(changes: Changes) -> Price | None:
    """The gravest that any of them has."""
    own = {tunables.price(c.name, c.value) for c in changes if isinstance(c, Setting)}
    gravest: tuple[Price, ...] = ("durability", "security", "answers")
    return next((each for each in gravest if each in own), None)


def kind(changes: Changes) -> RemedyKind:
    first = changes[0]
    if isinstance(first, Alteration):
        return first.kind
    return "hint" if isinstance(first, Hint) else "setting"


def typed(changes: Changes, statement: str = "") -> str:
    """`statement` is as it may be shown."""
    if hints := [each for each in changes if isinstance(each, Hint)]:
        return hinted(statement.encode(errors="replace"), hints).decode(errors="replace")
    values = values_of(settings := [each for each in changes if isinstance(each, Setting)])
    if any(each.needs_restart for each in settings):
        return "\n".join(f"{name} = {value}" for name, value in values.items())
    lines = [f"SET GLOBAL {name} = {as_sql(value)}" for name, value in values.items()]
    lines += [each.sql for each in changes if isinstance(each, Alteration)]
    return "\n".join(f"{line};" for line in lines)


def offer(idea: Idea, statement: str, shares: tuple[float, float, float], rounds: int) -> Remedy:
    changes, (share, low, high) = idea.changes, (round(100 * each, 1) for each in shares)
    restarts = any(isinstance(each, Setting) and each.needs_restart for each in changes)
    return Remedy(
        kind(changes), typed(changes, statement), share, low, high, rounds, idea.why, restarts
    )
