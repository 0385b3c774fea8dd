"""The entry point of `invoke` in a checkout. The tasks are in pipeline/tasks/."""

import sys
from pathlib import Path

# Invoke turns byte-code caching off, which would add most of a second to every task.
sys.dont_write_bytecode = False

from pipeline.tasks import usage  # noqa: E402
from pipeline.tasks.program import namespace  # noqa: E402

if {"invoke", "inv"} & set(Path(sys.argv[0]).parts[-2:]):
    usage.check(sys.argv[1:], namespace)
