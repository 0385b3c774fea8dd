"""A repository's commit graph: what lies between two revisions, and a line through it."""

from collections.abc import Callable

from pipeline.model.errors import InputError
from pipeline.model.progress import Progress
from pipeline.sources import bazaar, git
from pipeline.sources.fetcher import at_source
from pipeline.sources.tree import Commit, Source

# With no first revision, a log holds the second alone.
_LOGS: dict[str, Callable[[Source, str | None, str, Progress], list[Commit]]] = {
    "bazaar": bazaar.log,
    "git": git.log,
}


def check_has_history(source: Source) -> None:
    if source.kind not in _LOGS:
        raise InputError(
            f"{source} has no history of commits.",
            "Give the top of a git or Bazaar repository as --source.",
        )


def commit_at(source: Source, rev: str, progress: Progress) -> Commit:
    """The commit that a branch, tag, hash or number names now."""
    check_has_history(source)
    with at_source(source, rev, progress):
        return _LOGS[source.kind](source, None, rev, progress)[0]


def commits_between(source: Source, old: str, new: str, progress: Progress) -> list[Commit]:
    """The commits that `new` has and `old` lacks, parents first. Both are `Tree.revision`s."""
    check_has_history(source)
    with at_source(source, None, progress):
        return _LOGS[source.kind](source, old, new, progress) if old != new else []


def descendants(source: Source, old: Commit, new: Commit, progress: Progress) -> list[Commit]:
    """`old`, and the commits up to `new` that build on it, parents first."""
    found = {old.id: old}
    for commit in commits_between(source, old.id, new.id, progress):
        if found.keys() & commit.parents:
            found[commit.id] = commit
    return list(found.values())


def line(source: Source, old: Commit, new: Commit, progress: Progress) -> list[Commit]:
    """From `old` to `new`, each the parent of the next; the first parent wherever there is a
    choice. Empty if `new` does not build on `old`.
    """
    known = {commit.id: commit for commit in descendants(source, old, new, progress)}
    if new.id not in known:
        return []
    path = [new]
    while path[-1].id != old.id:
        path.append(next(known[parent] for parent in path[-1].parents if parent in known))
    return path[::-1]


def by_id(source: Source, commit_id: str, progress: Progress) -> Commit:
    rev = f"revid:{commit_id}" if source.kind == "bazaar" else commit_id
    return commit_at(source, rev, progress)


def fork(source: Source, one: str, other: str, progress: Progress) -> Commit | None:
    """The newest commit that two others share."""
    own = commits_between(source, one, other, progress)
    if not own:
        return by_id(source, other, progress)
    shared = {parent for commit in own for parent in commit.parents} - {c.id for c in own}
    distance = {each: len(commits_between(source, each, other, progress)) for each in shared}
    return (
        by_id(source, min(sorted(shared), key=distance.__getitem__), progress) if shared else None
    )
