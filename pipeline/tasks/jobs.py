"""`jobs`: what runs on other machines."""

from pipeline.model.flags import one
from pipeline.tasks.common.flags import JobFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class JobsFlags(JobFlags):
    run: str | None = one("Only this job: its run's id, a unique prefix, or `last`.")


@task(JobsFlags)
def jobs(asked: JobsFlags, terminal: Terminal) -> int:
    """List the jobs on other machines, and how each is doing."""
    from pipeline.hosts import routes
    from pipeline.remote import overview

    found, failed = overview.survey(routes.choose(asked.host), asked.run, terminal)
    document = {"jobs": list(map(overview.summary, found))}
    terminal.answer(asked.json, document, overview.describe(found))
    return int(failed)
