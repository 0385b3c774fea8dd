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
        from pipeline.remote import registry

        found = registry.home_of(adds_to)
    if not asked.host and not found:
        if given := flags.given(asked, flags.Hosted):
            raise InputError(f"--{next(iter(given))} is for a job on a host.", "Add --host NAME.")
        return None

    from pipeline.remote import dispatch
    from pipeline.tasks import job_output

    own = flags.Experiment if isinstance(asked, flags.Experiment) else flags.Build
    keys = flags.given(asked, own) if isinstance(asked, own) else None
    request = dispatch.JobRequest(
        task, ENTRY, _values(asked, terminal), keys, asked.host, asked.split, not asked.detach
    )
    try:
        if adds_to:
            client = dispatch.again(request, adds_to, found, terminal)
        else:
            client = dispatch.anew(request, terminal)
    except dispatch.Detached as left:
        return job_output.detached(left.job, terminal)
    return (job_output.submitted if asked.detach else job_output.end)(client, terminal)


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
