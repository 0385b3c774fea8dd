"""From --option to sql-bench's own arguments. Given a bad one, it prints its help and exits 0."""

import re
from collections.abc import Iterable, Mapping

from pipeline.model.errors import InputError, suggest
from pipeline.model.units import truth

SIZES = ("small", "tiny", "full")
# `tiny` is --small-test with these --loop-count values. The other tests are short enough already.
_TINY_LOOPS = {
    "alter-table": 30,
    "ATIS": 100,
    "big-tables": 7000,
    "connect": 100_000,
    "insert": 40_000,
    "select": 2000,
    "table-elimination": 10_000,
    "transactions": 200_000,
    "wisconsin": 25,
}
# Read by sqldyno, not passed on.
OWN = ("size", "dir", "skip_test")
# What sql-bench 2.15 takes, for checking a plan before there is a copy to ask.
USUAL = (
    *(f"{name}=i" for name in ("loop-count", "row-count", "field-count", "regions", "groups")),
    *("time-limit=i", "stage=i", "cmp=s", "comments=s", "hw=s", "optimization=s"),
    *("create-options=s", "connect-command=s", "fast", "fast-insert", "lock-tables", "force"),
    *("small-tables", "small-key-tables", "temporary-tables", "random", "verbose", "debug"),
)

_PRIVATE = "sql-bench only ever connects to the private server; --tcp selects loopback TCP."
_CONNECTION = ("host", "socket", "user", "password", "database", "connect_options", "tcpip")
_RECORDS = ("log", "machine", "suffix", "use_old_results", "only_missing_tests", "old_headers")
# Options that the pipeline sets itself, and what to do instead.
_MANAGED = {
    **dict.fromkeys((*_CONNECTION, "server", "odbc"), _PRIVATE),
    **dict.fromkeys(_RECORDS, "sqldyno keeps the results; --format sql-bench gives RUN files."),
    **dict.fromkeys(("skip_create", "skip_delete"), "Each repetition starts with no tables."),
    **dict.fromkeys(("hires", "silent", "help", "die_on_errors"), "Leave it out."),
    "small_test": "Use --option size=tiny, small or full.",
    "threads": "sql-bench has one thread.",
}


def kinds(declared: Iterable[str]) -> dict[str, str]:
    """Each option that passes through: `i` takes a number, `s` a text, and a switch nothing."""
    found = (entry.replace("-", "_").partition("=") for entry in declared)
    return {name: kind for name, _, kind in found if name not in (*_MANAGED, *OWN)}


def checked(asked: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """The options that shape the work, each in one spelling. A switch that is off is left out."""
    size = asked.get("size", SIZES[0]).lower()
    if size not in SIZES:
        raise InputError(f"Option size: there is no size '{size}'.", suggest(size, SIZES))
    settled = {"size": size}
    for name, value in sorted(asked.items()):
        if remedy := _MANAGED.get(name):
            raise InputError(f"sql-bench's option '{name}' is set by sqldyno.", remedy)
        if name in known and (value := _value(name, value, known[name])):
            settled[name] = value
    if re.search(r"\b(engine|type)\b", settled.get("create_options", ""), re.IGNORECASE):
        raise InputError("Option create_options must not name an engine.", "Use --engine.")
    return settled


def _value(name: str, value: str, kind: str) -> str:
    if kind == "i":
        least = 0 if name in ("time_limit", "stage") else 1
        if not re.fullmatch(r"[0-9]{1,9}", value) or int(value) < least:
            raise InputError(
                f"Option {name}: '{value}' is not a whole number from {least} to 999,999,999.",
                "Write it in digits.",
            )
        return str(int(value))
    if kind:
        return value.strip()
    if (switch := truth(value or "on")) is None:
        raise InputError(f"Option {name} is a switch, and '{value}' is neither on nor off.")
    return "on" if switch else ""


def arguments(test: str, settled: Mapping[str, str], known: Mapping[str, str]) -> list[str]:
    """Without create_options, which is given together with the engine."""
    flags = [] if settled["size"] == "full" else ["--small-test"]
    if settled["size"] == "tiny" and test in _TINY_LOOPS:
        settled = {"loop_count": str(_TINY_LOOPS[test]), **settled}
    return flags + [
        f"--{name.replace('_', '-')}{f'={value}' if known[name] else ''}"
        for name, value in settled.items()
        if name in known and name != "create_options"
    ]
