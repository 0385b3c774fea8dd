"""The content of a user's file, which may be compressed."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

from pipeline.model.errors import InputError
from pipeline.model.units import format_size

_OPENERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.GzipFile,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
# tar, zip and zstd. Read as text, an archive would run the files of all its folders together.
_UNREAD = re.compile(rb".{257}ustar(\0|  \0)|PK\x03\x04|\x28\xb5\x2f\xfd", re.S)
_START = 512


def content(path: Path, most_bytes: int) -> bytes:
    """Empty for an archive. No more than the limit is ever unpacked."""
    with path.open("rb") as plain:
        start = plain.read(_START)
    opener = next((each for mark, each in _OPENERS.items() if re.match(mark, start)), None)
    try:
        with opener(path) if opener else path.open("rb") as file:
            if _UNREAD.match(data := file.read(_START)):
                return b""
            data += file.read(most_bytes + 1 - len(data))
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        fault = "cut off" if isinstance(error, EOFError) else "damaged"
        remedy = "Copy or compress it again, or unpack what is left of it and name that."
        raise InputError(f"The compressed file {path} is {fault}.", remedy) from error
    if len(data) > most_bytes:
        size = format_size(most_bytes) + " when unpacked" * bool(opener)
        remedy = "Check that it is the right file, or split it."
        raise InputError(f"{path} is larger than {size}.", remedy)
    return data


def plain_name(name: str) -> str:
    return re.sub(r"(?<=.)\.(gz|bz2|xz)$", "", name)
