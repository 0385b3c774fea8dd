"""The entry point of `invoke` in a checkout. The tasks are in pipeline/tasks/."""

import signal
import sys
from pathlib import Path

if _by_invoke := {"invoke", "inv"} & set(Path(sys.argv[0]).parts[-2:]):
    # Ctrl-C waits until a task can answer it.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})

# Invoke turns byte-code caching off, which would add most of a second to every task.
sys.dont_write_bytecode = False

from pipeline.tasks.program import namespace, screen  # noqa: E402

__all__ = ["namespace"]

if _by_invoke:
    screen(sys.argv[1:])
