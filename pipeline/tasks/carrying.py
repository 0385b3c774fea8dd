"""Any task, carried to a host as its name and flags. What can be checked here is checked first."""

from typing import Any

from pipeline.model.errors import InputError
from pipeline.system import paths
from pipeline.tasks import flags
from pipeline.tasks.terminal import Terminal


def carry(task: str, asked: Any, terminal: Terminal) -> int | None:
    """The exit status, or None if the task is to run here."""
    # `resume` and `explain` add to one run, so they go where it was measured.
    adds_to = (asked.run or "last") if isinstance(getattr(asked, "run", ()), str | None) else None
    found = None
    if adds_to and not asked.host and any(paths.home().glob("jobs/*.json")):
        from pipeline.remote import register

        found = register.home_of(adds_to)
    if not asked.host and not found:
        if given := flags.given(asked, flags.Hosted):
            raise InputError(f"--{next(iter(given))} is for a job on a host.", "Add --host NAME.")
        return None

    from pipeline.tasks import dispatching

    if adds_to:
        return dispatching.again(task, asked, adds_to, found, terminal)
    return dispatching.anew(task, asked, terminal)
