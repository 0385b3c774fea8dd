"""`runs`: the list of stored runs."""

from pipeline import api
from pipeline.model.flags import one
from pipeline.tasks.common.flags import JsonFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class RunsFlags(JsonFlags):
    limit: str | None = one("How many of the newest runs to list (default: 50).", "N")


@task(RunsFlags)
def runs(asked: RunsFlags, terminal: Terminal) -> None:
    """List the stored runs."""
    from pipeline.results import index
    from pipeline.workflows import run_list

    found, total = api.runs("50" if asked.limit is None else asked.limit), len(list(index.ids()))
    rows = [
        {"run": row.id} | {k: v for k, v in vars(row).items() if k != "id" and v is not None}
        for row in found
    ]
    terminal.answer(asked.json, {"runs": rows, "total": total}, run_list.describe(rows, total))
