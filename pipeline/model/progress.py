"""What a long job says while it works."""


class Progress:
    """Receives progress events. This one ignores them; the command line prints them."""

    def note(self, text: str) -> None:
        """A line that stays: a default taken, a revision resolved, a step done."""

    def warn(self, text: str) -> None:
        """A line that stays, about something the user may have to act on."""

    def status(self, text: str) -> None:
        """What is happening now. The next event replaces it, so it may be sent often."""
