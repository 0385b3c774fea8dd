"""All tasks, for `invoke` in a checkout and for the `sqldyno` command."""

import sys
from collections.abc import Sequence

from invoke.collection import Collection
from invoke.program import Program

from pipeline.tasks import (
    building,
    completion,
    explaining,
    help_text,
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


def screen(words: Sequence[str]) -> None:
    """Answer, and exit, where Invoke would do badly: completion, help and mistakes."""
    if list(words[:2]) == ["--complete", "--"]:
        print(*completion.candidates(words[3:], namespace), sep="\n")
        sys.exit()
    usage.check(words, namespace)
    if text := help_text.answer(words, namespace):
        print(text, end="")
        sys.exit()


def main() -> None:
    from importlib.metadata import version

    screen(sys.argv[1:])
    Program(namespace=namespace, name="sqldyno", version=version("sqldyno")).run()
