"""How long a server or a client may keep sqldyno waiting before that counts as a hang."""

import os

from pipeline.model import values
from pipeline.model.errors import InputError

VARIABLE = "SQLDYNO_PATIENCE"
REMEDY = f"If it is only slow, set {VARIABLE} to a longer time."


def seconds(usual: float) -> float:
    """The user's limit takes the place of every usual one."""
    if not (text := os.environ.get(VARIABLE)):
        return usual
    try:
        return values.duration(0.1)(text)
    except ValueError as error:
        raise InputError(f"{VARIABLE}: {error}.", "Correct it, or unset it.") from error
