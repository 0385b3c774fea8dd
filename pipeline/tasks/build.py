"""`build`: a server from a revision."""

from pipeline import api
from pipeline.model.experiment import BuildSettings
from pipeline.model.flags import one
from pipeline.tasks.common.flags import HostFlags, PlanFlags, QueueFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class BuildFlags(HostFlags, QueueFlags, PlanFlags):
    takes = BuildSettings
    topic = "Output"
    output: str | None = one("Also write the build to this tarball, to run elsewhere.", "FILE")


@task(BuildFlags)
def build(asked: BuildFlags, terminal: Terminal) -> None:
    """Build a revision with a profile, and print the server's path."""
    plan = asked.to_plan()
    made = [
        {**new.record, "server": str(new.server), "prefix": str(new.prefix), "cached": new.cached}
        for new in api.build(plan, output=asked.output, no_queue=asked.no_queue, progress=terminal)
    ]
    text = "\n".join(build["server"] for build in made)
    terminal.answer(asked.json, {**made[0], "builds": made}, text)
