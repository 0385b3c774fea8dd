"""Where a report goes and in which format, and the exit status that goes with it."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pipeline import reports
from pipeline.model.errors import InputError, Interrupted
from pipeline.model.metrics import deciding
from pipeline.model.run import Run
from pipeline.reports import repeats
from pipeline.system import files, paths
from pipeline.tasks.common.flags import OutputFlags
from pipeline.tasks.common.terminal import Terminal

BUNDLE, REPRO = "bundle", "repro"
_SUFFIXES = {
    "html": (".html", ".htm"),
    "markdown": (".md",),
    "csv": (".csv",),
    "json": (".json",),
    BUNDLE: (".tar.gz", ".tgz"),
}
_SUITES = {"relative": {"sql-bench"}, "sql-bench": {"sql-bench"}, "barrel": {"smack", "scenario"}}


def format_of(output: str | None) -> str | None:
    """The format that a file's name asks for."""
    name = (output or "").lower()
    return next((format for format, ends in _SUFFIXES.items() if name.endswith(ends)), None)


def default_name(runs: Sequence[Run], format: str) -> str:
    others = f"+{len(runs) - 1}" * (len(runs) > 1)
    return f"sqldyno-{runs[0].id}{others}{_SUFFIXES.get(format, ('',))[0]}"


def writable(output: str, format: str) -> Path:
    """The file, or for some formats the folder, that --output names."""
    path, is_folder = paths.expand(output), format in (*reports.FILES, REPRO)
    if (
        (path.exists() and path.is_dir() != is_folder)
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        what = f"a folder for the files of {format}," if is_folder else "a file"
        remedy = f"Name {what} in a folder that exists and that you can write to."
        raise InputError(f"--output: cannot write {path}.", remedy)
    return path


def write(runs: Sequence[Run], format: str, path: Path) -> list[Path]:
    """Gives the files that it wrote."""
    run, found = repeats.compared(runs)
    if format in reports.FILES:
        texts = {path / name: text for name, text in reports.files(run, found, format).items()}
        if not texts:
            raise InputError(f"Run {run.id} has no {format} results.", "Choose another --format.")
        path.mkdir(exist_ok=True)
    else:
        texts = {path: repeats.render(runs, run, found, format)}
    for file, text in texts.items():
        files.write_report(file, text)
    return list(texts)


def _checked(metrics: Sequence[str]) -> tuple[str, ...]:
    if not metrics:
        return ()
    from pipeline.experiment import loader

    return loader.load({"metric": metrics}).metric


class Output:
    def __init__(self, asked: OutputFlags, terminal: Terminal) -> None:
        """Checks the flags, so that a mistake in them shows before the measuring and not after."""
        self._asked, self._terminal = asked, terminal
        self._metrics = _checked(asked.metric)
        self.format = asked.format or format_of(asked.output) or ("json" if asked.json else "table")
        if self.format in (BUNDLE, REPRO):
            remedy = f"Run `report --format {self.format}`."
            raise InputError(f"Only `report` writes a {self.format}.", remedy)
        reports.check_format(self.format)
        if asked.json and self.format != "json" and not asked.output:
            remedy = "Add --output FILE for that format, or leave one of them out."
            raise InputError(f"--json and --format {self.format} both want stdout.", remedy)
        self._file = writable(asked.output, self.format) if asked.output else None

    def check_suites(self, suites: Collection[str]) -> None:
        """Refuses a format that will have nothing to show of these suites."""
        if (needed := _SUITES.get(self.format)) and not needed & {*suites}:
            raise InputError(
                f"--format {self.format} shows only {' and '.join(sorted(needed))} results.",
                "Choose another --format or --suite.",
            )

    def of(self, call: Callable[[], Any]) -> int:
        """Report what a call of the Python interface gives, or had found before Ctrl-C."""
        try:
            found = call()
        except Interrupted as stop:
            if (found := stop.result) is None:
                raise
        return self._found(found)

    def _found(self, result: Any) -> int:
        return self.measured(result.record)

    def measured(self, run: Run) -> int:
        return self.status(run, self._print([run]))

    def status(self, run: Run, gate_status: int) -> int:
        if run.status != "complete":
            return 1
        return gate_status if run.stopping.gate or self._asked.fail_on_regression else 0

    def planned(self, found: object, text: str) -> None:
        if self._file:
            self._terminal.note(f"--plan makes no report, so {self._file} is not written.")
        self._terminal.answer(self._asked.json or self._asked.format == "json", found, text)

    def stored(self, runs: Sequence[Run]) -> int:
        if sum(len(run.variants) for run in runs) < 2 and self._asked.fail_on_regression:
            raise InputError("--fail-on-regression needs something to compare.", "Add a --run.")
        gate_status = self._print(runs)
        if not self._asked.fail_on_regression:
            return 0
        return gate_status if all(run.status == "complete" for run in runs) else 1

    def _print(self, runs: Sequence[Run]) -> int:
        metrics = deciding(self._metrics, (key for run in runs for key in run.metric_keys))
        asked = {"allow_different_work": self._asked.allow_different_work, "metrics": metrics}
        given: dict[str, Any] = {key: value for key, value in asked.items() if value}
        runs = [replace(run, stopping=replace(run.stopping, **given)) for run in runs]
        run, found = repeats.compared(runs)
        self._deliver(runs, partial(repeats.render, runs, run, found))
        return found.gate_status

    def deliver(self, rendered: Callable[[str], str]) -> None:
        """A report that is of no run."""
        self._deliver([Run("check")], rendered)

    def _deliver(self, runs: Sequence[Run], rendered: Callable[[str], str]) -> None:
        shown, file = self.format, self._file
        # Nobody reads a page's source on a terminal.
        if not file and self.format == "html" and sys.stdout.isatty():
            file = Path(default_name(runs, self.format))
        if file:
            if shown in reports.FILES:
                write(runs, shown, file)
            else:
                files.write_report(file, rendered(shown))
            self._terminal.note(f"Wrote {file}.")
            shown = "json" if self._asked.json else "table"
        self._terminal.result(rendered(shown))
