"""On the host: the installed trees, and the runs that a caller pulls."""

import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from pipeline.remote import agent
from pipeline.system import files, process

# Those with compiled parts, which another machine may fail to load, and those it may lack.
_LIBRARIES = "invoke,jinja2,numpy,platformdirs,psutil,pydantic_core,scipy.special,ftfy"
# In a job's inputs: for each copy of a local source, where the user has it.
ORIGINS = "origins.json"


def tree(key: str) -> Path:
    return agent.root() / "trees" / key


def python(trees: Sequence[str], statement: str) -> list[str]:
    """A command with these trees on its import path. PYTHONPATH would reach its children too."""
    prelude = f"import sys; sys.path[:0] = {[str(tree(key)) for key in trees]!a}"
    return [sys.executable, "-I", "-c", f"{prelude}; {statement}"]


def try_libraries(trees: list[str]) -> str | None:
    """Why they cannot be imported. A success is remembered."""
    key = files.key_of(sys.executable, sys.version, trees[1:], _LIBRARIES)
    if not (marker := agent.root() / "working" / key).exists():
        done = process.run(python(trees, f"import {_LIBRARIES}"), check=False)
        if done.status:
            said = done.stderr.strip().splitlines()
            return said[-1] if said else f"Python {process.describe_exit(done.status)}"
        files.write_atomically(marker, "")
    return None


def run_folder(run: str) -> Path:
    return agent.root().parent / "runs" / run


def name_origins(run: str, inputs: str) -> None:
    """Have the experiment that a run keeps for a bundle name the user's sources, not our copies."""
    # Late, as the agent imports this module to learn whether the libraries can be imported.
    from pipeline.experiment.bundle_inputs import FILE, INPUTS

    kept, origins = run_folder(run) / INPUTS / FILE, tree(inputs) / ORIGINS
    if kept.exists() and origins.exists():
        text = before = kept.read_text()
        for copy, origin in json.loads(origins.read_bytes()).items():
            here = str((tree(inputs) / copy).resolve())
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
