"""Folders to a host, by content, and runs back from it, whole and verified."""

import contextlib
import ctypes
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pipeline.model.errors import SqldynoError
from pipeline.model.units import format_size
from pipeline.remote import agent
from pipeline.remote.link import Link
from pipeline.results import folder as runs
from pipeline.results import index, journals
from pipeline.system import files, locks, paths

# What one call carries, and so the most that a cut connection costs.
BATCH_BYTES = 4_000_000
NOTED_BYTES = 100_000
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2

# A path inside a folder, and the local file that goes there.
Contents = Mapping[str, Path]
Piece = tuple[str, int, int]


def contents_of(folder: Path, prefix: str = "") -> dict[str, Path]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {f"{prefix}{path.relative_to(folder)}": path for path in found}


def _batches(sizes: Mapping[str, int]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    filled = 0
    for name, size in sizes.items():
        for offset in range(0, size or 1, BATCH_BYTES):
            batch.append((name, offset, min(BATCH_BYTES, size - offset)))
            if (filled := filled + batch[-1][2]) >= BATCH_BYTES:
                yield batch
                batch, filled = [], 0
    if batch:
        yield batch


def send_once(link: Link, what: str, key: str, contents: Callable[[], Contents]) -> str:
    """For a large folder whose key is known without reading it."""
    return key if link.call("has_tree", key=key) else send(link, what, contents(), key)


def send(link: Link, what: str, contents: Contents, key: str = "") -> str:
    """Make the folder on the host, and give its key. Only files new to the host are sent."""
    blobs = {
        name: files.sha256(path) + "x" * bool(path.stat().st_mode & 0o100)
        for name, path in contents.items()
    }
    key = key or files.key_of(blobs)
    if link.call("has_tree", key=key):
        return key
    holders = {blob: contents[name] for name, blob in blobs.items()}
    sizes = {blob: holders[blob].stat().st_size for blob in link.call("lacking", blobs=[*holders])}
    total, sent = sum(sizes.values()), 0
    for batch in _batches(sizes):
        if total > BATCH_BYTES:
            link.progress.status(f"Sending {what}: {format_size(sent)} of {format_size(total)}")
        data = b"".join(agent.read_piece(holders[blob], *span) for blob, *span in batch)
        link.call("put", data, pieces=batch)
        sent += len(data)
    link.call("make_tree", key=key, files=blobs)
    if total >= NOTED_BYTES:
        link.progress.note(f"Sent {what} to {link.host.name}: {format_size(total)}.")
    return key


def inside(link: Link, name: str) -> str:
    """A name that the host gave, which must not lead out of the folder that it is meant for."""
    if name.startswith("/") or ".." in name.split("/"):
        raise SqldynoError(f"{link.host.name} offers a file outside the job's folders: {name}.")
    return name


def pull(link: Link, run: str) -> None:
    """Bring the local copy of a run up to date. It is never seen half-written."""
    listing = link.call("host_files.listing", run=run)
    if not listing or runs.is_running(index.root() / run):
        return  # cleaned away there; or this is the host's own folder
    for name in (run, *listing):
        inside(link, name)
    with replacing(run) as draft:
        earlier = journals.whole_lines(draft)
        sizes = _differing(draft, listing)
        for name in sizes:
            (draft / name).unlink(missing_ok=True)
        for batch in _batches(sizes):
            agent.write_pieces(
                draft, batch, link.call("host_files.read", run=run, pieces=batch) or b""
            )
        if damaged := _differing(draft, {name: listing[name] for name in sizes}):
            raise SqldynoError(
                f"{next(iter(damaged))} of run {run} did not arrive as {link.host.name} listed it. "
                "The local copy is as it was.",
                f"Try again: sqldyno pull --run {run}",
            )
        if journals.whole_lines(draft)[: len(earlier)] != earlier:
            raise SqldynoError(
                f"The local copy of run {run} has records that {link.host.name} lacks.",
                f"It may be the only copy of them. To take the host's as well, move "
                f"{index.root() / run} elsewhere, and pull again.",
            )


def _differing(folder: Path, listing: Mapping[str, tuple[int, str]]) -> dict[str, int]:
    return {
        name: size
        for name, (size, digest) in listing.items()
        if not (path := folder / name).is_file()
        or path.stat().st_size != size
        or files.sha256(path) != digest
    }


@contextlib.contextmanager
def replacing(run: str) -> Iterator[Path]:
    """A draft of a run's folder, which takes its place in one step. Its files are hard links to
    the present ones, so they must be replaced and not written to."""
    final, drafts = index.root() / run, paths.home() / "pulling" / run
    files.private_folder(final.parent)
    files.private_folder(drafts)
    draft = drafts / "draft"
    with locks.holding(drafts):
        shutil.rmtree(draft, ignore_errors=True)
        try:
            if final.exists():
                shutil.copytree(final, draft, copy_function=_link)
            draft.mkdir(exist_ok=True)
            yield draft
            for name in (runs.MANIFEST, runs.JOURNAL):
                with contextlib.suppress(FileNotFoundError), (draft / name).open("rb") as file:
                    os.fsync(file.fileno())
            files.make_private(draft)
            _exchange(draft, final)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _link(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy2(source, copy)


def _exchange(draft: Path, final: Path) -> None:
    if not final.exists():
        draft.rename(final)
        return
    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    if not swap or swap(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(final), _RENAME_EXCHANGE):
        # NFS cannot swap folders. File by file, with the journal last, is as safe for a reader.
        for name in sorted(contents_of(draft), key=lambda name: name == runs.JOURNAL):
            (final / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(final / name)
        files.make_private(final)
