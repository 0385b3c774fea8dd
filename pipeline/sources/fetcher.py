"""Any source and revision to a tree."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline.model.errors import InputError
from pipeline.model.progress import Progress
from pipeline.sources import archive, bazaar, distro, folder, git, patches, store
from pipeline.sources.choice import check_takes_rev
from pipeline.sources.tree import Source, Tree
from pipeline.system import disk, locks

KINDS: dict[str, Callable[[Source, str | None, Progress], Tree]] = {
    "archive": archive.fetch,
    "bazaar": bazaar.fetch,
    "distro": distro.fetch,
    "folder": folder.fetch,
    "git": git.fetch,
}


def fetch(source: Source, rev: str | None, patch: Path | None, progress: Progress) -> Tree:
    if patch:
        patches.check_patch(patch)
    with at_source(source, rev, progress):
        tree = KINDS[source.kind](source, rev, progress)
        tree = dataclasses.replace(tree, label=tree.label or rev or source.name)
        return patches.apply(tree, patch, progress) if patch else tree


@contextlib.contextmanager
def at_source(source: Source, rev: str | None, progress: Progress) -> Iterator[None]:
    """Check what is asked for, and have the store and the mirrors to ourselves."""
    if rev is not None:
        check_takes_rev(source)
        # A leading dash would reach git as an option. In Bazaar, -2 counts back from the tip.
        if not rev.strip() or (rev.startswith("-") and source.kind != "bazaar"):
            raise InputError(f"'{rev}' is not a revision.", "Give a branch, tag, hash or number.")
    if source.is_local and not Path(source.url).exists():
        raise InputError(f"The source {source} does not exist.", "Check the path.")
    store.create()
    if locks.is_held(store.root()):
        progress.waiting("Waiting for another sqldyno to finish fetching.")
    with locks.holding(store.root()), disk.watched():
        yield


def unpack(tree: Tree) -> Path:
    """A copy to look at. Builds never read it, and the next call undoes any edit."""
    copy = store.root() / "trees" / tree.id[:16]
    copy.mkdir(parents=True, exist_ok=True)
    with locks.holding(copy):
        store.checkout(tree, copy)
    return copy
