"""The commits between two builds, as evidence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipeline import sources
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import Evidence
from pipeline.model.progress import Progress
from pipeline.model.units import counted

MOST_NAMED = 10
# A build's record.
Built = Mapping[str, Any]


def between(
    baseline: Built, candidate: Built, progress: Progress, *, built_here: bool
) -> tuple[list[Evidence], list[str]]:
    """The evidence and the notes. Only a source that was built from here is reached over a network:
    a run may have come from anyone.
    """
    same_tree = baseline.get("tree") == candidate.get("tree")
    old, new = (build.get("revision", "") for build in (baseline, candidate))
    on_disk = any(build.get("working_folder") for build in (baseline, candidate))
    if same_tree or (old and old == new and not on_disk):
        return [], []
    text, commits, notes = "", list[Evidence](), []
    if old != new:
        # A fork has the commits of its origin, so the candidate's source may know both.
        source = sources.Source(candidate.get("source_kind", ""), candidate.get("source", ""), "")
        try:
            if not (built_here or source.is_local):
                raise SqldynoError(f"This run's builds of {source} are not on this machine.")
            ahead = sources.commits_between(source, old, new, progress)
            behind = sources.commits_between(source, new, old, progress)
        except SqldynoError as error:
            notes.append(f"No list of commits: {error.cause.splitlines()[0]}")
        else:
            text = f"The candidate has {counted(len(ahead), 'commit')} that the baseline lacks"
            text += f", and lacks {len(behind):,} that it has." if behind else "."
            text += " `sqldyno bisect` finds the one." * (len(ahead) > 1 and not behind)
            commits = [*_named(ahead, "candidate"), *_named(behind, "baseline")]
    ends = Evidence("commit", "revision", _end(baseline), _end(candidate), text, weight=0.29)
    return [ends, *commits], notes


def _end(build: Built) -> str:
    name = build.get("label") or build.get("revision", "")[:12] or build.get("source", "")
    return f"{name} with uncommitted changes" if build.get("working_folder") else str(name)


def _named(commits: Sequence[sources.Commit], side: str) -> Iterator[Evidence]:
    """The newest first. One of many says less than one of few."""
    for commit in reversed(commits[-MOST_NAMED:]):
        text = f"{commit.subject} ({commit.author}; only in the {side})"
        weight = 0.29 if len(commits) <= MOST_NAMED else 0.05
        yield Evidence("commit", commit.label, text=text, weight=weight)
