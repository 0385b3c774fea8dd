"""`cancel`: the end of a job on another machine."""

from pipeline.tasks.common.flags import JobFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


@task(JobFlags)
def cancel(asked: JobFlags, terminal: Terminal) -> int:
    """End a job on another machine, and fetch the samples that it had finished."""
    from pipeline.remote import job_results
    from pipeline.tasks.common import job_output

    client, run = job_output.client_for(asked, terminal)
    job_results.cancel(client, client.job.parts_named(run, asked.host))
    return job_output.fetched(client, asked.json, terminal)
