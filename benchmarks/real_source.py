"""A git history made from a server's source, for benchmarks to add commits to."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks.command import timed
from pipeline import sources
from pipeline.model.progress import Progress
from pipeline.system import process

BASE = "base"


def git(repository: Path, *arguments: str) -> str:
    identity = ("-c", "user.name=sqldyno", "-c", "user.email=sqldyno@example.org")
    env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return process.run(["git", *identity, *arguments], cwd=repository, env=env).stdout.strip()


def built_in(folder: Path, source: str = "distro") -> Path:
    """The repository, with its base built. `folder` also keeps the cache and the runs."""
    folder = folder.resolve()
    os.environ |= {"SQLDYNO_CACHE": str(folder / "cache"), "SQLDYNO_HOME": str(folder / "home")}
    create(repository := folder / "server", source)
    timed("build", "--source", repository, "--rev", BASE)
    return repository


def create(repository: Path, source: str = "distro") -> None:
    """Make a repository whose first commit, tagged `base`, is the source. One that exists stays."""
    if (repository / ".git").exists() and git(repository, "tag", "--list", BASE):
        return
    tree = sources.fetch(sources.choose(source, rev_given=False)[0], None, None, Progress())
    sources.checkout(tree, repository)
    git(repository, "init", "--quiet", "--initial-branch=main")
    # The tree's own rules would convert line endings, and ignore files that it needs.
    (repository / ".git/info").mkdir(exist_ok=True)
    (repository / ".git/info/attributes").write_text("* -text -eol\n")
    # An automatic repack would run in the background of the measurements.
    git(repository, "config", "gc.auto", "0")
    git(repository, "add", "--all", "--force")
    git(repository, "commit", "--quiet", "--message", tree.subject or tree.label)
    git(repository, "tag", BASE)


def commit(repository: Path, subject: str, edits: Mapping[str, Callable[[str], str]]) -> str:
    """Pass each named file's text through its function, commit, and return the hash."""
    for name, edit in edits.items():
        path = repository / name
        path.write_bytes(edit(path.read_bytes().decode("latin-1")).encode("latin-1"))
    git(repository, "commit", "--quiet", "--allow-empty", "--message", subject, "--", *edits)
    return git(repository, "rev-parse", "HEAD")
