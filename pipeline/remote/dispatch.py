"""From a task and its flags to a job on its hosts. What can be checked here is checked first."""

import contextvars
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline import sources
from pipeline.experiment import loader, packer
from pipeline.model.errors import InputError
from pipeline.model.experiment import FOR_A_HOST
from pipeline.model.progress import Progress
from pipeline.model.units import counted
from pipeline.remote import checking, hosts, registry, submissions, uploads
from pipeline.remote.job_client import JobClient
from pipeline.remote.registry import Job
from pipeline.system.scratch import scratch

# The flags, beside --rev, that name revisions of --source.
_REVISIONS = ("good", "bad", "range", "reference")
_NO_REPORT = {"json": False, "format": None, "output": None, "fail_on_regression": False}


@dataclass(frozen=True)
class JobRequest:
    task: str
    # Python that runs the task there.
    entry: str
    # Its flags. One that is left out has its default.
    values: Mapping[str, Any]
    # Those that were given of an experiment's keys; None for a task that has no experiment.
    given: Mapping[str, Any] | None
    hosts: Sequence[str]
    split: bool
    follow: bool


class Detached(Exception):
    """Ctrl-C has left the job to itself."""

    def __init__(self, job: Job) -> None:
        self.job = job


def anew(request: JobRequest, progress: Progress) -> JobClient:
    chosen = hosts.choose(request.hosts)
    places, values, cells = sum(host.setting.parts for host in chosen), dict(request.values), None
    if request.split and request.task != "bench":
        raise InputError(f"The work of {request.task} cannot be shared out.", "Leave out --split.")
    if request.split and places < 2:
        remedy = "Give a second --host, or a Slurm login node with `parts` above 1."
        raise InputError("--split needs more than one machine.", remedy)
    with scratch("upload") as folder:
        packed = uploads.Upload(folder, progress)
        if request.given is not None:
            values, cells = contextvars.copy_context().run(_pack, request, packed, progress)
        job = submissions.new_job(request.task, _command(), chosen, cells)
        if request.split and len(job.parts) < places:
            progress.note(f"With {counted(cells or 0, 'cell')}, there is no work for more parts.")
        each = {p.id: values | ({"part": p.share} if p.share else {}) for p in job.parts}
        _send(client := JobClient(job, progress), request, each, packed)
    return client


def again(
    request: JobRequest, name: str, found: tuple[Job, str] | None, progress: Progress
) -> JobClient:
    """A further attempt of the job that the run `name` belongs to, if that is not `found` yet."""
    if request.split:
        raise InputError("A run stays shared out as it was.", "Leave out --split.")
    loader.load({"budget": request.values.get("budget")})
    job, run = found or submissions.find(name, hosts.choose(request.hosts), progress)
    parts = job.parts_named(run, request.hosts)
    each = {p.id: {**request.values, "run": p.id if run == job.id else run} for p in parts}
    now = submissions.now()
    attempt = replace(job, task=request.task, command=_command(), submitted=now, only=[*each])
    client = JobClient(attempt, progress)
    try:
        _send(client, request, each)
    finally:
        if not client.started and registry.knows(job):
            registry.save(job)  # it may still be going, with its own report to deliver
    if not client.started and (refusal := client.results[parts[0].id].error):
        raise refusal
    return client


def _command() -> list[str]:
    words = [Path(sys.argv[0]).name, *sys.argv[1:]]
    return [word.encode(errors="replace").decode() for word in words]


def _pack(
    request: JobRequest, packed: uploads.Upload, progress: Progress
) -> tuple[dict[str, Any], int | None]:
    """Check the experiment. Gives the flags for a host, and the number of cells to share out."""
    FOR_A_HOST.set(True)
    values, given, is_bench = dict(request.values), request.given or {}, request.task == "bench"
    gate = {"fail_on_regression": True} if is_bench and values["fail_on_regression"] else {}
    experiment = loader.load({**given, **gate}, values.get("experiment"), bool(values.get("full")))
    revs = {key: _ends(key, values[key]) for key in _REVISIONS if values.get(key)}
    # A source in front of one of them stands for all.
    named = [s for ends in revs.values() for rev in ends if (s := sources.split_rev(rev)[0])]
    if not named:
        experiment = uploads.with_sources(
            experiment, progress, builds=not is_bench, revs=bool(revs)
        )
    cells = None
    if revs:
        checking.check_commits(experiment, named, progress)
    elif is_bench:
        cells = checking.check_bench(experiment, progress, split=request.split)
    else:
        checking.check_build(experiment, progress)

    keys = packed.pack(experiment, revs=bool(revs))
    for key, ends in revs.items():
        values[key] = "..".join(packed.rev(rev, named[:1] or experiment.source) for rev in ends)
    if is_bench and (request.split or len(request.hosts) > 1):
        keys.setdefault("seed", secrets.randbelow(2**31))
    if "experiment" in values:
        values = {key: value for key, value in values.items() if key not in given}
        values |= {"experiment": f"./{packer.write(keys, packed.folder).name}", "full": False}
    else:
        values |= {key: keys[key] for key in ("source", "rev", "patch", "profile") if key in keys}
    return values, cells


def _ends(flag: str, value: str) -> list[str]:
    return value.rsplit("..", 1) if flag == "range" else [value]


def _send(
    client: JobClient,
    request: JobRequest,
    each: dict[str, dict[str, Any]],
    packed: uploads.Upload | None = None,
) -> None:
    """`each` has the flags of each part. A report that is made here is no host's to make."""
    job = client.job
    job.flags = {key: request.values[key] for key in (*_NO_REPORT, "plan") if key in request.values}
    if job.is_gathered:
        each = {name: own | _NO_REPORT for name, own in each.items()}
    submission = submissions.Submission(request.entry, each)
    if packed:
        submission = replace(
            submission, contents=packed.contents(), source_copies=[*packed.source_copies.values()]
        )
    try:
        submissions.run(client, submission, follow=request.follow)
    except KeyboardInterrupt:
        if registry.knows(job):
            raise Detached(job) from None
        raise
