"""Mistakes in a command line. Invoke's parser would exit 1 for some and pass over others."""

import sys
from collections.abc import Sequence

from invoke.collection import Collection
from invoke.parser.argument import Argument
from invoke.program import Program

from pipeline.model.errors import InputError, suggest
from pipeline.tasks.terminal import Terminal

# With these, Invoke describes the tasks and runs none.
_DESCRIBING = {"--help", "-h", "--list", "-l", "--complete", "--version", "-V", "--"}


def check(words: Sequence[str], tasks: Collection) -> None:
    """Exit with status 2 and the cause, if the words are no valid command line."""
    try:
        _check(list(words), tasks)
    except InputError as error:
        sys.exit(Terminal().failure(error, "--json" in words))


def _check(words: list[str], tasks: Collection) -> None:
    core = dict(Program().initial_context.flags)
    core |= {alias: core[name] for alias, name in Program().initial_context.flags.aliases.items()}
    task, own, seen = None, dict[str, Argument](), set[str]()
    while words:
        word = words.pop(0)
        name, equals, _ = word.partition("=")
        if name in _DESCRIBING:
            return
        if not word.startswith("-"):
            if word not in tasks.task_names:
                if task:
                    remedy = f"Give every value after its flag; `{task} --help` lists them."
                    raise InputError(f"'{word}' belongs to no flag of {task}.", remedy)
                raise InputError(f"There is no task '{word}'.", suggest(word, tasks.task_names))
            task, seen = word, set()
            own = {f"--{argument.names[0]}": argument for argument in tasks[word].get_arguments()}
            continue
        if not (argument := own.get(name) or core.get(name)):
            raise InputError(f"{task or 'sqldyno'} has no flag {name}.", suggest(name, own or core))
        if not argument.takes_value:
            if equals:
                raise InputError(f"{name} takes no value.", "Give it alone, or leave it out.")
            continue
        if name in seen and argument.kind is not list:
            raise InputError(f"{name} is given twice.", "It takes one value.")
        seen.add(name)
        if not equals and (not words or words.pop(0) in own):
            raise InputError(f"{name} needs a value.", str(argument.help))
