"""SQL with {{names}} in it, to text and slots. All other text stays exactly as it is."""

import bisect
import re
from collections.abc import Callable, Collection, Mapping

from pipeline.formats import sql_kinds, sql_text
from pipeline.model.errors import suggest
from pipeline.suites.scenario.model import Slot, Statement

_NAME = re.compile(r"\{\{ *([A-Za-z_][A-Za-z0-9_]*) *\}\}")


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Text that can hold variables only."""
    return _split(text, variables, ())[0]


def _split(
    text: str, variables: Mapping[str, str], parameters: Collection[str]
) -> tuple[str, dict[int, str]]:
    """The text with its variables' values and a 0 for each parameter, and the places of those."""
    parts, places, length = _NAME.split(text), {}, 0
    for index, name in enumerate(parts):
        if index % 2 and name in parameters:
            places[length], parts[index] = name, "0"
        elif index % 2 and name in variables:
            parts[index] = variables[name]
        elif index % 2:
            raise ValueError(
                f"{{{{{name}}}}} is not a {'parameter or ' if parameters else ''}variable. "
                f"{suggest(name, [*variables, *parameters])} To send it as text, put "
                f'{name} = "{{{{{name}}}}}" under [variables]'.replace("  ", " ")
            )
        length += len(parts[index])
    return "".join(parts), places


def parse(
    text: str,
    variables: Mapping[str, str],
    parameters: Collection[str],
    draws: list[str],
    prepared: bool,
) -> Statement:
    """Adds the parameters that it uses to `draws`. One that is named twice has one value."""
    sql, places = _split(text, variables, parameters)
    if prepared and sql_kinds.gives_several_results(sql):
        raise ValueError(
            "a CALL or several statements in one cannot be prepared here; send it plain"
        )
    spans = sql_text.spans(sql)
    pieces: list[str | Slot] = []
    done = 0
    for at, name in places.items():
        start, end = spans[index - 1] if (index := bisect.bisect(spans, (at,))) else (0, 0)
        quote = sql[start] if at < end else ""
        if prepared and quote and (quote not in "'\"" or end - start > 3):
            raise ValueError(
                f"a prepared statement takes {{{{{name}}}}} only as a whole value; use CONCAT(), "
                "or send it plain"
            )
        if quote and quote not in "'\"`":
            quote = ""  # in a comment
        start, end = (start, end) if prepared and quote else (at, at + 1)
        if name not in draws:
            draws.append(name)
        pieces += [sql[done:start], Slot(draws.index(name), "?" if prepared else quote)]
        done = end
    return tuple(piece for piece in (*pieces, sql[done:]) if piece)


def edited(statement: Statement, edit: Callable[[bytes], bytes]) -> Statement:
    """The edit sees a word in the place of each slot."""
    text = "".join(p if isinstance(p, str) else f"_slot{n}_" for n, p in enumerate(statement))
    new = edit(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
    pieces = re.split(r"_slot(\d+)_", new)
    return tuple(statement[int(p)] if n % 2 else p for n, p in enumerate(pieces) if p)
