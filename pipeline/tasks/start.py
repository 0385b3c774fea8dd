"""`start`: a private server that stays up."""

from pipeline.model.experiment import ServerSettings
from pipeline.tasks.common.flags import PlanFlags, QueueFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class StartFlags(QueueFlags, PlanFlags):
    takes = ServerSettings


@task(StartFlags)
def start(asked: StartFlags, terminal: Terminal) -> None:
    """Start a private server, leave it up, and print how to connect."""
    from pipeline.workflows import standalone

    up = standalone.start(asked.settings, terminal, skip_queue=asked.no_queue)
    text = (
        f"Server {up['id']} is up: {up['version']}, pid {up['pid']}.\n"
        f"Connect: {up['connect']}\n"
        f"Stop it, and delete its data: sqldyno stop --id {up['id']}"
    )
    terminal.answer(asked.json, up, text)
