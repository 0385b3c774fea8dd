"""From a task and its flags to a job on its hosts. What can be checked here is checked first."""

import secrets
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pipeline import sources
from pipeline.experiment import loader
from pipeline.experiment.plan import Plan, with_cells
from pipeline.experiment.withholding import for_showing
from pipeline.hosts import routes, trees
from pipeline.hosts.link import Link, Unreachable
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.units import counted
from pipeline.remote import jobs, overview, registry, repositories, uploads
from pipeline.remote.job_client import JobClient
from pipeline.remote.registry import Job, JobPart
from pipeline.results import folder as runs
from pipeline.system import cache_lock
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
    # Not yet checked, as that is for the host to do. None for a task that needs no plan.
    plan: Plan | None
    hosts: Sequence[str]
    split: bool
    follow: bool


@dataclass(frozen=True)
class Submission:
    """What the hosts are to do."""

    # Python that runs the task there, and the task's flags for each part.
    entry: str
    flags: Mapping[str, Mapping[str, Any]]
    contents: Mapping[str, Path] = field(default_factory=dict)
    source_copies: Sequence[repositories.SourceCopy] = ()


class Detached(Exception):
    """Ctrl-C has left the job to itself."""

    def __init__(self, job: Job) -> None:
        self.job = job


def anew(request: JobRequest, progress: Progress) -> JobClient:
    chosen = routes.choose(request.hosts)
    places, values, cells = sum(host.setting.parts for host in chosen), dict(request.values), None
    if request.split and request.task != "bench":
        raise InputError(f"The work of {request.task} cannot be shared out.", "Leave out --split.")
    if request.split and places < 2:
        remedy = "Give a second --host, or a Slurm login node with `parts` above 1."
        raise InputError("--split needs more than one machine.", remedy)
    # Local sources are sent from the cache.
    builds = request.plan and any(variant.source for variant in request.plan.variants)
    with scratch("upload") as folder, cache_lock.using() if builds else nullcontext():
        packed = uploads.Upload(folder, progress)
        if plan := request.plan:
            cells = _count_cells(request, plan, progress) if request.task != "build" else None
            plan = _pack(request, plan, values, packed)
        job = _new_job(request.task, _command(), chosen, cells)
        if request.split and len(job.parts) < places:
            progress.note(f"With {counted(cells or 0, 'cell')}, there is no work for more parts.")
        each = {part.id: dict(values) for part in job.parts}
        for part in job.parts:
            if plan:
                own = plan.with_settings(part=part.share or plan.experiment.part)
                each[part.id]["submitted"] = own.to_dict()
        _send(client := JobClient(job, progress), request, each, packed)
    return client


def again(
    request: JobRequest, name: str, found: tuple[Job, str] | None, progress: Progress
) -> JobClient:
    """A further attempt of the job that the run `name` belongs to, if that is not `found` yet."""
    if request.split:
        raise InputError("A run stays shared out as it was.", "Leave out --split.")
    if (budget := request.values.get("budget")) != "0" or request.task == "resume":
        loader.load({"budget": budget})
    job, run = found or overview.find(name, routes.choose(request.hosts), progress)
    parts = job.parts_named(run, request.hosts)
    each = {p.id: {**request.values, "run": p.id if run == job.id else run} for p in parts}
    now = _now()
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
    words = for_showing().command([Path(sys.argv[0]).name, *sys.argv[1:]])
    return [word.encode(errors="replace").decode() for word in words]


def _count_cells(request: JobRequest, plan: Plan, progress: Progress) -> int | None:
    """Check the workloads, if that can be done here. Gives the number of cells to share out."""
    if request.split and plan.experiment.part:
        raise InputError("--split chooses the parts itself.", "Leave out --part, or --split.")
    try:
        cells = with_cells(plan).cells
    except InputError:
        raise
    except SqldynoError as error:  # a laptop need not have sysbench
        if request.split:
            cause = f"{error.cause} So the cells cannot be counted here, which --split needs."
            raise SqldynoError(cause, error.remedy) from error
        progress.note(f"{error.cause} So the host will check the workload.")
        return None
    return len(cells) if request.split else None


