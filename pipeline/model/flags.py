"""Declares a dataclass's field as a flag, for the settings of experiments and for the tasks.

In `--help`, a class's own flags stand under its `topic`, and `value` stands for what a flag takes.
"""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

OWN_TOPIC = "Flags"


@dataclass(frozen=True)
class Flag:
    # str takes one value, list one each time that it is given, and bool none.
    kind: type
    help: str
    value: str | None = None
    # Whether its values are KEY=VALUE pairs, so that the field is a dictionary.
    table: bool = False
    # Of a setting: whether a relative path in an experiment file counts from that file's folder.
    path: bool = False
    # Of a setting: whether it is recorded with each cell, so that runs which differ in it are
    # known to have measured different things.
    condition: bool = False
    topic: str = OWN_TOPIC


def one(
    text: str,
    value: str | None = None,
    *,
    default: object = None,
    kw_only: bool = False,
    **traits: Any,
) -> Any:
    return field(
        default=default, kw_only=kw_only, metadata={Flag: Flag(str, text, value, **traits)}
    )


def many(text: str, value: str | None = None, *, kw_only: bool = False, **traits: Any) -> Any:
    flag = Flag(list, f"{text} Can be repeated.", value, **traits)
    default: dict[str, Any] = {"default_factory": dict} if flag.table else {"default": ()}
    return field(**default, kw_only=kw_only, metadata={Flag: flag})


def switch(text: str, *, kw_only: bool = False, **traits: Any) -> Any:
    return field(default=False, kw_only=kw_only, metadata={Flag: Flag(bool, text, **traits)})


def declared(*classes: type) -> dict[str, Flag]:
    """By field name. A flag that is declared again keeps its place and its topic."""
    found: dict[str, Flag] = {}
    for group in (group for each in classes for group in reversed(each.__mro__)):
        for own in fields(group) if is_dataclass(group) else ():
            if Flag in own.metadata and own.name in vars(group).get("__annotations__", ()):
                topic = found[own.name].topic if own.name in found else vars(group).get("topic")
                found[own.name] = replace(own.metadata[Flag], topic=topic or OWN_TOPIC)
    return found


def spelt(name: str) -> str:
    return f"--{name.replace('_', '-')}"
