"""Any task, carried to a host as its name, its own flags and its plan."""

import os
from dataclasses import asdict
from typing import Any

from pipeline.model.errors import InputError
from pipeline.system import paths
from pipeline.tasks.common.flags import HostFlags, OutputFlags, PlanFlags
from pipeline.tasks.common.terminal import Terminal

ENTRY = "from pipeline.tasks.hosted import main; main()"


def submit(task: str, asked: Any, terminal: Terminal) -> int | None:
    """The exit status, or None if the task is to run here."""
    adds_to, found = asked.measures_run, None
    if adds_to and not asked.host and any(paths.home().glob("jobs/*.json")):
        from pipeline.remote import registry

        found = registry.home_of(adds_to)
    if not asked.host and not found:
        if flag := "--detach" * asked.detach or "--split" * asked.split:
            raise InputError(f"{flag} is for a job on a host.", "Add --host NAME.")
        return None

    from pipeline.experiment.plan import announced
    from pipeline.remote import dispatch
    from pipeline.tasks.common import job_output

    values = _values(asked, terminal)
    plan = asked.to_plan() if isinstance(asked, PlanFlags) else None
    if plan and not values.get("plan"):
        plan = announced(plan, terminal)
    request = dispatch.JobRequest(
        task, ENTRY, values, plan, asked.host, asked.split, not asked.detach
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
    values = asdict(asked) | asdict(HostFlags())
    values.pop("settings", None)
    if values.get("output") or values.get("format"):
        from pipeline.tasks.common.output import Output, writable

        if isinstance(asked, OutputFlags):
            Output(asked, terminal)
        elif asked.output:
            writable(asked.output, asked.format or "table")
    if output := values.get("output"):
        values["output"] = os.path.normpath(paths.expand(output).absolute())
    return values
