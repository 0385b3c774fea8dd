"""`suites`: every suite, group and case that has a name."""

from dataclasses import asdict

from pipeline import api
from pipeline.model.flags import one
from pipeline.tasks.common.flags import JsonFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class SuitesFlags(JsonFlags):
    suite: str | None = one("List only this suite.", "NAME")


@task(SuitesFlags)
def suites(asked: SuitesFlags, terminal: Terminal) -> None:
    """List the built-in suites with their groups and cases."""
    from pipeline.workflows import suite_list

    found = api.suites(asked.suite)
    terminal.answer(asked.json, {"suites": list(map(asdict, found))}, suite_list.describe(found))
