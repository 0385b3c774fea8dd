"""Whether a server has loaded what LD_PRELOAD names. The loader goes on without a missing one."""

import os
import re
from pathlib import Path

from pipeline.model.errors import InputError


def check(pid: int, preload: str) -> None:
    if not (wanted := re.findall(r"[^\s:]+", preload)):
        return
    try:
        mapped = re.findall(rb" (/.*)", Path(f"/proc/{pid}/maps").read_bytes())
    except OSError as error:
        cause = "The libraries of the server cannot be read, so LD_PRELOAD cannot be checked."
        raise InputError(cause, "Run it as the user that sqldyno runs as.") from error
    loaded = {Path(os.fsdecode(name)) for name in mapped}
    for library in wanted:
        if not any(_is(library, file) for file in loaded):
            raise InputError(
                f"The server did not load {library}, which LD_PRELOAD names.",
                "Install that library, or give its whole path. It must have the server's word "
                "size, and a statically linked server loads none.",
            )


def _is(library: str, file: Path) -> bool:
    """A name without a folder is looked for in the loader's, where it may be a link."""
    return (file.parent / library).resolve() == file
