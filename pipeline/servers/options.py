"""One server option, and the many spellings that the server takes for it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pipeline.formats.redaction import Redactor

_MODIFIER = re.compile(r"(loose|skip|disable|enable|maximum|autoset|plugin)-(.+)")
# Each use of these adds to the earlier ones. Of any other option, the last use wins.
_ACCUMULATES = re.compile(
    r"optimizer-(switch|trace|trace-features)|performance-schema-instrument|plugin-load-add"
    r"|binlog-(do|ignore)-db|replicate-.*|ignore-db-dirs?|debug|debug-dbug"
)


@dataclass(frozen=True)
class Option:
    # As the user wrote them. The value of a bare key is None.
    spelling: str
    value: str | None
    # FILE:LINE, or --set.
    origin: str
    # The option that it sets: in full, with dashes, and without its modifiers.
    name: str
    # Such as loose and skip, and `hot.` for a named key cache.
    modifiers: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return self.spelling if self.value is None else f"{self.spelling}={self.value}"

    @property
    def shown(self) -> str:
        """For a message: without the credentials in its value."""
        return Redactor().argument(str(self))

    @property
    def argument(self) -> str:
        scope, dot, rest = self.spelling.rpartition(".")
        argument = f"--{scope}{dot}{rest.replace('_', '-')}"
        return argument if self.value is None else f"{argument}={self.value}"

    @property
    def target(self) -> tuple[str, ...]:
        """Equal for two options that set the same thing."""
        return (self.name, *sorted(m for m in self.modifiers if m == "maximum" or "." in m))

    @property
    def asked(self) -> str:
        """The value that it stands for: a bare key means ON, and with skip- it means OFF."""
        value = "ON" if self.value is None else self.value
        if self.modifiers & {"skip", "disable"}:
            return "ON" if value == "0" else "OFF"
        return value


def read_option(
    spelling: str, value: str | None, origin: str, known: Collection[str], *, abbreviations: bool
) -> Option:
    """Work out which of the `known` options a spelling means, as the server would."""
    scope, dot, name = spelling.lower().replace("_", "-").rpartition(".")
    modifiers = {scope + dot} if dot else set()
    if scope.startswith("loose-"):
        modifiers.add("loose")
    while name not in known:
        longer = [full for full in known if full.startswith(name)] if abbreviations else []
        if len(longer) == 1:
            name = longer[0]
        elif not name.startswith("plugin-load") and (match := _MODIFIER.fullmatch(name)):
            modifiers.add(match[1])
            name = match[2]
        else:
            break
    return Option(spelling, value, origin, name, frozenset(modifiers))


def last_wins(options: Iterable[Option]) -> list[Option]:
    """The options that take effect, in order."""
    kept: dict[object, Option] = {}
    for index, option in enumerate(options):
        key = index if _ACCUMULATES.fullmatch(option.name) else option.target
        kept.pop(key, None)
        kept[key] = option
    return list(kept.values())


def find(options: Iterable[Option], name: str) -> Option | None:
    return next((option for option in options if option.target == (name,)), None)


def number(text: str) -> float | None:
    """From 100, 0.5, 4K or 512MB."""
    match = re.fullmatch(r"(-?\d+\.?\d*)(?:([kmgtpe])i?b?)?", text.lower())
    if not match:
        return None
    return float(match[1]) * (1 << 10 * " kmgtpe".index(match[2] or " "))
