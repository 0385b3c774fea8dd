"""The assignments of text in a Perl configuration file. Nothing in it is ever executed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.formats.readings import FormatError, Lines

MAX_DEPTH = 20
MAX_TEXT = 100_000

_TOKEN = re.compile(
    r"""(?P<skip>\s+|\#.*|^=\w(?s:.*?)(?:^=cut\b.*|\Z)|^__END__(?s:.*))
    |(?P<text>'(?:[^'\\]|\\(?s:.))*+'|"(?:[^"\\]|\\(?s:.))*+"
        |\bqq?(?:\([^()]*+\)|\{[^{}]*+\}|\[[^][]*+\]|/[^/]*+/))
    |(?P<code>`[^`]*+`|\$\#?\w+|\w+|=>|->|\.=|=~|==|[^'"`])
    |(?P<open>.)""",
    re.X | re.M,
)
_INSERTED = re.compile(r"""\\(?s:(.))|\$ENV\{['"]?(\w+)['"]?\}|\$\{?(\w+)\}?|@\w""")
_PAIRS = {"{": "}", "(": ")", "[": "]"}
_BLOCKS = ("if", "unless", "elsif", "else", "for", "foreach", "while", "until", "sub", "BEGIN", "{")

# The variable and the keys below it: ("ENV", "CC"), ("config", "configure_line").
Key = tuple[str, ...]


class Token(NamedTuple):
    kind: str
    text: str
    line: int


_DOT = Token("code", ".", 0)


class Assignment(NamedTuple):
    line: int
    value: str


@dataclass
class PerlFile:
    values: dict[Key, Assignment] = field(default_factory=dict)
    # The line and the beginning of everything that only Perl could work out.
    unread: list[tuple[int, str]] = field(default_factory=list)


def parse(text: str, pasted: str | None = None) -> PerlFile:
    """`pasted` is the report that the text was made from, with every character in its place."""
    found = PerlFile()
    for statement in _statements(text, pasted or text):
        words = [token.text for token in statement]
        if pasted and words == ["1"]:
            break  # the file's last line; the report goes on
        if words in ([], ["1"], ["use", "strict"], ["use", "warnings"]):
            continue
        if words[0] in ("my", "our") and len(words) == 2:
            continue
        key, rest = _target(statement[words[0] in ("my", "our") :])
        operator = rest[0].text if key and rest else ""
        if operator == ".=" and key in found.values:
            earlier = found.values[key].value
            _assign(found, key, [Token("known", earlier, rest[0].line), _DOT, *rest[1:]], statement)
        elif operator == "=":
            _assign(found, key, rest[1:], statement)
        else:
            _give_up(found, key, statement)
    return found


def _statements(text: str, written: str) -> Iterator[list[Token]]:
    lines = Lines(written)
    statement: list[Token] = []
    opened: list[Token] = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "skip":
            continue
        start, end = match.span()
        token = Token(str(match.lastgroup), written[start:end], lines.at(start))
        if token.kind == "open":
            # An earlier string that lacks its end takes the next quote for one.
            suspect = next((t for t in statement if t.kind == "text" and "\n" in t.text), token)
            raise FormatError(suspect.line, "a quote is never closed", "Close it.")
        if token.text in _PAIRS:
            opened.append(token)
            if len(opened) > MAX_DEPTH:
                cause = f"brackets are nested more than {MAX_DEPTH} deep"
                raise FormatError(token.line, cause, "Check that it is the right file.")
        elif token.text in _PAIRS.values() and not (
            opened and _PAIRS[opened.pop().text] == token.text
        ):
            raise FormatError(token.line, f"this {token.text} closes nothing", "Pair the brackets.")
        if token.text != ";" or opened:
            statement.append(token)
        if not opened and (
            token.text == ";" or (token.text == "}" and statement[0].text in _BLOCKS)
        ):
            yield statement
            statement = []
    if opened:
        raise FormatError(opened[-1].line, f"this {opened[-1].text} is never closed", "Close it.")
    yield statement


def _target(tokens: list[Token]) -> tuple[Key, list[Token]]:
    """The variable that the tokens begin with, and what follows it."""
    if not tokens or not re.fullmatch(r"\$\w+", tokens[0].text):
        return (), tokens
    key, at = [tokens[0].text[1:]], 1
    while len(key) < MAX_DEPTH:
        start = at + (at < len(tokens) and tokens[at].text == "->")
        if [token.text for token in tokens[start : start + 3 : 2]] != ["{", "}"]:
            break
        key.append(tokens[start + 1].text.strip("'\""))
        at = start + 3
    return tuple(key), tokens[at:]


def _split(tokens: list[Token], mark: str) -> Iterator[list[Token]]:
    depth, start = 0, 0
    for index, token in enumerate(tokens):
        if token.kind == "code":
            depth += (token.text in _PAIRS) - (token.text in _PAIRS.values())
            if token.text == mark and not depth:
                yield tokens[start:index]
                start = index + 1
    yield tokens[start:]


def _assign(found: PerlFile, key: Key, tokens: list[Token], whole: list[Token]) -> None:
    if tokens and (tokens[0].kind, tokens[0].text, tokens[-1].text) == ("code", "{", "}"):
        found.values[key] = Assignment(whole[0].line, "")
        for pair in filter(None, _split(tokens[1:-1], ",")):
            if len(pair) < 3 or pair[1].text != "=>" or len(list(_split(pair, "=>"))) > 2:
                remedy = "Write each as name => 'value', with a comma after it."
                raise FormatError(pair[0].line, "this is not one name and its value", remedy)
            _assign(found, (*key, pair[0].text.strip("'\"")), pair[2:], pair)
        return
    if len(list(_split(tokens, "="))) > 1 and tokens[0].kind == "text":
        raise FormatError(whole[0].line, "this statement does not end", "Put a ; after it.")
    parts = [_text(found, part) for part in _split(tokens, ".")]
    if None in parts:
        _give_up(found, key, whole)
        return
    if sum(len(part or "") for part in parts) > MAX_TEXT:
        cause = f"this value is longer than {MAX_TEXT:,} characters"
        raise FormatError(whole[0].line, cause, "Check that it is the right file.")
    found.values[key] = Assignment(whole[0].line, "".join(filter(None, parts)))


def _give_up(found: PerlFile, key: Key, tokens: list[Token]) -> None:
    found.values.pop(key, None)
    shown = " ".join(" ".join(token.text for token in tokens[:30]).split())
    found.unread.append((tokens[0].line, re.sub(r" ?(->|[{(]) | (?=[})])", r"\1", shown)[:70]))


def _text(found: PerlFile, tokens: list[Token]) -> str | None:
    """The value of a string, a number, or a variable that the file itself has set."""
    key, rest = _target(tokens)
    if key and not rest:
        return found.values[key].value if key in found.values else None
    if len(tokens) != 1:
        return None
    kind, text, _ = tokens[0]
    if kind != "text":
        return text if kind == "known" or text.isdecimal() else None
    inner = text.lstrip("q")[1:-1]
    if not text.startswith(('"', "qq")):
        return re.sub(r"\\([\\'])", r"\1", inner)
    pieces, end = list[str](), 0
    for match in _INSERTED.finditer(inner):
        key = ("ENV", match[2]) if match[2] else (match[3],)
        if match[1]:
            value = {"n": "\n", "t": "\t"}.get(match[1], match[1])
        elif key in found.values and len(pieces) < 2000:
            value = found.values[key].value
        else:
            return None
        pieces += [inner[end : match.start()], value]
        end = match.end()
    return "".join([*pieces, inner[end:]])
