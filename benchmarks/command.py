"""Runs sqldyno's tasks as a user does, and prints figures against their targets."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from pipeline.system import process

ROOT = Path(__file__).parents[1]
INVOKE = [sys.executable, "-m", "invoke", "--search-root", str(ROOT)]


def timed(*words: object) -> tuple[dict[str, Any], float]:
    """A task's JSON document, and the wall time of the whole command."""
    began = time.monotonic()
    done = process.run([*INVOKE, *map(str, words), "--json"], timeout=None)
    return json.loads(done.stdout), time.monotonic() - began


def judge(met: bool, figure: str, target: str) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {figure} (target: {target})", flush=True)
    return met
