"""On the host: freeing what earlier submissions left and no job needs."""

import shutil
import time
from pathlib import Path

from pipeline.hosts import agent
from pipeline.remote import jobs, source_copies
from pipeline.system import files

# A submission has this long between sending a file and starting the job that uses it.
FRESH_SECONDS = 3600


def tidy(*, sources: bool) -> dict[str, int]:
    """The bytes freed. A job's inputs stay as long as its runs do, for `resume`."""
    root = agent.root()
    if not root.is_dir():
        return {}
    before = _size(root)
    trees, copies = set(), set()
    for job, facts in jobs.everything().items():
        request = jobs.read(job, jobs.REQUEST)
        if facts["state"] in jobs.LIVE:
            trees |= set(request["trees"])
            copies |= {state["key"] for state in request["replicas"]}
        elif not facts["runs"] and _stale(jobs.folder(job)):
            jobs.forget(job)
            continue
        trees.add(request["inputs"])
    unused = [path for path in root.glob("trees/*") if path.name not in trees and _stale(path)]
    unused += filter(_stale, root.glob("incoming/*"))
    unused += (
        path for path in source_copies.root().glob("*") if sources and path.name not in copies
    )
    for path in unused:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for blob in root.glob("blobs/*"):
        if blob.stat().st_nlink == 1 and _stale(blob):
            blob.unlink()
    return {"received files": max(before - _size(root), 0)}


def _stale(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > FRESH_SECONDS


def _size(root: Path) -> int:
    # The trees are links to the blobs.
    return sum(files.size_of(folder) for folder in root.iterdir() if folder.name != "trees")
