"""`show`: a stored run."""

from pipeline import api
from pipeline.tasks.common.flags import OutputFlags, RunFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ShowFlags(RunFlags, OutputFlags):
    pass


@task(ShowFlags)
def show(asked: ShowFlags, terminal: Terminal) -> int:
    """Print a stored run."""
    from pipeline.tasks.common.output import Output

    return Output(asked, terminal).stored([api.load(asked.run or "last").record])
