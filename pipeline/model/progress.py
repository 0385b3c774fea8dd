"""What a long job says while it works."""


class Progress:
    """Receives progress events. This one ignores them; the command line prints them."""

    def note(self, text: str) -> None:
        """A line that stays: a default taken, a revision resolved, a step done."""

    def warn(self, text: str) -> None:
        """A line that stays, about something the user may have to act on."""

    def status(self, text: str) -> None:
        """What is happening now. The next event replaces it, so it may be sent often."""

    def waiting(self, text: str, status: str = "") -> None:
        """Another job is in the way. `text` stays, and `status` holds until the wait is over."""
        self.note(text)
        self.status(status)


class Quiet(Progress):
    """For work within a larger job, whose notes it would bury. Only a wait and a warning stay."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._warned = progress, set[str]()

    def note(self, text: str) -> None:
        self._progress.status(text)

    def waiting(self, text: str, status: str = "") -> None:
        self._progress.waiting(text, status)

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._progress.warn(text)

    def status(self, text: str) -> None:
        self._progress.status(text)
