"""Starting a job on its hosts, and finding one that was started elsewhere."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pipeline.hosts import trees
from pipeline.hosts.link import Link, Unreachable
from pipeline.hosts.routes import Host
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.remote import jobs, registry, repositories
from pipeline.remote.job_client import JobClient, on_hosts, update_part
from pipeline.remote.registry import Job, JobPart
from pipeline.results import folder as runs


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def new_job(task: str, command: list[str], hosts: Sequence[Host], cells: int | None) -> Job:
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
    return Job(max(ids), task, command, now(), parts, began_as=task)


@dataclass(frozen=True)
class Submission:
    """What the hosts are to do."""

    # Python that runs the task there, and the task's flags for each part.
    entry: str
    flags: Mapping[str, Mapping[str, Any]]
    contents: Mapping[str, Path] = field(default_factory=dict)
    source_copies: Sequence[repositories.SourceCopy] = ()


def run(client: JobClient, submission: Submission, *, follow: bool) -> None:
    """Start the parts that the submission names. With `follow`, also see them end and fetch all."""
    job = client.job
    # Such a job leaves nothing to come back for.
    brief = job.began_as in ("doctor", "clean") or bool(job.flags.get("plan"))

    def work(link: Link, parts: list[JobPart]) -> None:
        _submit(client, submission, link, parts)
        started = [part for part in parts if part.id in client.started]
        if started and not brief:
            link.progress.note(f"Job {job.id} is on {link.host.name}.")
        if follow:
            client.read_log(link, started, whole=False, follow=True)
            client.fetch(link, [part for part in parts if part.id not in submission.flags])
            for part in parts if brief else ():
                link.call("jobs.forget", job=part.id)

    client.on_each_host(work)
    states = {part.state for part in job.parts}
    if states == {"missing"} or (brief and not states & {*jobs.LIVE, "unreachable"}):
        registry.remove(job)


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


def jobs_on(
    hosts: Sequence[Host], progress: Progress
) -> tuple[list[Job], dict[Host, SqldynoError]]:
    """All jobs of the user's account there, whichever machine they were submitted from."""
    found: list[Job] = []

    def ask(link: Link) -> None:
        for name, facts in link.call("jobs.everything").items():
            update_part(part := JobPart(name, link.host), facts)
            task = facts["task"]
            found.append(Job(name, task, facts["command"], facts["submitted"], [part], {}, task))

    failures = on_hosts(hosts, ask, progress)
    return sorted(found, key=lambda job: job.submitted), failures


def find(name: str, hosts: Sequence[Host], progress: Progress) -> tuple[Job, str]:
    """The job that an id, a unique prefix or `last` leads to, and the whole id."""
    names = {host.name for host in hosts}
    known = [job for job in registry.all_jobs() if names <= {p.host.name for p in job.parts}]
    if found := registry.match(name, known):
        for part in found[0].parts:  # as they are set up today
            part.host = next((host for host in hosts if host.name == part.host.name), part.host)
        return found
    there, failures = jobs_on(hosts, progress)
    if found := registry.match(name, there):
        registry.save(found[0])
        return found
    for failure in failures.values():
        raise failure
    where = f" on {', '.join(sorted(names))}" if hosts else ""
    raise InputError(
        f"There is no job{where}." if name == "last" else f"There is no job '{name}'{where}.",
        "`sqldyno jobs` lists them; with --host, also those submitted from another machine. "
        "A run goes on only on the machine that began it.",
    )
