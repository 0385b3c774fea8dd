"""The tokens of SQL: what a string, a name, a number and a comment are, wherever SQL is read.

This works on bytes, as a statement may hold binary data, and by patterns that skip many tokens at
once, as a log has millions of statements.
"""

import io
import re
from collections.abc import Iterator

# A statement of more bytes is read in pieces.
LONGEST_WHOLE = 100_000


def repeated(pattern: bytes) -> bytes:
    """`(?:pattern)*+`, which can match wrongly before Python 3.11.5, and so on Debian 12. An atomic
    group cannot, but it holds memory for each repeat until it ends, so the repeats are batched."""
    return rb"(?>(?:(?>(?:%b){1,1000}))*)" % pattern


def string_pattern(*, escapes: bool) -> bytes:
    """Under NO_BACKSLASH_ESCAPES, a backslash is a character like any other."""
    plain, escape = (rb"[^Q\\]*+", rb"(?:\\.|QQ)") if escapes else (rb"[^Q]*+", b"QQ")
    either = b"Q%b(?:Q(?!Q)|%bQ)" % (plain, repeated(escape + plain))
    return b"|".join(either.replace(b"Q", quote) for quote in (b"'", b'"'))


STRING = string_pattern(escapes=True)
NAME = rb"`(?>(?:[^`]++|``)*)`"
# What a server executes, or takes as a hint, is no comment.
COMMENT = rb"/\*(?!M?!|\+).*?\*/|(?:\#|--(?!\S))[^\n]*+"
HINTS = rb"/\*\+.*?\*/"
VERSIONED = rb"/\*M?!\d*+"
LETTER = rb"[\w$\x80-\xff]"
_NUMBER = (
    rb"(?:0x[0-9a-fA-F]++|0b[01]++|(?:\d++(?:\.\d*+)?|(?<![\w`])\.\d++)(?:[eE][-+]?\d++)?)"
    rb"(?!" + LETTER + rb")"
)
_LITERAL = STRING + rb"|" + _NUMBER
# A value as a server writes it in place of a `?`. It is to be matched in any case.
VALUE = rb"(?:_\w++ ?|timestamp|time|date)?x?(?:%b)|(?:_\w++ (?=0x)|-)?(?!0b)%b|null\b" % (
    STRING,
    _NUMBER,
)
# Any literal, with what names its type or its character set but without its sign.
UNSIGNED_VALUE = (
    rb"(?:_\w++ ?|(?:timestamp|time|date) ?)?[xbn]?(?:%b)|(?:_\w++ (?=0x))?%b|null\b"
    % (STRING, _NUMBER)
)
_ESCAPES = dict(
    zip(b"0bnrtZ%_", (b"\0", b"\b", b"\n", b"\r", b"\t", b"\x1a", b"\\%", b"\\_"), strict=True)
)
# What begins a string, a name or a comment. It is tried after those, to find one that never ends.
OPENING = rb"""['"`]|/\*(?!M?!)"""
ENCLOSED = b"|".join((STRING, NAME, COMMENT, HINTS))
# The text up to the next literal, and that literal.
_UP_TO_A_LITERAL = re.compile(
    rb"((?>(?:[^\d'\"`./\#-]++(?:(?<=[A-Za-z_$@\x80-\xff])%b++)?|%b|%b|%b|%b"
    rb"|(?!%b)(?:%b++|(?:%b).*|.))*))(?:%b|\Z)"
    % (LETTER, NAME, COMMENT, HINTS, VERSIONED, _LITERAL, LETTER, OPENING, _LITERAL),
    re.S,
)
# Some thousand tokens, and then those up to a comma.
_ANY_TOKEN = rb"\s*+(?:%b++|%b|(?!%b).)" % (LETTER, ENCLOSED, OPENING)
_PIECE = re.compile(
    rb"(?>(?:%b){0,10000})(?>(?:(?!\s*+,)%b){0,1000})(?:\s*+(?!%b)(%b)|\s*+\Z)?"
    % (_ANY_TOKEN, _ANY_TOKEN, ENCLOSED, OPENING),
    re.S,
)
# As a number, `in` finds it several times as fast.
_MARK = ord("?")
_UP_TO_A_MARK = repeated(rb"[^?'\"`/\#-]++|%b|(?!%b)[/-]" % (ENCLOSED, OPENING))
_CLOSED = re.compile(rb"%b(?:(\?)%b)?" % (_UP_TO_A_MARK, repeated(rb"\??" + _UP_TO_A_MARK)), re.S)
_BETWEEN_MARKS = re.compile(rb"(%b)(\??)" % _UP_TO_A_MARK, re.S)
# The space before it, and then a comment or a token. It is for text without literals.
TOKEN = re.compile(
    rb"(\s*+)(?:(%b|%b)|(%b|/\*\+|\*/|/\*|@@?|:=|%b++|.))" % (COMMENT, VERSIONED, NAME, LETTER),
    re.S,
)
_ENCLOSED_TEXT = re.compile(ENCLOSED.decode(), re.S | re.A)
_ANY_NAME = re.compile(rb"%b|%b++" % (NAME, LETTER))
_SKIPPED = rb"(?>(?:\s++|%b)*)" % COMMENT
# A space stands for any spaces and comments.
_INTO_A_FILE = (
    rb"\binto\b (?:out|dump)file {text}(?: (?:character set|charset) (?:\w++|{name}|{text}))?"
    rb"(?: (?:fields|columns|lines)"
    rb"(?: (?:terminated|(?:optionally )?enclosed|escaped|starting) by {text})+)*".replace(
        b" ", _SKIPPED
    )
    .replace(b"{text}", rb"(?:[xb]?(?:%b)|%b)" % (STRING, _NUMBER))
    .replace(b"{name}", NAME)
)
_UP_TO_A_FILE = re.compile(
    rb"%b(%b)"
    % (
        repeated(rb"(?!%b)(?:%b++|%b|(?!%b).)" % (_INTO_A_FILE, LETTER, ENCLOSED, OPENING)),
        _INTO_A_FILE,
    ),
    re.I | re.S,
)


