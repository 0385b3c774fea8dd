"""The commands that read stored runs."""

import atexit
import gc
from dataclasses import replace

from pipeline import api
from pipeline.model.errors import InputError, suggest
from pipeline.model.flags import many, one, switch
from pipeline.model.values import above_zero
from pipeline.tasks.common.flags import (
    CellFlags,
    HostFlags,
    JsonFlags,
    OutputFlags,
    QueueFlags,
    RunFlags,
)
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ShowFlags(RunFlags, OutputFlags):
    pass


@task(ShowFlags)
def show(asked: ShowFlags, terminal: Terminal) -> int:
    """Print a stored run."""
    from pipeline.tasks.common.output import Output

    return Output(asked, terminal).stored([api.load(asked.run or "last").record])


class CompareFlags(OutputFlags):
    run: tuple[str, ...] = many(
        "A run's id, a unique prefix, or `last`. The first holds the baseline."
    )
    margin: str | None = one(
        "Changes within this many percent are `same` (default: the run's).", "PERCENT"
    )


@task(CompareFlags)
def compare(asked: CompareFlags, terminal: Terminal) -> int:
    """Compare the variants of one run, or of separate runs."""
    from pipeline.experiment import loader
    from pipeline.tasks.common.output import Output

    output = Output(asked, terminal)
    runs = [api.load(name).record for name in asked.run or ["last"]]
    if asked.margin is not None and (margin := loader.load({"margin": asked.margin}).margin):
        runs = [replace(run, stopping=replace(run.stopping, margin_pct=margin)) for run in runs]
    if len(runs) == len(runs[0].variants) == 1:
        terminal.warn("This run has one variant. A second --run gives it something to compare.")
    return output.stored(runs)


class RunsFlags(JsonFlags):
    limit: str | None = one("How many of the newest runs to list (default: 50).", "N")


@task(RunsFlags)
def runs(asked: RunsFlags, terminal: Terminal) -> None:
    """List the stored runs."""
    from pipeline.workflows import run_list

    rows, total = run_list.newest(above_zero("limit", 50 if asked.limit is None else asked.limit))
    terminal.answer(asked.json, {"runs": rows, "total": total}, run_list.describe(rows, total))


_FOR_REPRO = (*CellFlags.NAMES, "real_data", "budget")
_OF_A_REPRO = ("is_verified", "factor", "run_factor", "statement", "original_length")


class ReportFlags(CellFlags, HostFlags, QueueFlags):
    run: tuple[str, ...] = many(
        "A run's id, a unique prefix, or `last` (the default). The first holds the baseline."
    )
    format: str | None = one("html (the default), bundle, repro, or any format of `show`.")
    output: str | None = one("The file to write; for repro and sql-bench, the folder.", "FILE")
    real_data: bool = switch("For repro: it may hold your own rows and literals.")
    budget: str | None = one("For repro: about how long to shrink it (default: 3m).", "TIME")

    @property
    def measures_run(self) -> str | None:
        """Only a reproduction measures anything. It comes back from a host in its --output."""
        if self.format != "repro":
            for name in (each for each in (*_FOR_REPRO, "host") if getattr(self, each)):
                cause = f"--{name.replace('_', '-')} is only for --format repro."
                raise InputError(cause, "Leave it out, or add that.")
            return None
        if len(self.run) > 1 or not self.output:
            cause = "A reproduction is of one run, and needs a folder for its two files."
            raise InputError(cause, "Give --output FOLDER, and no more than one --run.")
        return self.run[0] if self.run else "last"


@task(ReportFlags)
def report(asked: ReportFlags, terminal: Terminal) -> int | None:
    """Write a run as a page that opens offline, as a bundle, or as a bug report."""
    from pipeline import reports
    from pipeline.results import folder
    from pipeline.tasks.common import output

    format = asked.format or output.format_of(asked.output) or "html"
    if format not in (known := [*reports.FORMATS, output.BUNDLE, output.REPRO]):
        raise InputError(f"There is no report format '{format}'.", suggest(format, known))
    if run := asked.measures_run:
        return _repro(run, asked, terminal)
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


def _repro(name: str, asked: ReportFlags, terminal: Terminal) -> int:
    """It exits 4 if the file does not show what the run did."""
    from pipeline.reports import bug_report, text
    from pipeline.results import folder
    from pipeline.tasks.common import output

    run = folder.find(name).name
    path = output.writable(str(asked.output), output.REPRO).absolute()
    given = {name: getattr(asked, name) for name in (*_FOR_REPRO, "no_queue")}
    result = api.reproduce(run, **given, progress=terminal)
    path.mkdir(exist_ok=True)
    for name, content in (texts := result.files()).items():
        (path / name).write_bytes(content.encode(errors="surrogateescape"))
    found = result.reproduction
    lines = text.wrap(bug_report.headline(found), rest="")
    if found.could_try_real_data and not found.is_verified:
        lines += ["--real-data tries it on your own rows and literals."]
    document = {
        "runs": [run],
        "format": output.REPRO,
        "path": path,
        "files": [path / name for name in texts],
        **{key: getattr(found, key) for key in _OF_A_REPRO},
    }
    terminal.answer(asked.json, document, "\n".join([*lines, str(path)]))
    return 0 if found.is_verified else 4
