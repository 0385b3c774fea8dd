"""A git repository, by URL or path."""

import os
import re
from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError, suggest
from pipeline.model.progress import Progress
from pipeline.model.units import counted
from pipeline.sources import folder, store, submodules
from pipeline.sources.mirrors import Mirror, commit_of, git
from pipeline.sources.tree import Commit, Source, Tree, is_revision_number
from pipeline.system import files


def fetch(source: Source, rev: str | None, progress: Progress) -> Tree:
    checkout = None
    if source.is_local:
        # Resolved in the user's repository: only it knows HEAD@{1}, origin/main or a stash.
        repository = Path(source.url)
        git(repository, "rev-parse", "--git-dir")
        if (repository / ".git").exists():
            checkout = repository
            if rev is None:
                return _working_folder(source, progress)
        commit = _resolve(repository, source, rev or "HEAD", progress)
        Mirror(source.url, progress).require(commit)
        origin = _origin(repository)
    else:
        mirror = Mirror(source.url, progress)
        commit = _resolve_remote(mirror, source, rev or "HEAD", progress)
        repository, origin = mirror.path, source.url
    subject = _subject(repository, commit)
    progress.note(f"{rev or 'HEAD'} of {source.name} is commit {commit[:12]}: {subject}")
    tree_id = submodules.full_tree(commit, origin, checkout, progress)
    return Tree(tree_id, source, commit, subject, label=commit[:10] if rev == commit else "")


def log(source: Source, old: str | None, new: str, progress: Progress) -> list[Commit]:
    if source.is_local:
        repository = Path(source.url)
        tip = _resolve(repository, source, new, progress)
    else:
        mirror = Mirror(source.url, progress)
        repository, tip = mirror.path, _resolve_remote(mirror, source, new, progress)
    which = [tip, f"^{_resolve(repository, source, old, progress)}"] if old else ["-1", tip]
    flags = ("-z", "--topo-order", "--reverse", "--no-show-signature", "--encoding=UTF-8")
    tags = ("--decorate=short", "--decorate-refs=refs/tags/")
    form = "--format=%H%n%P%n%D%n%cI%n%an%n%s"
    commits = []
    for entry in store.split(git(repository, "log", *flags, *tags, form, *which, "--")):
        text = files.decode(os.fsencode(entry))
        name, parents, refs, date, author, subject = text.split("\n", 5)
        tagged = tuple(ref.removeprefix("tag: ") for ref in refs.split(", ") if "tag: " in ref)
        commits.append(
            Commit(name, name, name[:10], subject, author, date, tuple(parents.split()), tagged)
        )
    return commits


def _resolve_remote(mirror: Mirror, source: Source, rev: str, progress: Progress) -> str:
    known = commit_of(mirror.path, rev)
    is_hash = known and len(rev) >= 7 and known.startswith(rev.lower())
    if known and (is_hash or commit_of(mirror.path, f"refs/tags/{rev}")):
        return known
    try:
        mirror.update()
    except SqldynoError as error:
        if not known and not is_revision_number(rev):
            raise
        progress.warn(f"{error.cause}\nUsing the copy fetched earlier, which may be out of date.")
    if re.fullmatch(r"[0-9a-f]{40}|refs/[\w./-]+", rev) and (commit := mirror.fetch_one(rev)):
        return commit
    return _resolve(mirror.path, source, rev, progress)


def _resolve(repository: Path, source: Source, rev: str, progress: Progress) -> str:
    # git would read 2742 as the start of a hash, so a number is tried as a name only.
    spellings = [f"refs/tags/{rev}", f"refs/heads/{rev}"] if is_revision_number(rev) else [rev]
    for spelling in (*spellings, f"refs/remotes/origin/{rev}"):
        if commit := commit_of(repository, spelling):
            return commit
    if is_revision_number(rev):
        return _numbered(repository, source, int(rev), progress)
    names = git(repository, "for-each-ref", "--format=%(refname:short)").stdout.split()
    remedy = suggest(rev, names)
    if not remedy or len(remedy) > 200:
        remedy = "Give a branch, tag, hash or revision number."
    raise InputError(f"{source} has no revision '{rev}'.", remedy)


def _numbered(repository: Path, source: Source, number: int, progress: Progress) -> str:
    if git(repository, "rev-parse", "--is-shallow-repository").stdout.strip() == "true":
        raise InputError(
            f"{source} is a shallow clone, so its commits cannot be counted.",
            "Give a hash, or run `git fetch --unshallow` there.",
        )
    line = git(repository, "rev-list", "--first-parent", "HEAD", "--", check=False).stdout.split()
    if not 1 <= number <= len(line):
        raise InputError(
            f"{source} has no revision {number}: "
            f"its first-parent line has {counted(len(line), 'commit')}.",
            "Count from 1, or give a branch, a tag or at least 7 characters of a hash.",
        )
    progress.note(
        f"Counting to commit {number} of {len(line)} on the first-parent line of HEAD; "
        "this count need not match an old Bazaar revno."
    )
    return line[-number]


def _subject(repository: Path, commit: str) -> str:
    found = git(repository, "log", "-1", "--no-show-signature", "--format=%s", commit, "--")
    return files.decode(os.fsencode(found.stdout.strip()))


def _origin(repository: Path) -> str:
    url = git(repository, "config", "remote.origin.url", check=False).stdout.strip()
    return submodules.absolute_url(url, str(repository)) or str(repository)


def _working_folder(source: Source, progress: Progress) -> Tree:
    top = Path(source.url)
    tracked: list[str] = []
    untracked: list[str] = []
    # Submodules that were never checked out, under the folder of the repository that has them.
    absent: dict[str, dict[str, str]] = {}

    def gather(prefix: str) -> None:
        staged = git(top / prefix, "ls-files", "-z", "--stage")
        links = submodules.gitlinks(staged)
        names = (row.split("\t", 1)[1] for row in store.split(staged))
        tracked.extend(prefix + name for name in names if name not in links)
        others = store.split(git(top / prefix, "ls-files", "-z", "--others", "--exclude-standard"))
        untracked.extend(prefix + name for name in others if not name.endswith("/"))
        for path, commit in links.items():
            inside = top / prefix / path
            if (inside / ".git").exists():
                gather(f"{prefix}{path}/")
            elif inside.is_dir() and any(inside.iterdir()):
                tracked.extend(folder.walk(inside, f"{prefix}{path}/"))
            else:
                absent.setdefault(prefix, {})[path] = commit

    gather("")
    on_disk = folder.snapshot(top, tracked, untracked, progress)
    grafts = {}
    for prefix, links in absent.items():
        parent = store.git("rev-parse", f"{on_disk}:{prefix}").stdout.strip()
        found = submodules.subtrees(parent, links, _origin(top / prefix), None, progress)
        grafts.update({prefix + path: subtree for path, subtree in found.items()})
    tree_id = store.once(lambda: store.graft(on_disk, grafts), "graft", on_disk, grafts)
    commit = commit_of(top, "HEAD") or ""
    subject = _subject(top, commit) if commit else ""
    base = f" on top of {commit[:12]}: {subject}" if commit else "."
    progress.note(f"Using the working folder {top} with its uncommitted changes{base}")
    return Tree(tree_id, source, commit, subject, working_folder=True)
