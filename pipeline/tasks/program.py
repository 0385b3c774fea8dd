"""All tasks, for `invoke` in a checkout and for the `sqldyno` command."""

import sys

from invoke.collection import Collection
from invoke.program import Program

from pipeline.tasks import (
    building,
    explaining,
    hosts,
    housekeeping,
    importing,
    measuring,
    reporting,
    tracing,
    usage,
)
from pipeline.tasks.task import FlagTask

_MODULES = (building, measuring, reporting, explaining, tracing, importing, hosts, housekeeping)
namespace = Collection(
    *(task for module in _MODULES for task in vars(module).values() if isinstance(task, FlagTask))
)


def main() -> None:
    from importlib.metadata import version

    usage.check(sys.argv[1:], namespace)
    Program(namespace=namespace, name="sqldyno", version=version("sqldyno")).run()
