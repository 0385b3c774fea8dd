"""Progress on stderr, results on stdout."""

import contextlib
import json
import shutil
import sys
import time

from pipeline.model.errors import SqldynoError
from pipeline.model.progress import Progress
from pipeline.tasks.common.streams import OutputLost

# In a log file, a status line stays, so it is written this seldom.
LOGGED_STATUS_SECONDS = 5


class Terminal(Progress):
    def __init__(self) -> None:
        self.interrupted = False
        self._live = sys.stderr.isatty()
        self._clear = ""
        self._logged_at = time.monotonic()

    def _write(self, text: str) -> None:
        # A terminal that has gone away must not end the run.
        with contextlib.suppress(OSError):
            print(f"{self._clear}{text}", end="", file=sys.stderr, flush=True)
        self._clear = ""

    def note(self, text: str) -> None:
        self._write(f"{text}\n")

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}")

    def status(self, text: str) -> None:
        if self._live:
            width = max(shutil.get_terminal_size().columns - 1, 1)
            rows = [text[start : start + width] for start in range(0, len(text), width)]
            self._write("\n".join(rows))
            self._clear = "\r\x1b[K" + "\x1b[A\x1b[K" * (len(rows) - 1) if rows else ""
        elif text and time.monotonic() - self._logged_at >= LOGGED_STATUS_SECONDS:
            self._logged_at = time.monotonic()
            self.note(text)

    def result(self, text: str) -> None:
        self.status("")
        # A path need not be valid text, and the locale need not be UTF-8.
        sys.stdout.buffer.write(text.removesuffix("\n").encode(errors="replace") + b"\n")
        sys.stdout.buffer.flush()

    def answer(self, as_json: bool, document: object, text: str) -> None:
        self.result(json.dumps(document, indent=2, default=str) if as_json else text)

    def failure(self, error: SqldynoError, as_json: bool) -> int:
        """Say what went wrong, and give the exit status."""
        self.note(f"error: {error}")
        if as_json:
            with contextlib.suppress(OSError, OutputLost):
                self.result(json.dumps({"status": "failed", "error": str(error)}))
        return error.exit_status
