"""Durations, sizes and switches, as users write and read them."""

import re

_DURATION = re.compile(r"(\d+\.?\d*|\.\d+)\s*(ms|s|m|min|h)?")
_SECONDS = {"ms": 0.001, None: 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_TRUTH = {"1": True, "on": True, "true": True, "yes": True}
_TRUTH |= {"0": False, "off": False, "false": False, "no": False}


def parse_duration(text: str) -> float:
    """Seconds from `90`, `0.5`, `90s`, `5m` or `2h`."""
    match = _DURATION.fullmatch(text.strip())
    if not match:
        raise ValueError(f"'{text}' is not a duration; write one like 90, 0.5, 90s or 5m")
    return float(match[1]) * _SECONDS[match[2]]


def truth(text: str) -> bool | None:
    """None for a word that is neither on nor off."""
    return _TRUTH.get(text.lower())


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s" if seconds < 9.95 else "10 s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 round`, `7 rounds`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
