import gc
import json
import signal
import sys

import pytest

from pipeline.tasks import program


@pytest.fixture
def sqldyno(monkeypatch, capfd):
    """Runs a command with --json and gives its document.

    It runs in this process, as starting Python would take longer than most commands do.
    """
    # Invoke and the tasks set these for a process that is about to end.
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.setattr(gc, "disable", lambda: None)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")

    def call(*words, status=0):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["sqldyno", *map(str, words), "--json"])
        handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        try:
            program.main()
            ended = 0
        except SystemExit as error:
            ended = error.code or 0
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        out, err = capfd.readouterr()
        assert ended == status, err + out
        return json.loads(out)

    return call
