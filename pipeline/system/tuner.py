"""--tune: quietens the machine for a run, and puts its settings back afterwards.

The old values are saved before anything changes. Each tuned run shares a lock on them, and they
are put back once nobody holds it: by the last run, by its watchdog, or by the next command.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.model.progress import Progress
from pipeline.system import files, locks, noise, process, scratch, watchdog


class Tunable:
    """One of the noisy settings, and the text that makes it quiet."""

    setting: noise.MachineSetting
    wanted: str

    def restoring(self, text: str) -> str:
        """What to write so that its file reads as `text` again."""
        return text

    def check(self, file: Path) -> None:
        """Raises OSError if this machine does not offer the wanted value."""

    def noisy_files(self) -> dict[Path, str]:
        found = {}
        for file in self.setting.files():
            with contextlib.suppress(OSError):  # a CPU that is offline
                text = file.read_text().strip()
                if self.setting.meaning(text) not in self.setting.quiet:
                    found[file] = self.restoring(text)
        return found

    def turn(self, file: Path) -> None:
        self.check(file)
        file.write_text(f"{self.wanted}\n")
        if self.setting.meaning(file.read_text().strip()) not in self.setting.quiet:
            raise OSError(0, "the kernel kept the old value")


class Governor(Tunable):
    setting, wanted = noise.GOVERNOR, "performance"

    def check(self, file: Path) -> None:
        offered = file.with_name("scaling_available_governors")
        if offered.exists() and self.wanted not in offered.read_text().split():
            raise OSError(0, f"there is no governor '{self.wanted}'")


class IntelTurbo(Tunable):
    setting, wanted = noise.TURBO, "1"


class Boost(Tunable):
    setting, wanted = noise.BOOST, "0"


class HugePages(Tunable):
    setting, wanted = noise.HUGE_PAGES, "madvise"

    def restoring(self, text: str) -> str:
        return self.setting.meaning(text)


TUNABLES = (Governor(), IntelTurbo(), Boost(), HugePages())


def _state() -> Path:
    # Not under SQLDYNO_HOME: the settings are the machine's, whichever home the next command has.
    return scratch.short_root() / f"tuning-{files.key_of(noise.sysfs().resolve())}"


@contextlib.contextmanager
def tuned(progress: Progress) -> Iterator[dict[str, Any]]:
    """Gives `before` and `set`, with each setting's value, and `not_permitted`, with the reason."""
    state = _state()
    process.restore_at_exit(state)
    try:
        with contextlib.ExitStack() as stack:
            with locks.holding(state.parent):
                saved = watchdog.saved_settings(str(state))
                state.mkdir(exist_ok=True)
                stack.enter_context(locks.holding(state, shared=True))
                facts = _turn_all(state, saved)
            _say(facts, progress)
            yield facts
    finally:
        for file, value in (watchdog.restore_settings(str(state)) or {}).items():
            progress.warn(f"Could not put a setting back. Write {value} to {file}.")


def restore_orphaned() -> None:
    """Put back what a run left changed because its watchdog died with it."""
    if (state := _state()).exists():
        watchdog.restore_settings(str(state))


def _turn_all(state: Path, saved: dict[str, str]) -> dict[str, Any]:
    facts: dict[str, Any] = {"before": {}, "set": {}, "not_permitted": {}}
    for tunable in TUNABLES:
        name, noisy = tunable.setting.name, tunable.noisy_files()
        if not (before := tunable.setting.read()):
            continue
        facts["before"][name] = before.value
        # Values saved earlier win: they are from before another run's tuning.
        saved = {str(file): value for file, value in noisy.items()} | saved
        files.write_atomically(state / watchdog.SAVED, watchdog.settings_text(saved))
        for file in noisy:
            try:
                tunable.turn(file)
            except OSError as error:
                facts["not_permitted"].setdefault(name, f"{file}: {error.strerror}")
        if name not in facts["not_permitted"] and (after := tunable.setting.read()):
            facts["set"][name] = after.value
    return facts


def _say(facts: dict[str, Any], progress: Progress) -> None:
    for name, value in facts["set"].items():
        was = "already" if facts["before"][name] == value else f"(was {facts['before'][name]})"
        progress.note(f"--tune: {name} is {value} {was}.")
    for name, reason in facts["not_permitted"].items():
        progress.warn(f"--tune could not set {name}: {reason}. The run goes on without it.")
    if not facts["before"]:
        progress.warn("--tune: this machine shows no CPU governor, turbo or huge page setting.")
