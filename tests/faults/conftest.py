import contextlib
import os

import psutil
import pytest

from pipeline.system import watchdog
from tests.support import eventually


def started_by_this_test():
    """Known by the test's own queue in their environment, wherever they were re-parented."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            marked = process.environ().get("SQLDYNO_QUEUE") == os.environ["SQLDYNO_QUEUE"]
            # pytest has a watchdog of its own, once a test has called the package directly.
            own = process.ppid() == os.getpid() and watchdog.__file__ in process.cmdline()
            if marked and not own:
                found.append(process)
    return found


@pytest.fixture(autouse=True)
def no_process_is_left(private_state):
    """Every fault's test checks this. The watchdog needs a moment after the pipeline's end."""
    yield started_by_this_test
    try:
        eventually(lambda: not started_by_this_test(), 10)
    finally:
        for process in started_by_this_test():
            process.kill()
