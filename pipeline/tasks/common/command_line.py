"""Parses a command line with Invoke's parser, which by itself would pass over some mistakes."""

import itertools
from collections.abc import Sequence

from invoke.collection import Collection
from invoke.exceptions import ParseError
from invoke.parser.context import ParserContext
from invoke.parser.parser import Parser
from invoke.program import Program

from pipeline.model.errors import InputError, suggest

# With these, Invoke describes the tasks and runs none.
_DESCRIBING = {"--help", "-h", "--list", "-l", "--complete", "--version", "-V", "--"}


def named_task(words: Sequence[str], tasks: Collection) -> str | None:
    """Also of words that are incomplete, as they are for help and completion."""
    return next((word for word in words if word in tasks.task_names), None)


def parse(words: Sequence[str], tasks: Collection) -> list[ParserContext]:
    """The tasks with their values. A mistake raises an InputError that names it."""
    head = list(itertools.takewhile(lambda word: word.split("=")[0] not in _DESCRIBING, words))
    contexts, core = [c for c in tasks.to_contexts() if c.name in head], Program().initial_context
    flags = {name: flag for each in (core, *contexts) for name, flag in each.flags.items()}
    for word, following in zip(head, [*words[1:], None], strict=False):
        if word in flags and flags[word].takes_value and following in (None, *flags):
            if following in _DESCRIBING:
                return []
            raise InputError(f"{word} needs a value.", str(flags[word].help))
    try:
        parsed = Parser(contexts, core, ignore_unknown=True).parse_argv(list(head))
    except (ParseError, ValueError) as error:
        raise InputError(f"{error}", "`sqldyno --help` lists the tasks.") from error
    if parsed.unparsed:
        raise _mistake(
            parsed.unparsed[0], head[: len(head) - len(parsed.unparsed) + 1], parsed[-1], tasks
        )
    return parsed[1:]


def _mistake(stray: str, words: list[str], context: ParserContext, tasks: Collection) -> InputError:
    """The parser knew no place for `stray`, which is the last of `words` or a part of it."""
    name, equals, _ = (words or [stray])[-1].partition("=")
    if equals and name in context.flags and not context.flags[name].takes_value:
        return InputError(f"{name} takes no value.", "Give it alone, or leave it out.")
    if stray.startswith("-"):
        cause = f"{context.name or 'sqldyno'} has no flag {stray}."
        return InputError(cause, suggest(stray, context.flags))
    if not context.name:
        return InputError(f"There is no task '{stray}'.", suggest(stray, tasks.task_names))
    name = name if equals and name in context.flags else words[-2]
    if name in context.flags and context.flags[name].takes_value:
        return InputError(f"{name} is given twice.", "It takes one value.")
    remedy = f"Give every value after its flag; `{context.name} --help` lists them."
    return InputError(f"'{stray}' belongs to no flag of {context.name}.", remedy)
