"""The format strings of super-smack's gen-data: %s letters, %d a random number, %n the row's."""

import random
import re
from collections.abc import Iterator

MAX_WIDTH = 256
_FIELD = re.compile(r"%(?:([0-9]{1,9})(?:-([0-9]{1,9}))?)?(.?)", re.DOTALL)
_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))

# Plain text, or a field: its letter, and its least and greatest width.
Piece = str | tuple[str, int, int]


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
