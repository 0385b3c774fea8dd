"""Answers calls on the host, over ssh's standard input and output.

Its text is sent with each connection, as it must work before anything is installed. So it imports
only the standard library, and keeps to what Python 3.6 can run, which lets it report an old Python.
Every call may be repeated: after a cut connection, the caller cannot know whether it was done.
Only once the agent is tied to its connection may it keep anything from one call to the next.
"""

import hashlib
import importlib
import json
import os
import platform
import shutil
import signal
import sys
import sysconfig
import tempfile
import threading
import time
import traceback
import zlib
from pathlib import Path
from typing import IO, Any

GREETING = b"sqldyno agent\n"
HEARTBEAT_SECONDS = 5
MANY_FILES = 100
# If the agent is tied to its connection: for how many seconds that may be silent.
_tied = {"seconds": 0}


def send(stream: "IO[bytes]", message: Any, data: bytes = b"") -> None:
    packed = zlib.compress(data, 1) if data else b""
    stream.write(json.dumps([message, len(packed)]).encode() + b"\n" + packed)
    stream.flush()


def receive(stream: "IO[bytes]", waiting: Any = lambda: None) -> "tuple[Any, bytes]":
    line = b"\n"
    while line == b"\n":  # a heartbeat
        waiting()
        line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError("the connection closed")
    message, length = json.loads(line)
    packed = stream.read(length) if length else b""
    if len(packed) < length:
        raise EOFError("the connection closed")
    return message, zlib.decompress(packed) if packed else b""


def read_piece(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def write_pieces(folder: Path, pieces: "list[Any]", data: bytes) -> None:
    """`data` holds the pieces, each a name, an offset and a length, one after the other."""
    start = 0
    for name, offset, length in pieces:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(folder / name, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.seek(offset)
            file.write(data[start : start + length])
        start += length


def digest(path: Path, size: int) -> str:
    """Of the first `size` bytes, which in a log or journal never change."""
    summed = hashlib.sha256()
    for offset in range(0, size, 1 << 22):
        summed.update(read_piece(path, offset, min(1 << 22, size - offset)))
    return summed.hexdigest()


def interpreter() -> str:
    """What compiled modules must have been built for."""
    version = ".".join(platform.python_version_tuple()[:2]) + sys.abiflags
    return f"{platform.python_implementation()} {version} on {sysconfig.get_platform()}"


def root() -> Path:
    """`paths.home() / "remote"`, before that can be imported."""
    data = os.environ.get("XDG_DATA_HOME", "").strip() or "~/.local/share"
    return Path(os.environ.get("SQLDYNO_HOME") or data + "/sqldyno", "remote").expanduser()


def hello(environment: "dict[str, str]") -> "dict[str, Any]":
    for name, folder in environment.items():
        os.environ[name] = str(Path(folder).expanduser().absolute())
    root().mkdir(parents=True, exist_ok=True, mode=0o700)
    return {"interpreter": interpreter(), "python": sys.version_info[:2], "root": str(root())}


def has_tree(key: str) -> bool:
    try:
        os.utime(root() / "trees" / key)  # tells `clean` that it is in use
    except FileNotFoundError:
        return False
    return True


def lacking(blobs: "list[str]") -> "list[str]":
    return [blob for blob in blobs if not (root() / "blobs" / blob).exists()]


def put(pieces: "list[Any]", data: bytes) -> None:
    write_pieces(root() / "incoming", pieces, data)


def make_tree(key: str, files: "dict[str, str]") -> None:
    """Link blobs, which are named by their checksum, into a folder that appears whole."""
    for name in ("blobs", "trees", "incoming"):
        (root() / name).mkdir(exist_ok=True)
    blobs, final = root() / "blobs", root() / "trees" / key
    new = lacking(sorted(set(files.values())))
    # A power cut must not leave an empty file under a checksum's name. For thousands, one sync of
    # everything is quicker; for a few, it would disturb whatever is being measured.
    if len(new) > MANY_FILES:
        os.sync()
    for blob in new:
        arrived = root() / "incoming" / blob
        try:
            if digest(arrived, arrived.stat().st_size) != blob[:64]:
                arrived.unlink()
                raise OSError("a file changed while it was sent; try again")
            if len(new) <= MANY_FILES:
                with arrived.open("rb") as file:
                    os.fsync(file.fileno())
            arrived.chmod(0o755 if blob.endswith("x") else 0o644)
            arrived.replace(blobs / blob)
        except FileNotFoundError:
            if lacking([blob]):  # otherwise another submission got there first
                raise
    draft = Path(tempfile.mkdtemp(dir=root() / "incoming"))
    try:
        for name, blob in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(blobs / blob, draft / name)
            except OSError:
                shutil.copy(blobs / blob, draft / name)
        draft.rename(final)
    except OSError:
        shutil.rmtree(draft)
        if not final.is_dir():
            raise


def use(trees: "list[str]") -> None:
    """From here on, calls can name functions of the installed sqldyno."""
    sys.path[:0] = [str(root() / "trees" / key) for key in trees]
    importlib.invalidate_caches()


def tie(seconds: int) -> None:
    """End once the caller has been silent for so long. sshd may not notice a cut for hours."""
    _tied["seconds"] = seconds
    signal.signal(signal.SIGALRM, lambda *_: sys.exit())


def _answer(name: str, arguments: "dict[str, Any]", data: bytes) -> "tuple[Any, bytes]":
    module, _, name = name.rpartition(".")
    try:
        package = "pipeline." if "." in module else "pipeline.remote."
        scope = vars(importlib.import_module(package + module)) if module else globals()
        value = scope[name](**arguments, **({"data": data} if name == "put" else {}))
    except Exception as error:
        cause = str(error) if isinstance(error, OSError) else traceback.format_exc(limit=-1)
        general = "Check the free space and the permissions of sqldyno's folder there."
        return {
            "error": getattr(error, "cause", cause),
            "remedy": getattr(error, "remedy", general),
            "status": getattr(error, "exit_status", 1),
        }, b""
    return ({"value": None}, value) if isinstance(value, bytes) else ({"value": value}, b"")


def main() -> None:
    out, speaking = sys.stdout.buffer, threading.Lock()

    def beat() -> None:
        """Lets the caller tell a long call from a dead line."""
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            with speaking:
                os.write(out.fileno(), b"\n")

    out.write(b"\n" + GREETING)
    out.flush()
    threading.Thread(target=beat, daemon=True).start()
    while True:
        try:
            (name, arguments), data = receive(
                sys.stdin.buffer, lambda: signal.alarm(_tied["seconds"])
            )
        except EOFError:
            return
        finally:
            signal.alarm(0)
        answer = _answer(name, arguments, data)
        signal.alarm(_tied["seconds"])
        with speaking:
            send(out, *answer)


if __name__ == "__main__":
    main()
