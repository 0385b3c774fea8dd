"""Where a report goes and in which format, and the exit status that goes with it."""

import os
from collections.abc import Sequence

from pipeline import analysis, reports
from pipeline.model.errors import InputError
from pipeline.model.run import Run
from pipeline.system import paths
from pipeline.tasks.flags import Report
from pipeline.tasks.terminal import Terminal

_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".json": "json"}


class Output:
    def __init__(self, asked: Report, terminal: Terminal) -> None:
        """Checks the flags, so that a mistake in them shows before the measuring and not after."""
        self._asked, self._terminal = asked, terminal
        self._file = file = paths.expand(asked.output) if asked.output else None
        by_suffix = _BY_SUFFIX.get(file.suffix) if file else None
        self.format = asked.format or by_suffix or ("json" if asked.json else "table")
        reports.check_format(self.format)
        if asked.json and self.format != "json" and not file:
            remedy = "Add --output FILE for that format, or leave one of them out."
            raise InputError(f"--json and --format {self.format} both want stdout.", remedy)
        if file and (
            file.is_dir()
            or not file.parent.is_dir()
            or not os.access(file if file.exists() else file.parent, os.W_OK)
        ):
            remedy = "Name a file in a folder that exists and that you can write to."
            raise InputError(f"--output: cannot write {file}.", remedy)

    def measured(self, run: Run) -> int:
        gate_status = self._print([run])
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
        run, found = analysis.compare_runs(runs)
        shown = self.format
        if self._file:
            report = reports.render(run, found, self.format)
            self._file.write_text(report, encoding="utf-8", errors="replace")
            self._terminal.note(f"Wrote {self._file}.")
            shown = "json" if self._asked.json else "table"
        self._terminal.result(reports.render(run, found, shown))
        return found.gate_status
