"""`--help`. Invoke's sorts flags by name, and shows one that repeats as if it took no value."""

import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from invoke.collection import Collection

from pipeline.model.flags import OWN_TOPIC, spelt
from pipeline.tasks.common.command_line import named_task

_COLUMN = 24
_PROGRAM_FLAGS = {
    "--version": "Print the version.",
    "--print-completion-script SHELL": "For bash, zsh or fish, to be sourced.",
}


def answer(words: Sequence[str], tasks: Collection) -> str | None:
    """The help that the words ask for, if they do."""
    if words and not {"--help", "-h"} & set(words):
        return None
    program = Path(sys.argv[0]).name if sys.argv[0].endswith(("invoke", "inv")) else "sqldyno"
    if not (name := named_task(words, tasks)):
        return _page(
            f"usage: {program} TASK [FLAGS]",
            "Is MySQL or MariaDB slower, why, and since which commit?",
            {"Tasks": {k: v.__doc__ for k, v in tasks.tasks.items()}, OWN_TOPIC: _PROGRAM_FLAGS},
            f"`{program} TASK --help` explains a task's flags. To begin, try `{program} doctor` "
            f"and then `{program} bench`.",
        )
    topics: dict[str, dict[str, str]] = {OWN_TOPIC: {}}
    for key, flag in tasks[name].declared.items():
        value = "" if flag.kind is bool else f" {flag.value or key.upper()}"
        topics.setdefault(flag.topic, {})[spelt(key) + value] = flag.help
    return _page(f"usage: {program} {name} [FLAGS]", tasks[name].__doc__, topics)


def _page(usage: str, about: str, topics: dict[str, dict[str, str]], *after: str) -> str:
    width = max(shutil.get_terminal_size().columns - 2, _COLUMN + 11)
    blocks = [[usage], textwrap.wrap(about, width)]
    for topic, entries in topics.items():
        blocks += [[f"{topic}:"]] * bool(entries)
        for name, text in entries.items():
            lines = [" " * _COLUMN + line for line in textwrap.wrap(text, width - _COLUMN)]
            beside = lines.pop(0).lstrip() if len(name) + 4 <= _COLUMN else ""
            blocks[-1] += [f"  {name:{_COLUMN - 2}}{beside}".rstrip(), *lines]
    blocks += (textwrap.wrap(text, width) for text in after)
    return "\n\n".join(map("\n".join, blocks)) + "\n"
