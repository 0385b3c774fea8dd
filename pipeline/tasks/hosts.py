"""The tasks that look after jobs on other machines. They import late, to keep `--list` quick."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.model.errors import InputError
from pipeline.tasks import flags
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal

if TYPE_CHECKING:
    from pipeline.remote.job_client import JobClient


@dataclass(frozen=True)
class Jobs(flags.Json):
    host: tuple[str, ...] = flags.many("Ask this host, also for jobs from other machines.")
    run: str | None = flags.one("Only this job: its run's id, a unique prefix, or `last`.")


@dataclass(frozen=True)
class OneJob(Jobs):
    run: str | None = flags.one("The job's run: an id, a unique prefix, or `last` (the default).")


@dataclass(frozen=True)
class Logs(OneJob):
    follow: bool = flags.switch("Stay until the job ends, and end as its command would have.")


def _client(asked: Jobs, terminal: Terminal) -> tuple["JobClient", str]:
    """Also gives the whole id that --run means."""
    from pipeline.remote import hosts, job_client, submissions

    job, run = submissions.find(asked.run or "last", hosts.choose(asked.host), terminal)
    return job_client.JobClient(job, terminal), run


@task(Jobs)
def jobs(asked: Jobs, terminal: Terminal) -> int:
    """List the jobs on other machines, and how each is doing."""
    from pipeline.remote import hosts, overview

    found, failed = overview.survey(hosts.choose(asked.host), asked.run, terminal)
    document = {"jobs": list(map(overview.summary, found))}
    terminal.answer(asked.json, document, overview.describe(found))
    return int(failed)


@task(Logs)
def logs(asked: Logs, terminal: Terminal) -> int:
    """Print what a job on another machine has said."""
    from pipeline.remote import job_results, overview
    from pipeline.tasks import job_output

    client, _ = _client(asked, terminal)
    job, follow = client.job, asked.follow
    if follow and asked.json and not job.flags.get("json"):
        runs = [job.id] if job.split else [part.id for part in job.parts]
        shows = " or ".join(f"`sqldyno show --json --run {run}`" for run in runs)
        remedy = f"Leave --json out; afterwards, {shows} gives it."
        raise InputError(f"Job {job.id} was not submitted with --json.", remedy)
    try:
        client.on_each_host(
            lambda link, _, parts: client.read_log(
                link, parts, whole=True, follow=follow, show=follow
            )
        )
    except KeyboardInterrupt:
        return job_output.detached(job, terminal)
    if follow:
        return job_output.end(client, terminal)
    status = job_results.check(client)
    text = "\n".join(
        f"[{part.label}] {line}" if len(job.parts) > 1 else line
        for part in job.parts
        for line in [*client.results[part.id].log.splitlines(), f"Now: {part.condition}"]
    )
    terminal.answer(asked.json, {**overview.summary(job), "log": text}, text)
    return status


@task(OneJob)
def cancel(asked: OneJob, terminal: Terminal) -> int:
    """End a job on another machine, and fetch the samples that it had finished."""
    from pipeline.remote import job_results
    from pipeline.tasks import job_output

    client, run = _client(asked, terminal)
    job_results.cancel(client, client.job.parts_named(run, asked.host))
    return job_output.fetched(client, asked.json, terminal)


@task(OneJob)
def pull(asked: OneJob, terminal: Terminal) -> int:
    """Fetch the runs of a job on another machine, as far as they have got."""
    from pipeline.remote import job_results
    from pipeline.tasks import job_output

    client, _ = _client(asked, terminal)
    job_results.pull(client)
    return job_output.fetched(client, asked.json, terminal)
