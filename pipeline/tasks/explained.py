"""Where explanations go, and in which format."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError, suggest
from pipeline.model.explanation import Explanation
from pipeline.reports import explanation, flame
from pipeline.tasks.flags import Report
from pipeline.tasks.output import Output
from pipeline.tasks.terminal import Terminal
from pipeline.workflows.explain import flame_path

_FORMATS = ("table", "markdown", "json", "svg")


class Explained(Output):
    def __init__(
        self, as_json: bool, format: str | None, output: str | None, terminal: Terminal
    ) -> None:
        if format not in (None, *_FORMATS):
            raise InputError(f"`explain` has no format '{format}'.", suggest(format, _FORMATS))
        graph = format == "svg" or (not format and (output or "").endswith(".svg"))
        if graph and as_json and not output:
            raise InputError("--json and --format svg both want stdout.", "Add --output FILE.")
        super().__init__(Report(as_json, "table" if graph else format, output), terminal)
        if self.format not in _FORMATS:
            remedy = "Run it without --output; `sqldyno report` then has the explanation."
            raise InputError(f"`explain` writes no {self.format} file.", remedy)
        self.format = "svg" if graph else self.format

    def explained(self, folder: Path, made: Sequence[Explanation]) -> None:
        shown = self.format
        if self._file:
            written = _rendered(folder, made, shown)
            self._file.write_text(written, encoding="utf-8", errors="replace")
            self._terminal.note(f"Wrote {self._file}.")
            shown = "json" if self._asked.json else "table"
        if shown == "markdown":
            self._terminal.note("\n".join(_graph_lines(folder, made)))
        self._terminal.result(_rendered(folder, made, shown))


def _graph_lines(folder: Path, made: Sequence[Explanation]) -> list[str]:
    return [f"Flame graph: {flame_path(folder, each)}" for each in made if each.stacks]


def _rendered(folder: Path, made: Sequence[Explanation], format: str) -> str:
    if format == "json":
        graphs = {place: flame_path(folder, e) for place, e in enumerate(made) if e.stacks}
        return explanation.document(folder.name, made, graphs)
    if format == "markdown":
        return explanation.markdown(made)
    if format == "table":
        return "\n".join([explanation.text(made), *_graph_lines(folder, made)]).rstrip() + "\n"
    if not made[0].stacks:
        raise SqldynoError("There is no flame graph.", " ".join(made[0].notes))
    return flame.svg(made[0])
