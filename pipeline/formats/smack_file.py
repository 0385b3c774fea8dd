"""The syntax of a super-smack file. What it means is the smack suite's business."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import lark

from pipeline.formats.readings import FormatError
from pipeline.model.errors import suggest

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

    def setting(self, key: str, choices: tuple[str, ...] = ()) -> Text:
        """One that must be there."""
        if not (found := self.settings.get(key)) or not found.value.strip():
            raise FormatError(self.line, f"'{self.name}' has no {key}", f'Add {key} "...";')
        if choices:
            _check(found.value, found.line, choices, key)
        return found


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
    sections: dict[str, dict[str, Section]]
    main: list[Statement]

    def section(self, kind: str, name: str, line: int) -> Section:
        """`line` is the one that names it."""
        if name not in (known := self.sections[kind]):
            raise FormatError(line, f"there is no {kind} '{name}'", suggest(name, known))
        return known[name]


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def parse(text: str) -> SmackFile:
    try:
        tree: Any = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise _mistake(error) from None
    found = SmackFile({kind: {} for kind in KEYS}, [])
    for node in tree.children:
        first, *rest = node.children
        if node.data == "section":
            _check(first, first.line, KEYS, "kind of section")
            settings = {}
            for key, value in (setting.children for setting in rest[1:]):
                _check(key, key.line, KEYS[first], f"setting of a {first}")
                settings[str(key)] = Text(_unquoted(value), value.line or 1)
            section = Section(_unquoted(rest[0]), first.line or 1, settings)
            found.sections[first][section.name] = section
        else:
            client, method = (
                (None, first[1:]) if node.data == "assignment" else (first, rest.pop(0))
            )
            arguments = tuple(tuple(map(_term, each.children)) for each in rest)
            found.main.append(
                Statement(first.line or 1, client and str(client), str(method), arguments)
            )
    return found


def _check(word: str, line: int, known: Collection[str], what: str) -> None:
    if word not in known:
        raise FormatError(line, f"'{word}' is no {what}", suggest(word, known))


def _term(token: lark.Token) -> Term:
    if token.type in ("STRING", "NUMBER"):
        return Term("text", _unquoted(token) if token.type == "STRING" else str(token))
    return Term(token.type.lower(), token.removeprefix("$"))


def _unquoted(token: str) -> str:
    return re.sub(r'\\([\\"\n])', r"\1", token[1:-1])


def _mistake(error: lark.UnexpectedInput) -> FormatError:
    if isinstance(error, lark.UnexpectedCharacters):
        met, expected = error.char, error.allowed
    else:
        assert isinstance(error, lark.UnexpectedToken)
        met, expected = str(error.token), error.accepts or error.expected
    line = max(error.line, 1)
    if met == '"':
        return FormatError(line, "this quote is never closed", 'Close it, and write \\" inside.')
    wanted = sorted(
        _WORDS.get(kind) or f"'{_parser().get_terminal(kind).pattern.value}'"
        for kind in expected
        if kind not in ("$END", "FIGURE", "VARIABLE")
    )
    cause = f"'{met[:40]}' cannot stand here" if met else "the file ends too soon"
    return FormatError(line, cause, f"Expected {' or '.join(wanted) or 'the end'}.")
