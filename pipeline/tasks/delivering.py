"""How a job ends for the user: as the task would have ended here."""

import json
from pathlib import Path
from typing import Any

from pipeline.model.errors import SqldynoError
from pipeline.remote import merging
from pipeline.remote.register import Job, Part
from pipeline.remote.visiting import Ending, Errand
from pipeline.results import folder as runs
from pipeline.tasks import gathering
from pipeline.tasks.terminal import Terminal

# The flags that a job's record keeps.
REPORTING = ("json", "format", "output", "fail_on_regression", "plan")


def is_gathered(job: Job) -> bool:
    """Whether the report is made here, from the runs of several machines."""
    measures = job.began_as == "bench" and job.task in ("bench", "resume")
    return len(job.parts) > 1 and measures and not job.flags.get("plan")


def _ways_back(job: Job) -> str:
    return (
        f"Follow it:         sqldyno logs --follow --run {job.id}\n"
        f"Fetch its results: sqldyno pull --run {job.id}\n"
        f"End it:            sqldyno cancel --run {job.id}"
    )


def _where(job: Job) -> str:
    return ", ".join(dict.fromkeys(p.host.name for p in job.parts if p.state != "missing"))


def detached(job: Job, terminal: Terminal) -> int:
    """After Ctrl-C. Not 0, as a script must not take it for a verdict."""
    terminal.note(f"Detached from job {job.id}, which goes on at {_where(job)}.\n{_ways_back(job)}")
    if _wants_json(job):
        terminal.answer(True, summary(job), "")
    return 1


def summary(job: Job) -> dict[str, Any]:
    states = [part.state for part in job.parts]
    pressing = ("running", "waiting", "unreachable", "killed", "failed", "missing", "cancelled")
    return {
        "run": job.id,
        "task": job.task,
        "state": next((state for state in pressing if state in states), "done"),
        "submitted": job.submitted,
        "command": job.command,
        "parts": [
            {"host": p.host.name, "part": p.share, "state": p.state, "detail": p.detail}
            | {"run": p.id, "runs": p.runs}
            for p in job.parts
        ],
    }


def check(errand: Errand) -> int:
    """1 if some hosts failed, which has been said. If all did, the first one's error."""
    errors = [ending.error for ending in errand.endings.values()]
    if errors[0] and all(errors):
        raise errors[0]
    return int(any(errors))


def submitted(errand: Errand, terminal: Terminal) -> int:
    job, status = errand.job, check(errand)
    text = f"Job {job.id} was submitted to {_where(job)}.\n{_ways_back(job)}"
    terminal.answer(_wants_json(job), summary(job), text)
    return status


def fetched(errand: Errand, as_json: bool, terminal: Terminal) -> int:
    """After `pull` or `cancel`. The report that was asked for is written, but not printed."""
    job, status = errand.job, check(errand)
    names = [run for part in job.parts for run in part.runs]
    if job.split and merging.merge(job, terminal):
        names = [job.id]
    if is_gathered(job) and job.flags.get("output") and names:
        gathering.report(job, gathering.Unprinted())
    write_output(errand, terminal)
    lines = [f"Job {job.id} on {part.label}: {part.condition}" for part in job.parts]
    lines += [f"Fetched run {run}; `sqldyno show --run {run}` prints it." for run in names]
    document = summary(job) | {"runs": names}
    if job.id in names:
        document["status"] = runs.read(runs.find(job.id)).run().status
    terminal.answer(as_json, document, "\n".join(lines))
    return status


def _wants_json(job: Job) -> bool:
    to_stdout = job.flags.get("format") == "json" and not job.flags.get("output")
    return bool(job.flags.get("json") or to_stdout)


def _trouble(job: Job, part: Part, ending: Ending) -> SqldynoError | None:
    """Why a part did not come to its own end."""
    if part.state == "unreachable":
        return SqldynoError(f"{part.detail} Job {job.id} may go on there.", _ways_back(job))
    if ending.error or part.state in ("done", "failed"):
        return ending.error
    how = {"cancelled": "was cancelled", "missing": "is not"}.get(part.state, "was stopped")
    return SqldynoError(
        f"Job {job.id} {how} on {part.label}{f': {part.detail}' * bool(part.detail)}.",
        f"Finished samples are kept; `sqldyno resume --run {job.id}` goes on."
        * (part.state != "missing"),
    )


def end(errand: Errand, terminal: Terminal) -> int:
    job = errand.job
    # The other parts' reports answer an earlier command.
    parts = job.parts if is_gathered(job) else job.attempted
    troubles = {p.id: _trouble(job, p, errand.endings[p.id]) for p in parts}
    if job.split:
        merging.merge(job, terminal)
    if len(parts) == 1:
        ending, trouble = errand.endings[parts[0].id], troubles[parts[0].id]
        if trouble and not ending.stdout:
            raise trouble
        write_output(errand, terminal)
        if trouble:
            terminal.warn(trouble.cause)
        if ending.stdout:
            terminal.result(ending.stdout)
        return 1 if trouble else ending.exit_status or 0
    statuses = set()
    for part in parts:
        ending, trouble = errand.endings[part.id], troubles[part.id]
        statuses.add(trouble.exit_status if trouble else ending.exit_status or 0)
        if trouble and (not ending.error or part.state == "unreachable"):
            terminal.warn(str(trouble))
    if is_gathered(job):
        if not merging.ledgers(job):
            error = SqldynoError("Nothing was measured on any host.", "Each has said why, above.")
            terminal.failure(error, _wants_json(job))
            return 2 if statuses == {2} else 1
        whole = gathering.report(job, terminal)
        return 1 if statuses & {1, 2} else whole
    write_output(errand, terminal)
    _relay(errand, troubles, terminal)
    return gathering.worst(statuses)


def _relay(errand: Errand, troubles: dict[str, SqldynoError | None], terminal: Terminal) -> None:
    said = {part: errand.endings[part].stdout for part in troubles}
    labels = {part.id: part.label for part in errand.job.parts}
    if _wants_json(errand.job):
        failed = {part: {"status": "failed", "error": str(why)} for part, why in troubles.items()}
        each = {labels[p]: json.loads(text) if text else failed[p] for p, text in said.items()}
        terminal.answer(True, {"hosts": each}, "")
    else:
        blocks = (f"== {labels[p]} ==\n{text.rstrip() or 'Failed.'}" for p, text in said.items())
        terminal.result("\n\n".join(blocks))


def write_output(errand: Errand, terminal: Terminal) -> None:
    """Several hosts each write their own file."""
    job = errand.job
    for part in job.attempted if job.flags.get("output") else ():
        asked = output = Path(job.flags["output"])
        if len(job.attempted) > 1:
            output = gathering.own_file(asked, part.label)
        for name, data in errand.endings[part.id].files.items():
            target = output.joinpath(*Path(name).parts[1:])
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
        if output != asked and errand.endings[part.id].files:
            terminal.note(f"The report of {part.label} is in {output}.")
