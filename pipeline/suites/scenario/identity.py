"""The text that identifies a scenario's work. Runs and prepared data store hashes of it.

It is a stored format, and follows no name in the code. Anything new that shapes the work must be
written only for the scenarios that use it, so that all others keep their text.
"""

from pipeline.suites.scenario.model import ClientGroup, Generator, Load, Query, Rows, Slot, Step


def text(v: object) -> str:
    match v:
        case Step():
            return (
                f"Step(name={v.name!r}, crews={text(v.groups)}, generators={text(v.generators)}, "
                f"count={v.count}, seconds={v.seconds}, transaction={v.transaction}, "
                f"prepared={v.prepared}, reconnect={v.reconnect})"
            )
        case ClientGroup():
            return (
                f"Crew(queries={text(v.queries)}, rounds={v.rounds}, threads={v.threads}, "
                f"session={v.session!r})"
            )
        case Query():
            return (
                f"Query(name={v.name!r}, statements={text(v.statements)}, draws={v.draws!r}, "
                f"weight={v.weight})"
            )
        case Slot():
            return f"Slot(draw={v.draw}, quote={v.quote!r})"
        case Generator():
            return (
                f"Generator(order={v.order!r}, first={v.first}, last={v.last}, "
                f"values={v.values!r}, format={v.format!r})"
            )
        case Load():
            return f"Load(table={v.table!r}, rows={text(v.rows)})"
        case Rows():  # without the file's path, so that a copy elsewhere is the same work
            return f"Rows(digest={v.digest!r}, format={v.format!r}, count={v.count})"
        case tuple():
            return f"({', '.join(map(text, v))}{',' * (len(v) == 1)})"
        case dict():
            return "{" + ", ".join(f"{name!r}: {text(item)}" for name, item in v.items()) + "}"
        case str() | int() | float():
            return repr(v)
    raise TypeError(f"{type(v)} has no place in a scenario's identity")
