"""`fetch`: a revision in a folder."""

from dataclasses import asdict

from pipeline import api
from pipeline.model.experiment import TreeSettings
from pipeline.tasks.common.flags import PlanFlags, QueueFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class FetchFlags(QueueFlags, PlanFlags):
    takes = TreeSettings


@task(FetchFlags)
def fetch(asked: FetchFlags, terminal: Terminal) -> None:
    """Fetch a revision, and print the folder that holds a copy of it."""
    found = api.fetch(**asked.settings, no_queue=asked.no_queue, progress=terminal)
    trees = [{"path": str(path), **asdict(tree)} for tree, path in found]
    text = "\n".join(tree["path"] for tree in trees)
    terminal.answer(asked.json, {**trees[0], "trees": trees}, text)
