"""Makes a copy equal to its original again, by writing only the blocks that differ.

Most of a used datadir is as it was, and this spares the disk from writing all of it back.
"""

import os
import shutil
from pathlib import Path

_BLOCK = 1 << 18


def folder(original: Path, copy: Path) -> None:
    """The original holds only folders and regular files."""
    copy.mkdir(mode=0o700, exist_ok=True)
    for path in copy.iterdir():
        twin = original / path.name
        if path.is_symlink() or not (path.is_dir() or (path.is_file() and twin.is_file())):
            path.unlink()
        elif path.is_dir() and not twin.is_dir():
            shutil.rmtree(path)
    for path in original.iterdir():
        (folder if path.is_dir() else file)(path, copy / path.name)


def file(original: Path, copy: Path) -> None:
    copy.touch()
    with original.open("rb", buffering=0) as source, copy.open("r+b") as target:
        while block := source.read(_BLOCK):
            start = source.tell() - len(block)
            if os.pread(target.fileno(), len(block), start) != block:
                target.seek(start)
                target.write(block)
        target.truncate(source.tell())
    shutil.copystat(original, copy)
