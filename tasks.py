"""The entry point of `invoke` in a checkout. The tasks are in pipeline/tasks/."""

import sys
from pathlib import Path

# Invoke turns byte-code caching off, which would add most of a second to every task.
sys.dont_write_bytecode = False

from pipeline.tasks.program import namespace, screen  # noqa: E402

__all__ = ["namespace"]

if {"invoke", "inv"} & set(Path(sys.argv[0]).parts[-2:]):
    screen(sys.argv[1:])
