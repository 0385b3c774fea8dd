"""`stop`: the end of what `start` left up."""

from pipeline.model.flags import many
from pipeline.tasks.common.flags import JsonFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class StopFlags(JsonFlags):
    id: tuple[str, ...] = many("The server to stop (default: all that `start` left up).")


@task(StopFlags)
def stop(asked: StopFlags, terminal: Terminal) -> None:
    """Stop the servers that `start` left up, and delete their data."""
    from pipeline.workflows import standalone

    stopped = standalone.stop(asked.id)
    text = "\n".join(f"Stopped {name}." for name in stopped) or "No server of sqldyno's is up."
    terminal.answer(asked.json, {"stopped": stopped}, text)
