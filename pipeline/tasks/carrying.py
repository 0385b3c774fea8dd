"""Any task, carried to a host as its name and flags."""

import os
from dataclasses import asdict
from typing import Any

from pipeline.model.errors import InputError
from pipeline.system import paths
from pipeline.tasks import flags
from pipeline.tasks.terminal import Terminal

ENTRY = "from pipeline.tasks.hosted import main; main()"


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

    from pipeline.remote import dispatching
    from pipeline.tasks import delivering

    own = flags.Experiment if isinstance(asked, flags.Experiment) else flags.Build
    keys = flags.given(asked, own) if isinstance(asked, own) else None
    request = dispatching.Request(
        task, ENTRY, _values(asked, terminal), keys, asked.host, asked.split, not asked.detach
    )
    try:
        if adds_to:
            errand = dispatching.again(request, adds_to, found, terminal)
        else:
            errand = dispatching.anew(request, terminal)
    except dispatching.Detached as left:
        return delivering.detached(left.job, terminal)
    return (delivering.submitted if asked.detach else delivering.end)(errand, terminal)


def _values(asked: Any, terminal: Terminal) -> dict[str, Any]:
    if check := getattr(asked, "check", None):
        check()
    values = asdict(asked) | asdict(flags.Hosted())
    if values.get("output") or values.get("format"):
        from pipeline.tasks.output import Output, writable

        if isinstance(asked, flags.Report):
            Output(asked, terminal)
        elif asked.output:
            writable(asked.output, "table")
    if output := values.get("output"):
        values["output"] = os.path.normpath(paths.expand(output).absolute())
    return values
