"""The format strings of super-smack's gen-data: %s letters, %d a random number, %n the row's."""

import random
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

MAX_WIDTH = 256
_FIELD = re.compile(r"%(?:([0-9]{1,9})(?:-([0-9]{1,9}))?)?(.?)", re.DOTALL)
_FLAG = re.compile(r"(?:-([nf])|--(n)um-rows=?|--(f)ormat=?)(.*)", re.DOTALL)
_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))

# Plain text, or a field: its letter, and its least and greatest width.
Piece = str | tuple[str, int, int]


def arguments(command: str) -> tuple[str, str] | None:
    """The number of rows and the checked format. None unless the command is gen-data alone."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    program, *words = list(lexer) or [""]
    given = {}
    while words and (flag := _FLAG.fullmatch(words[0])):
        del words[0]
        given[flag[1] or flag[2] or flag[3]] = flag[4] or (words.pop(0) if words else "")
    if PurePosixPath(program).name != "gen-data" or words or given.keys() != {"n", "f"}:
        return None
    parse(given["f"])
    return given["n"], given["f"]


def parse(format: str) -> list[Piece]:
    pieces: list[Piece] = []
    end = 0
    for match in _FIELD.finditer(format):
        letter = match[3]
        if letter not in ("s", "d", "n", "%"):
            raise ValueError(f"'{match[0]}' is no field of gen-data; write %s, %d, %n or %%")
        least = int(match[1] or (MAX_WIDTH if letter == "s" else 0))
        most = int(match[2] or least)
        if not least <= most <= MAX_WIDTH:
            raise ValueError(f"'{match[0]}' needs widths that rise, up to {MAX_WIDTH}")
        pieces += [format[end : match.start()], "%" if letter == "%" else (letter, least, most)]
        end = match.end()
    return [piece for piece in (*pieces, format[end:]) if piece]


def lines(format: str, count: int) -> Iterator[str]:
    """The same lines every time, so that every server is given the same rows."""
    pieces, draw = parse(format), random.Random(format)

    def text(piece: Piece, number: int) -> str:
        if isinstance(piece, str):
            return piece
        letter, least, most = piece
        # As in the original, a range stops short of its upper end.
        width = draw.randrange(least, most) if most > least else least
        if letter == "s":
            return draw.randbytes(width).translate(_LETTERS).decode()
        return f"{number if letter == 'n' else draw.getrandbits(31):{width or 1}d}"

    for number in range(1, count + 1):
        yield "".join([text(piece, number) for piece in pieces])
