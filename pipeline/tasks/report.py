"""`report`: a run as a file."""

import atexit
import gc

from pipeline import api
from pipeline.model.errors import InputError, suggest
from pipeline.model.flags import many, one
from pipeline.tasks.common.flags import JsonFlags, OutputFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ReportFlags(JsonFlags):
    run: tuple[str, ...] = many(
        "A run's id, a unique prefix, or `last` (the default). The first holds the baseline."
    )
    format: str | None = one("html (the default), bundle, or any format of `show`.")
    output: str | None = one("The file to write; for --format sql-bench, the folder.", "FILE")


@task(ReportFlags)
def report(asked: ReportFlags, terminal: Terminal) -> int | None:
    """Write a run as a page that opens offline, or as a bundle that others can repeat."""
    from pipeline import reports
    from pipeline.results import folder
    from pipeline.tasks.common import output

    format = asked.format or output.format_of(asked.output) or "html"
    if format not in (known := [*reports.FORMATS, output.BUNDLE]):
        raise InputError(f"There is no report format '{format}'.", suggest(format, known))
    if format == output.BUNDLE and len(asked.run) > 1:
        raise InputError("A bundle holds one run.", "Write one for each --run.")
    # A large run is a million small objects, which the collector would search again and again.
    gc.disable()
    atexit.register(gc.freeze)
    folders = [folder.find(name) for name in asked.run or ["last"]]
    runs = [api.load(each.name).record for each in folders]
    if not asked.output and format not in ("html", output.BUNDLE, *reports.FILES):
        return output.Output(OutputFlags(json=asked.json, format=format), terminal).stored(runs)

    path = output.writable(asked.output or output.default_name(runs, format), format).absolute()
    if format == output.BUNDLE:
        from pipeline.workflows import bundles

        for note in bundles.write(folders[0], path):
            terminal.note(note)
        written = [path]
    else:
        written = output.write(runs, format, path)
    document = {"runs": [run.id for run in runs], "format": format, "path": path, "files": written}
    terminal.answer(asked.json, document, str(path))
    return None
