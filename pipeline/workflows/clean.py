"""Freeing disk space. Results go only when they are named."""

import shutil
from collections.abc import Collection, Sequence

from pipeline import servers
from pipeline.model.progress import Progress
from pipeline.results import folder as runs
from pipeline.system import files, paths
from pipeline.system.queue import reserve_machine

CACHES = {
    "sources": ("sources",),
    "builds": ("builds", "workspaces", "ccache"),
    "data": ("data",),
}


def clean(
    caches: Collection[str], run_names: Sequence[str], progress: Progress, *, skip_queue: bool
) -> dict[str, int]:
    """The bytes freed, for each cache and run. With nothing named, every cache goes."""
    freed = {}
    for folder in dict.fromkeys([runs.find(name) for name in run_names]):
        freed[f"run {folder.name}"] = files.size_of(folder)
        runs.remove(folder)
    if run_names and not caches:
        return freed
    # In the queue, as a benchmark that is under way needs its builds and data to the end.
    with reserve_machine("cleaning", progress, skip=skip_queue):
        for cache in caches or CACHES:
            folders = [paths.cache() / name for name in CACHES[cache]]
            if cache == "builds" and any(
                up.facts["build"] and up.alive for up in servers.left_up()
            ):
                progress.warn("Kept the builds: `start` left a server of theirs up. Run `stop`.")
                continue
            freed[cache] = sum(map(files.size_of, folders))
            for folder in filter(lambda folder: folder.exists(), folders):
                shutil.rmtree(folder)
    return freed
