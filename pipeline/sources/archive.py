"""A tarball, by path or URL."""

from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.units import format_size
from pipeline.sources import folder, store
from pipeline.sources.tree import Source, Tree
from pipeline.system import files, process
from pipeline.system.scratch import scratch

SUFFIX = r"\.(tar(\.(gz|bz2|xz|zst))?|tgz|tbz2?|txz)$"


def fetch(source: Source, rev: str | None, progress: Progress) -> Tree:
    if source.is_local:
        path = Path(source.url)
        found = path.stat()
        key = (source.url, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        known = store.recall(*key) or store.keep(_add(path, source, progress), *key)
    else:
        known = store.recall("archive", source.sha256) or _download(source, progress)
    tree_id, digest = known
    _verify(digest, source)
    progress.note(f"{source} has sha256 {digest}.")
    return Tree(tree_id, source, digest)


def _download(source: Source, progress: Progress) -> list[str]:
    """Without a checksum, the server's validators say whether the earlier download still holds."""
    import http.client
    import urllib.request

    earlier = None if source.sha256 else store.recall("download", source.url)
    with scratch("download") as temporary:
        path = temporary / "archive"
        try:
            with urllib.request.urlopen(source.url, timeout=60) as reply, path.open("wb") as file:
                length = int(reply.headers.get("Content-Length") or 0)
                stamp = reply.headers.get("ETag") or reply.headers.get("Last-Modified")
                version = f"{stamp} {length}"
                if stamp and earlier and earlier[2] == version:
                    return earlier[:2]
                while block := reply.read(1 << 20):
                    file.write(block)
                    total = f" of {format_size(length)}" if length else ""
                    progress.status(f"Downloading {source}: {format_size(file.tell())}{total}")
                if file.tell() < length:
                    raise OSError(f"it ended after {file.tell():,} of {length:,} bytes")
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = f"Cannot download {source}: {error}."
            if not earlier:
                raise SqldynoError(cause, "Check the address and the network.") from error
            progress.warn(f"{cause} Using the copy downloaded earlier.")
            return earlier[:2]
        return store.keep([*_add(path, source, progress), version], "download", source.url)[:2]


def _verify(digest: str, source: Source) -> None:
    if source.sha256 and digest != source.sha256:
        raise InputError(
            f"{source} has sha256 {digest}, not the expected {source.sha256}.",
            "Get the file again, or correct the checksum.",
        )


def _add(path: Path, source: Source, progress: Progress) -> list[str]:
    """The tree's id and the file's checksum."""
    try:
        digest = files.sha256(path)
    except OSError as error:
        raise files.unreadable(path, error) from error
    _verify(digest, source)
    if known := store.recall("archive", digest):
        return known
    progress.status(f"Unpacking {source}")
    with scratch("unpack") as top:
        command = ["tar", "--extract", "--no-same-owner", "--force-local", f"--file={path}"]
        done = process.run(command, cwd=top, env={"TAR_OPTIONS": None}, check=False)
        entries = list(top.iterdir())
        if done.status or not entries:
            said = (done.stderr.strip() or "it is empty").splitlines()[0]
            raise InputError(
                f"Cannot unpack {source}: {said}",
                "It may be truncated, or no tarball. Get it again, and check the free disk space.",
            )
        wrapped = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
        tree_id = folder.add_whole(entries[0] if wrapped else top)
    return store.keep([tree_id, digest], "archive", digest)
