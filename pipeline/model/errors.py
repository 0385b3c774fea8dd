"""Failures that a user sees as a message, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SqldynoError(Exception):
    """Something failed. `cause` says what, and `remedy` what to do about it."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


class InputError(SqldynoError):
    """A flag, file or name that the user gave is wrong."""

    exit_status = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: its near miss, or else the choices."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else ""
