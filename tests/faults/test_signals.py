import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, time, types
from pipeline.tasks.common.task import run
from pipeline.tasks.common.terminal import Terminal

def terminate(*_):
    signal.raise_signal(signal.SIGTERM)

def action(flags, terminal):
    {}
    time.sleep(20)

raise SystemExit(run(action, types.SimpleNamespace(json=False), Terminal()))
"""


@pytest.mark.parametrize(
    "moment",
    [
        'type("Finalised", (), {"__del__": terminate})()',
        "os.register_at_fork(after_in_parent=terminate); os.fork() or os._exit(0)",
    ],
    ids=["finaliser", "fork"],
)
def test_a_signal_stops_a_task_even_where_python_drops_exceptions(moment):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(moment)], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "error: Interrupted.\n")