def _pack(request: JobRequest, plan: Plan, values: dict[str, Any], packed: uploads.Upload) -> Plan:
    """The plan for a host. The revisions among `values` are rewritten for it too."""
    revs, source = [key for key in _REVISIONS if values.get(key)], str(plan.variants[0].source)
    revs = revs if plan.variants[0].source else []  # they name releases
    for key in revs:
        ends = values[key].rsplit("..", 1) if key == "range" else [values[key]]
        # With no source in front, as that is in the plan.
        values[key] = "..".join(packed.rev(sources.split_rev(rev)[1], source) for rev in ends)
    several = request.task == "bench" and (request.split or len(request.hosts) > 1)
    if several and plan.experiment.seed is None:
        plan = plan.with_settings(seed=secrets.randbelow(2**31))
    return packed.pack(plan, revs=bool(revs))


def _send(
    client: JobClient,
    request: JobRequest,
    each: dict[str, dict[str, Any]],
    packed: uploads.Upload | None = None,
) -> None:
    """Start the parts that `each` has flags for. With `follow`, also see them end and fetch all.
    A report that is made here is no host's to make."""
    job = client.job
    job.flags = {key: request.values[key] for key in (*_NO_REPORT, "plan") if key in request.values}
    if job.is_gathered:
        each = {name: own | _NO_REPORT for name, own in each.items()}
    contents, copies = (packed.contents(), [*packed.source_copies.values()]) if packed else ({}, [])
    submission = Submission(request.entry, each, contents, copies)
    # Such a job leaves nothing to come back for.
    brief = job.began_as in ("doctor", "clean") or bool(job.flags.get("plan"))

    def work(link: Link, parts: list[JobPart]) -> None:
        _submit(client, submission, link, parts)
        started = [part for part in parts if part.id in client.started]
        if started and not brief:
            link.progress.note(f"Job {job.id} is on {link.host.name}.")
        if request.follow:
            client.read_log(link, started, whole=False, follow=True)
            client.fetch(link, [part for part in parts if part.id not in each])
            for part in parts if brief else ():
                link.call("jobs.forget", job=part.id)

    try:
        client.on_each_host(work)
    except KeyboardInterrupt:
        if registry.knows(job):
            raise Detached(job) from None
        raise
    states = {part.state for part in job.parts}
    if states == {"missing"} or (brief and not states & {*jobs.LIVE, "unreachable"}):
        registry.remove(job)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _new_job(task: str, command: list[str], hosts: Sequence[routes.Host], cells: int | None) -> Job:
    """With `cells`, they are shared out, in no more parts than there are cells."""
    places = list(hosts)
    if cells is not None:
        most = max(host.setting.parts for host in hosts)
        places = [h for used in range(most) for h in hosts if used < h.setting.parts][:cells]
    # The job's own id comes last, so that `last` means the whole and not a part.
    ids: set[str] = set()
    while len(ids) < len(places) + (len(places) > 1):
        ids.add(runs.new_id())
    parts = [JobPart(name, host) for name, host in zip(sorted(ids), places, strict=False)]
    for number, part in enumerate(parts if cells and len(parts) > 1 else (), 1):
        part.share = f"{number}/{len(parts)}"
    return Job(max(ids), task, command, _now(), parts, began_as=task)


def _submit(client: JobClient, submission: Submission, link: Link, parts: list[JobPart]) -> None:
    job, setting = client.job, link.host.setting
    for source_copy in submission.source_copies:
        repositories.send(link, source_copy)
    inputs = (
        trees.send(link, "the experiment", submission.contents) if submission.contents else None
    )
    for part in parts:
        if part.id not in submission.flags:
            continue
        request = {
            # Makes starting safe to repeat.
            "attempt": secrets.token_hex(8),
            "task": job.task,
            "command": job.command,
            "submitted": job.submitted,
            "entry": submission.entry,
            "flags": submission.flags[part.id],
            "trees": link.trees,
            "inputs": inputs,
            "replicas": [source_copy.state() for source_copy in submission.source_copies],
            "sbatch": setting.sbatch if setting.slurm else None,
        }
        # Before the start, so that no job runs that `jobs` does not know of.
        earlier, part.state = part.state, "running"
        client.started.add(part.id)
        client.save()
        try:
            link.call("jobs.start", job=part.id, request=request)
        except Unreachable:
            raise  # the answer never came, so it may have started all the same
        except SqldynoError as error:
            part.state = earlier
            client.started.remove(part.id)
            if not any(other.id in client.started for other in parts):
                raise
            # Those that have started must still be followed.
            client.results[part.id].error = error
            client.progress.warn(f"[{part.label}] {error}")
