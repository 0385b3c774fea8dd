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

# The settings that are changed, and the text that makes each quiet.
TUNABLES = {
    noise.GOVERNOR: "performance",
    noise.TURBO: "1",
    noise.BOOST: "0",
    noise.HUGE_PAGES: "madvise",
}


def _set(setting: noise.MachineSetting, file: Path) -> None:
    wanted, governors = TUNABLES[setting], file.with_name("scaling_available_governors")
    if governors.exists() and wanted not in governors.read_text().split():
        raise OSError(0, f"there is no governor '{wanted}'")
    file.write_text(f"{wanted}\n")
    if setting.meaning(file.read_text().strip()) not in setting.quiet:
        raise OSError(0, "the kernel kept the old value")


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
                facts = _set_all(state, saved)
            _say(facts, progress)
            yield facts
    finally:
        for file, value in (watchdog.restore_settings(str(state)) or {}).items():
            progress.warn(f"Could not put a setting back. Write {value} to {file}.")


def restore_orphaned() -> None:
    """Put back what a run left changed because its watchdog died with it."""
    if (state := _state()).exists():
        watchdog.restore_settings(str(state))


def _set_all(state: Path, saved: dict[str, str]) -> dict[str, Any]:
    facts: dict[str, Any] = {"before": {}, "set": {}, "not_permitted": {}}
    for setting in TUNABLES:
        name, texts = setting.name, setting.texts().items()
        noisy = {file: text for file, text in texts if setting.meaning(text) not in setting.quiet}
        if not (before := setting.read()):
            continue
        facts["before"][name] = before.value
        # Values saved earlier win: they are from before another run's tuning.
        saved = {str(file): noise.selected(text) for file, text in noisy.items()} | saved
        files.write_atomically(state / watchdog.SAVED, watchdog.settings_text(saved))
        for file in noisy:
            try:
                _set(setting, file)
            except OSError as error:
                facts["not_permitted"].setdefault(name, f"{file}: {error.strerror}")
        if name not in facts["not_permitted"] and (after := setting.read()):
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
