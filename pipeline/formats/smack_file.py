"""The syntax of a super-smack file. What it means is the smack suite's business."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import lark

from pipeline.model.errors import InputError, suggest

KEYS = {
    "client": ("user", "pass", "host", "db", "port", "socket", "query_barrel"),
    "table": ("client", "create", "min_rows", "data_file", "gen_data_file"),
    "dictionary": ("type", "source_type", "source", "delim", "file_size_equiv"),
    "query": ("query", "type", "has_result_set", "parsed"),
}

# Nothing nests, so no depth needs a limit.
_GRAMMAR = r"""
start: section* "main" "{" (call | assignment)* "}"
section: NAME STRING "{" setting* "}"
setting: NAME STRING ";"
call: NAME "." NAME "(" (expression ("," expression)*)? ")" ";"
assignment: VARIABLE "=" expression ";"
expression: (NUMBER | STRING | VARIABLE | FIGURE) ("." (NUMBER | STRING | VARIABLE | FIGURE))*

FIGURE: /\w+(::\w+){1,2}/
VARIABLE: /\$\w+/
NAME: /[A-Za-z]\w*/
NUMBER: /[0-9]+/
STRING: /"(?:[^"\\]++|\\.)*+"/s
%ignore /\s+|(#|\/\/)[^\n]*/
"""
_WORDS = {"STRING": "text in double quotes", "NAME": "a name", "NUMBER": "a number"}


@dataclass(frozen=True)
class Text:
    value: str
    line: int


@dataclass(frozen=True)
class Section:
    name: str
    line: int
    settings: dict[str, Text]


@dataclass(frozen=True)
class Term:
    """A part of an expression: text, a $variable, or a figure of the run such as a::b."""

    kind: str
    value: str


@dataclass(frozen=True)
class Statement:
    """`client.method(arguments)`, or with no client `$method = argument`."""

    line: int
    client: str | None
    method: str
    arguments: tuple[tuple[Term, ...], ...]


@dataclass(frozen=True)
class SmackFile:
    # By kind, then by name. As in the original, a later section replaces one of the same name.
    sections: dict[str, dict[str, Section]] = field(default_factory=dict)
    main: list[Statement] = field(default_factory=list)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def parse(text: str, name: str) -> SmackFile:
    """`name` is the file's, for messages."""
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise _mistake(error, name) from None
    found = SmackFile({kind: {} for kind in KEYS})
    for node in tree.children:
        assert isinstance(node, lark.Tree)
        first, *rest = _children(node)
        if node.data == "section":
            _check(first, KEYS, name, "kind of section")
            settings = {}
            for key, value in map(_children, rest[1:]):
                _check(key, KEYS[first], name, f"setting of a {first}")
                settings[str(key)] = Text(_unquoted(value), value.line or 1)
            section = Section(_unquoted(rest[0]), first.line or 1, settings)
            found.sections[first][section.name] = section
        else:
            client, method = (
                (None, first[1:]) if node.data == "assignment" else (first, rest.pop(0))
            )
            arguments = tuple(tuple(map(_term, _children(each))) for each in rest)
            found.main.append(
                Statement(first.line or 1, client and str(client), str(method), arguments)
            )
    return found


def _children(node: object) -> list[Any]:
    assert isinstance(node, lark.Tree)
    return list(node.children)


def _check(word: lark.Token, known: Collection[str], name: str, what: str) -> None:
    if word not in known:
        raise InputError(f"{name}:{word.line}: '{word}' is no {what}.", suggest(word, known))


def _term(token: lark.Token) -> Term:
    if token.type in ("STRING", "NUMBER"):
        return Term("text", _unquoted(token) if token.type == "STRING" else str(token))
    return Term(token.type.lower(), token.removeprefix("$"))


def _unquoted(token: str) -> str:
    return re.sub(r'\\([\\"\n])', r"\1", token[1:-1])


def _mistake(error: lark.UnexpectedInput, name: str) -> InputError:
    if isinstance(error, lark.UnexpectedCharacters):
        met, expected = error.char, error.allowed
    else:
        assert isinstance(error, lark.UnexpectedToken)
        met, expected = str(error.token), error.accepts or error.expected
    place = f"{name}:{max(error.line, 1)}"
    if met == '"':
        return InputError(
            f"{place}: this quote is never closed.", 'Close it, and write \\" inside.'
        )
    wanted = sorted(
        _WORDS.get(kind) or f"'{_parser().get_terminal(kind).pattern.value}'"
        for kind in expected
        if kind not in ("$END", "FIGURE", "VARIABLE")
    )
    cause = f"'{met[:40]}' cannot stand here" if met else "the file ends too soon"
    return InputError(f"{place}: {cause}.", f"Expected {' or '.join(wanted) or 'the end'}.")
