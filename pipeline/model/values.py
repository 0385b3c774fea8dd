"""Checks of single values, for the models of users' files. Flags give every value as text."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator

from pipeline.model.units import parse_duration


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return str(value) if isinstance(value, int | float) else value


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def whole(least: int, most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if not re.fullmatch(r"[0-9][0-9_]{0,20}", str(value)):
            raise ValueError(f"'{value}' is not a whole number; give one from {least} to {most:,}")
        if not least <= (number := int(str(value).replace("_", ""))) <= most:
            raise ValueError(f"{value} is out of range; give a number from {least} to {most:,}")
        return number

    return check


def duration(least: float) -> Callable[[Any], float]:
    def check(value: Any) -> float:
        if (seconds := parse_duration(str(value))) < least:
            raise ValueError(f"{value} is too short; give at least {least:g} s")
        return seconds

    return check


def filled(value: str) -> str:
    if not value.strip():
        raise ValueError("the value is empty; give one, or leave the key or flag out")
    return value


Text = Annotated[str, BeforeValidator(as_text)]
