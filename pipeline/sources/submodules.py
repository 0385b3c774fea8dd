"""A commit's files together with those of its submodules, to any depth."""

from pathlib import Path

from pipeline.model.errors import SqldynoError
from pipeline.model.progress import Progress
from pipeline.sources import mirrors, store
from pipeline.system import process


def full_tree(commit: str, origin: str, checkout: Path | None, progress: Progress) -> str:
    """`origin` anchors relative URLs; the submodules of a user's `checkout` spare the network."""

    def make() -> str:
        tree_id = store.git("rev-parse", f"{commit}^{{tree}}").stdout.strip()
        links = gitlinks(store.git("ls-tree", "-r", "-z", tree_id))
        return store.graft(tree_id, subtrees(tree_id, links, origin, checkout, progress))

    return store.once(make, "commit", commit)


def gitlinks(listing: process.Finished) -> dict[str, str]:
    """Path to commit, from `ls-tree -z` or `ls-files --stage -z`."""
    rows = (row.split("\t", 1) for row in store.split(listing) if row.startswith("160000 "))
    return {path: max(facts.split(), key=len) for facts, path in rows}


def subtrees(
    parent: str, links: dict[str, str], origin: str, checkout: Path | None, progress: Progress
) -> dict[str, str]:
    """Path to tree id, for submodules of the tree `parent`."""
    declared = _declared(parent) if links else {}
    found = {}
    for path, commit in links.items():
        entry = declared.get(path, {})
        url = absolute_url(entry.get("url", ""), origin)
        local = checkout / path if checkout and (checkout / path / ".git").exists() else None
        if local and mirrors.commit_of(local, commit):
            holder = str(local)
        elif url and entry.get("update") != "none":
            holder = url
        else:
            progress.warn(f"Submodule {path} is left empty: .gitmodules does not ask to fetch it.")
            continue
        try:
            if not store.recall("commit", commit):
                mirrors.Mirror(holder, progress).require(commit)
        except SqldynoError as error:
            raise SqldynoError(f"Submodule {path}: {error.cause}", error.remedy) from error
        found[path] = full_tree(commit, url or holder, local, progress)
    return found


def _declared(tree_id: str) -> dict[str, dict[str, str]]:
    """The entries of .gitmodules, by path."""
    listing = store.git("config", "-z", "--list", f"--blob={tree_id}:.gitmodules", check=False)
    entries: dict[str, dict[str, str]] = {}
    for row in store.split(listing):
        key, _, value = row.partition("\n")
        section, _, field = key.rpartition(".")
        entries.setdefault(section, {})[field] = value
    return {entry["path"]: entry for entry in entries.values() if "path" in entry}


def absolute_url(url: str, origin: str) -> str:
    """As git does it: each `../` drops one component, which in `host:path` may end at the colon."""
    if not url.startswith(("./", "../")):
        return url
    base = origin.rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, url = url.split("/", 1)
        if step == "..":
            base = base[: max(base.rfind("/", 0, -1), base.rfind(":", 0, -1)) + 1]
    return base + url
