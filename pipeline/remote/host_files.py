"""On the host: the runs that a caller pulls."""

import contextlib
import json
from pathlib import Path

from pipeline.hosts import agent, installed
from pipeline.system import files

# In a job's inputs: for each copy of a local source, where the user has it.
ORIGINS = "origins.json"


def run_folder(run: str) -> Path:
    return agent.root().parent / "runs" / run


def name_origins(run: str, inputs: str) -> None:
    """Have the experiment that a run keeps for a bundle name the user's sources, not our copies."""
    # Late, as every pull would wait for it.
    from pipeline.experiment.bundle_inputs import FILE, INPUTS

    kept, origins = run_folder(run) / INPUTS / FILE, installed.tree(inputs) / ORIGINS
    if kept.exists() and origins.exists():
        text = before = kept.read_text()
        for copy, origin in json.loads(origins.read_bytes()).items():
            here = str((installed.tree(inputs) / copy).resolve())
            text = text.replace(json.dumps(here)[1:-1], json.dumps(origin)[1:-1])
        if text != before:
            files.write_atomically(kept, text)


def listing(run: str) -> dict[str, tuple[int, str]]:
    """The size and checksum of each file, as far as it is written."""
    folder, found = run_folder(run), {}
    if (folder / "manifest.json").exists():
        for path in folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                # A dot begins the name of what is being written, to be renamed.
                if path.is_file() and not (name := str(path.relative_to(folder))).startswith("."):
                    size = path.stat().st_size
                    found[name] = (size, agent.digest(path, size))
    return found


def read(run: str, pieces: list[tuple[str, int, int]]) -> bytes:
    return b"".join(agent.read_piece(run_folder(run) / name, *span) for name, *span in pieces)
