"""`--help`. Invoke's sorts flags by name, and shows one that repeats as if it took no value."""

import argparse
import inspect
import sys
from collections.abc import Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from invoke.collection import Collection

from pipeline.tasks.task import FlagTask

_OWN_TOPIC = "Flags"


def answer(words: Sequence[str], tasks: Collection) -> str | None:
    """The help that the words ask for, if they do."""
    if words and not {"--help", "-h"} & set(words):
        return None
    name = next((word for word in words if word in tasks.task_names), None)
    program = Path(sys.argv[0]).name if sys.argv[0].endswith(("invoke", "inv")) else "sqldyno"
    return _of_task(program, tasks[name]) if name else _of_program(program, tasks)


def _of_program(program: str, tasks: Collection) -> str:
    parser = argparse.ArgumentParser(
        usage=f"{program} TASK [FLAGS]",
        description="Is MySQL or MariaDB slower, why, and since which commit?",
        epilog=f"`{program} TASK --help` explains a task's flags. To begin, try `{program} "
        f"doctor` and then `{program} bench`.",
        add_help=False,
    )
    listed = parser.add_argument_group("Tasks")
    for name, task in tasks.tasks.items():
        listed.add_argument(name, help=_literal(task.__doc__))
    own = parser.add_argument_group(_OWN_TOPIC)
    own.add_argument("--version", action="store_true", help="Print the version.")
    own.add_argument(
        "--print-completion-script", metavar="SHELL", help="For bash, zsh or fish, to be sourced."
    )
    return parser.format_help()


def _of_task(program: str, task: FlagTask) -> str:
    parser = argparse.ArgumentParser(
        usage=f"{program} {task.name} [FLAGS]", description=task.__doc__, add_help=False
    )
    topics: dict[str, list[Field[Any]]] = {_OWN_TOPIC: []}
    for flag in fields(task.flags):
        topics.setdefault(_topic(task.flags, flag.name), []).append(flag)
    for topic, flags in topics.items():
        group = parser.add_argument_group(topic)
        for flag in flags:
            name, text = f"--{flag.name.replace('_', '-')}", _literal(flag.metadata["help"])
            if flag.default is False:
                group.add_argument(name, action="store_true", help=text)
            else:
                group.add_argument(name, metavar=flag.metadata["value"], help=text)
    return parser.format_help()


def _topic(flags: type, name: str) -> str:
    """That of the group which first declared the flag."""
    group = next(each for each in reversed(flags.__mro__) if name in inspect.get_annotations(each))
    return str(vars(group).get("topic", _OWN_TOPIC))


def _literal(text: str) -> str:
    return text.replace("%", "%%")