def pieces(sql: bytes) -> Iterator[bytes]:
    """An object for each token would take fifty times the memory of a long statement. No token is
    cut, and the last piece ends where a string begins that is never closed."""
    if len(sql) <= LONGEST_WHOLE:
        yield sql
        return
    for piece in _PIECE.finditer(sql):
        yield b"".join((memoryview(sql)[piece.start() : piece.end()], b"\n"))
        if piece[1]:
            return


def without_literals(sql: bytes) -> bytes:
    # After the last literal, or the last text, the end itself matches once more.
    runs = _UP_TO_A_LITERAL.findall(sql if sql[-1:] == b"\n" else sql + b"\n")
    return b"?".join(runs[:-1])


def literals(sql: bytes) -> Iterator[bytes]:
    found = (sql[each.end(1) : each.end()] for each in _UP_TO_A_LITERAL.finditer(sql))
    return filter(None, found)


def split(sql: bytes) -> tuple[bytes, list[bytes]]:
    """Its text with a `?` for each literal, and those literals. A mark counts as one."""
    runs, found = list[bytes](), list[bytes]()
    for match in _UP_TO_A_LITERAL.finditer(sql):
        run, literal = match[1], sql[match.end(1) : match.end()]
        found += [b"?"] * (len(between_marks(run)) - 1 if _MARK in run else 0)
        found += [literal] * bool(literal)
        runs.append(run + b"?" * bool(literal))
    return b"".join(runs), found


def words(sql: bytes) -> bytes:
    """The tokens of a text of any length, with a space between two."""
    with io.BytesIO() as joined:
        for some in filter(None, map(tokens, pieces(sql))):
            joined.write(b" " * bool(joined.tell()) + b" ".join(some))
        return joined.getvalue()


def tokens(sql: bytes) -> list[bytes]:
    """Of a short text without literals. They are in lower case, and names have no quotes."""
    return [token.strip(b"`").lower() for _, _, token in TOKEN.findall(sql.strip()) if token]


def spans(sql: str) -> list[tuple[int, int]]:
    """Where its strings, quoted names and comments begin and end."""
    return [match.span() for match in _ENCLOSED_TEXT.finditer(sql)]


def names(sql: str) -> set[str]:
    """All that could be a name, in lower case. Those in a string count, as it may be prepared."""
    found = _ANY_NAME.findall(sql.lower().encode(errors="replace"))
    return {unquoted(name).decode() for name in found}


def is_closed(sql: bytes) -> bool:
    """Whether all its strings and comments end, where a backslash escapes."""
    return bool(_CLOSED.fullmatch(sql))


def has_placeholders(sql: bytes) -> bool:
    found = _MARK in sql and _CLOSED.fullmatch(sql)
    return bool(found and found[1])


def between_marks(sql: bytes) -> list[bytes]:
    """The text before its first `?`, and after each."""
    parts, at = [], 0
    while (found := _BETWEEN_MARKS.match(sql, at)) and found[2]:
        parts.append(found[1])
        at = found.end()
    return [*parts, sql[at:]]


def string_value(literal: bytes) -> bytes:
    def meant(found: re.Match[bytes]) -> bytes:
        return _ESCAPES.get(found[1][0], found[1]) if found[1] else literal[:1]

    return re.sub(rb"(?s)\\(.)|" + literal[:1] * 2, meant, literal[1:-1])


def string_of(value: bytes) -> bytes:
    return b"'" + value.replace(b"\\", b"\\\\").replace(b"'", b"''") + b"'"


def without_file(sql: bytes) -> bytes:
    """A SELECT without its INTO OUTFILE or INTO DUMPFILE, so that it returns its rows."""
    while found := _UP_TO_A_FILE.match(sql):
        view = memoryview(sql)
        sql = b" ".join(filter(None, (view[: found.start(1)], view[found.end() :])))
    return sql


def database_of(use: bytes) -> bytes:
    """The name in a USE statement."""
    _, *rest = [token for _, _, token in TOKEN.findall(use.strip(b"; \t\r\n")) if token]
    return unquoted(b"".join(rest))


def unquoted(name: bytes) -> bytes:
    quote = name[:1]
    return name[1:-1].replace(quote * 2, quote) if quote in (b"`", b'"', b"'") else name


def quoted(name: bytes) -> bytes:
    return b"`" + name.replace(b"`", b"``") + b"`"


def quoted_name(name: str) -> str:
    return f"`{escaped(name, '`')}`"


def escaped(text: str, quote: str) -> str:
    """`text` as it must stand between these quotes, or with a backslash between ' or "."""
    if quote == "\\":
        return re.sub(r"""['"\\]""", r"\\\g<0>", text)
    if quote != "`":
        text = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\0", "\\0")
    return text.replace(quote, quote * 2)
