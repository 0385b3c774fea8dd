"""A local git repository or folder as a host's copy of it must be, and the objects to send."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.hosts import trees
from pipeline.hosts.link import Link
from pipeline.model.errors import SqldynoError
from pipeline.sources import store, submodules
from pipeline.sources.mirrors import commit_of, git
from pipeline.sources.tree import without_credentials
from pipeline.system import files, process
from pipeline.system.scratch import scratch


@dataclass
class Repository:
    local: Path
    # Where it lies among the host's copies, and where in the copy it is checked out.
    folder: str
    checkout: str | None = None
    refs: dict[str, str] = field(default_factory=dict)
    head: str = "ref: refs/heads/none"
    shallow: str = ""
    origin: str = ""
    # Also those commits that are asked for but that no ref leads to.
    tips: set[str] = field(default_factory=set)


@dataclass
class SourceCopy:
    key: str
    name: str
    repositories: list[Repository]
    # The files on disk, in the local store, where they are to be built as they are.
    tree: str | None = None

    def state(self) -> dict[str, Any]:
        described = [
            {key: value for key, value in vars(each).items() if key not in ("local", "tips")}
            for each in self.repositories
        ]
        return {**vars(self), "repositories": described}


def of_folder(path: Path, name: str) -> SourceCopy:
    key = files.key_of("folder", path, name)
    return SourceCopy(key, name, [Repository(store.root() / "store.git", f"{key}/objects.git")])


def of_git(path: Path, name: str, *, bare: bool) -> SourceCopy:
    # Deepening a shallow clone adds commits behind those that the host is known to have.
    key = files.key_of("git", path, name, bare, _shallow(path))
    if bare:
        return SourceCopy(key, name, [_read(path, f"{key}/at/{name}", None)])
    return SourceCopy(key, name, _with_submodules(key, path, ""))


def _with_submodules(key: str, top: Path, prefix: str) -> list[Repository]:
    path = top / prefix
    found = [_read(path, f"{key}/{files.key_of(prefix, _shallow(path))}.git", prefix)]
    if (path / ".gitmodules").exists():
        for inside in submodules.gitlinks(git(path, "ls-files", "-z", "--stage")):
            if (path / inside / ".git").exists():
                found += _with_submodules(key, top, f"{prefix}{inside}/")
    return found


def _shallow(path: Path) -> str:
    listed = path / git(path, "rev-parse", "--git-path", "shallow").stdout.removesuffix("\n")
    return listed.read_text() if listed.exists() else ""


def _read(path: Path, folder: str, checkout: str | None) -> Repository:
    rows = git(path, "for-each-ref", "--format=%(refname) %(objectname)").stdout.split("\n")[:-1]
    refs = {name: value for name, _, value in (row.rpartition(" ") for row in rows)}
    commit = commit_of(path, "HEAD")
    branch = git(path, "symbolic-ref", "--quiet", "HEAD", check=False).stdout.strip()
    origin = git(path, "config", "remote.origin.url", check=False).stdout.strip()
    return Repository(
        path,
        folder,
        checkout,
        refs,
        head=f"ref: {branch}" if branch else commit or "",
        shallow=_shallow(path),
        origin=without_credentials(submodules.absolute_url(origin, str(path))),
        tips={*refs.values(), *filter(None, [commit])},
    )


def send(link: Link, source_copy: SourceCopy) -> None:
    for repository in source_copy.repositories:
        _send_objects(link, source_copy, repository, repository.tips, [])
    if source_copy.tree:
        top = source_copy.repositories[0]
        # Most of the files on disk are those of the last commit, which is there by now.
        _send_objects(
            link, source_copy, top, {source_copy.tree}, ["HEAD^{tree}"] if top.tips else []
        )


def _send_objects(
    link: Link, source_copy: SourceCopy, repository: Repository, wanted: set[str], there: list[str]
) -> None:
    known = link.call("source_copies.tips", repository=repository.folder)
    if not (new := sorted(wanted.difference(known))):
        return
    link.progress.status(f"Packing {source_copy.name}")
    with scratch("pack") as folder:
        check = ["cat-file", "--batch-check=%(objectname)"]
        _git(repository, check, [*known, *there], folder / "shared")
        shared = [row for row in (folder / "shared").read_text().splitlines() if " " not in row]
        pack = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"]
        _git(repository, pack, [*new, *(f"^{each}" for each in shared)], folder / "objects.pack")
        key = trees.send(link, source_copy.name, {"objects.pack": folder / "objects.pack"})
    link.progress.status(f"Unpacking {source_copy.name}")
    link.call("source_copies.receive", repository=repository.folder, pack=key, brought=new)


def _git(repository: Repository, arguments: list[str], lines: list[str], output: Path) -> None:
    """In the user's repository, which is only read, with our store's objects in sight."""
    objects = str(store.root() / "store.git/objects").replace("\\", "\\\\").replace('"', '\\"')
    env = {**store.NO_REPOSITORY, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'}
    given, said = output.with_name("stdin"), output.with_name("stderr")
    given.write_text("".join(f"{line}\n" for line in lines))
    with (
        given.open("rb") as stdin,
        output.open("wb") as out,
        said.open("wb") as err,
        process.Child(
            ["git", *arguments], stdin=stdin, stdout=out, stderr=err, cwd=repository.local, env=env
        ) as child,
    ):
        if child.wait():
            raise SqldynoError(
                f"Cannot pack {repository.local}: {files.read_log(said).strip()}",
                "Check it with `git fsck`, and check the free disk space.",
            )
