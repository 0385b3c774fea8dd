"""All tasks, for `invoke` in a checkout and for the `sqldyno` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from invoke.collection import Collection
from invoke.program import Program

from pipeline.model.errors import InputError
from pipeline.tasks.common import command_line, completion, help_text, streams
from pipeline.tasks.common.terminal import Terminal

# In the order of `--help`. Each is a module here, with a task of the same name.
_COMMANDS = (
    *("fetch", "build", "start", "stop", "bench", "resume", "show", "compare", "runs", "report"),
    *("explain", "bisect", "history", "digest", "suites", "convert", "import_"),
    *("jobs", "logs", "cancel", "pull", "doctor", "clean"),
)
namespace = Collection(*(vars(import_module(f"pipeline.tasks.{name}"))[name] for name in _COMMANDS))


def screen(words: Sequence[str]) -> None:
    """Answer, and exit, where Invoke would do badly: completion, help and mistakes."""
    streams.guard()
    if list(words[:2]) == ["--complete", "--"]:
        print(*completion.candidates(words[3:], namespace), sep="\n")
        sys.exit()
    try:
        command_line.parse(words, namespace)
    except InputError as error:
        sys.exit(Terminal().failure(error, "--json" in words))
    if text := help_text.answer(words, namespace):
        print(text, end="")
        sys.exit()


def main() -> None:
    from importlib.metadata import version

    screen(sys.argv[1:])
    Program(namespace=namespace, name="sqldyno", version=version("sqldyno")).run()
