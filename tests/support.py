"""Helpers that tests of several packages share."""

import time

from pipeline.model.progress import Progress


class Said(Progress):
    """Keeps what a job said."""

    def __init__(self):
        self.notes, self.warnings, self.statuses = [], [], []

    def note(self, text):
        self.notes.append(text)

    def warn(self, text):
        self.warnings.append(text)

    def status(self, text):
        self.statuses.append(text)

    @property
    def text(self):
        return "\n".join(self.notes + self.warnings)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.02)
    return result
