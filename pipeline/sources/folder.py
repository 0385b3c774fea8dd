"""A folder as it is on disk."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.model.errors import InputError
from pipeline.model.progress import Progress
from pipeline.sources import store
from pipeline.sources.tree import Source, Tree
from pipeline.system import files, paths
from pipeline.system.scratch import scratch


def fetch(source: Source, rev: str | None, progress: Progress) -> Tree:
    folder = Path(source.url)
    tree_id = snapshot(folder, [], walk(folder), progress)
    progress.note(f"Using the files in {folder} as they are now.")
    return Tree(tree_id, source, working_folder=True)


def snapshot(
    folder: Path, tracked: Iterable[str], untracked: Iterable[str], progress: Progress
) -> str:
    """Store a user's folder, without the build folders and our own state that may lie in it."""
    progress.status(f"Reading {folder}")
    others = list(untracked)
    left_out = (
        *(n.removesuffix("CMakeCache.txt") for n in others if n.endswith("/CMakeCache.txt")),
        *(f"{os.path.relpath(ours.resolve(), folder)}/" for ours in (paths.cache(), paths.home())),
    )
    names = {*tracked, *(name for name in others if not name.startswith(left_out))}
    if not names:
        raise InputError(f"{folder} holds no files.", "Give the top folder of a source tree.")
    return store.add_files(folder, names, store.root() / "folders" / files.key_of(folder))


def add_whole(folder: Path) -> str:
    """Store a folder that we unpacked ourselves."""
    with scratch("index") as temporary:
        return store.add_files(folder, list(walk(folder)), temporary / "index")


def walk(folder: Path, prefix: str = "") -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise files.unreadable(folder, error) from error
    for entry in entries:
        if entry.name in (".git", ".bzr"):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from walk(folder / entry.name, f"{prefix}{entry.name}/")
        elif entry.is_symlink() or entry.is_file():
            yield prefix + entry.name
