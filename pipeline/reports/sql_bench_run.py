"""RUN files, as sql-bench's run-all-tests writes them and its compare-results reads them."""

import re
from collections.abc import Iterator

from pipeline.analysis import Analysis
from pipeline.formats.sql_bench_output import Timing
from pipeline.model.run import Run
from pipeline.model.sample import ESTIMATED, WRONG
from pipeline.reports.phrases import plain
from pipeline.reports.sql_bench_columns import SUITE, TOTALS, Column, columns, required

# run-all-tests cuts names to this, and only equal names meet in a row of compare-results.
_NAME_WIDTH = 35
_SIGNS = {ESTIMATED: "+", WRONG: "?"}
# Less the private server's address, and those that have a header line of their own.
_ARGUMENT = re.compile(r"--(?!(socket|database|comments|cmp|hw|optimization)=)")


def files(run: Run, analysis: Analysis) -> dict[str, str]:
    """Numbered, as compare-results sorts a folder's files and takes the first for the baseline."""
    numbers = {variant.name: number for number, variant in enumerate(run.variants, 1)}
    named = {}
    for column in columns(run):
        number = str(numbers[column.variant.name]).zfill(len(str(len(numbers))))
        name = "-".join(
            filter(None, map(_word, (f"{number} {column.variant.name}", column.engine)))
        )
        named[f"RUN-{name}"] = "\n".join(_lines(run, column)) + "\n"
    return named


def render(run: Run, analysis: Analysis) -> str:
    required(run)
    named = files(run, analysis)
    if len(named) == 1:
        return "".join(named.values())
    return "\n".join(f"==> {name} <==\n{text}" for name, text in named.items())


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "_", text)[:100].strip("_")


def _lines(run: Run, column: Column) -> Iterator[str]:
    yield from (f"{name + ':':21}{plain(text)}" for name, text in _header(run, column).items())
    yield ""
    reasons = {
        **{name: f"Failed ({reason})" for name, reason in column.failed.items()},
        **{name: _skipped(reason) for name, reason in column.skipped.items()},
        **{name: _total(timing) for name, timing in column.tests.items()},
    }
    yield from (plain(f"{name}: {reasons[name]}") for name in sorted(reasons, key=str.lower))
    yield ""
    if column.failed:
        yield f"Of {len(reasons)} tests, {len(column.failed)} tests didn't work"
    else:
        yield f"All {len(reasons)} test executed successfully"
    if column.rounds > 1:
        yield f"Times are geometric means of up to {column.rounds} rounds"
    marks = {mark for timing in column.operations.values() for mark in timing.marks}
    if ESTIMATED in marks:
        yield "A + at the end of a line marks an estimated time"
    if WRONG in marks:
        yield "A ? at the end of a line marks a wrong result"
    if column.operations:
        yield from ("", "Totals per operation:")
        yield f"{'Operation':{_NAME_WIDTH}} {'seconds':>12}     usr     sys     cpu   tests"
        for name in sorted(column.operations, key=lambda name: (name == TOTALS, name)):
            yield _row(name, column.operations[name])


def _header(run: Run, column: Column) -> dict[str, str]:
    variant, machine = column.variant, run.machine
    cells = (c for c in run.cells if (c.cell.suite, c.cell.engine) == (SUITE, column.engine))
    facts = next((each.workload for each in cells), {})
    clients = (
        sample.commands.get("client")
        for sample in run.samples
        if (sample.suite, sample.variant, sample.engine) == (SUITE, variant.name, column.engine)
    )
    arguments = filter(_ARGUMENT.match, next(filter(None, clients), []))
    header = {
        "Benchmark DBD suite": run.tools.get(SUITE, ""),
        "Date of test": run.started[:19].replace("T", " "),
        "Running tests on": " ".join(str(machine.get(key, "")) for key in ("host", "kernel")),
        "Arguments": " ".join(arguments),
        "Comments": ", ".join(filter(None, (facts.get("comments"), variant.name))),
        "Limits from": facts.get("cmp", ""),
        "Server version": f"{variant.flavour} {variant.version}",
        "Optimization": facts.get("optimization", "None"),
        "Hardware": facts.get("hw") or str(machine.get("cpu", "")),
    }
    if variant.binary:
        return header
    # An imported variant keeps its file's header, and the run's date is only that of the import.
    header |= {"Date of test": "", "Arguments": " ".join(variant.options)}
    return {name: variant.variables.get(name, text) for name, text in header.items()}


def _skipped(reason: str) -> str:
    """A line that sql-bench itself printed has these words already."""
    return reason if reason.startswith("Test skipped") else f"Test skipped because {reason}"


def _total(timing: Timing) -> str:
    title = "Estimated total time" if ESTIMATED in timing.marks else "Total time"
    cpu = f"{timing.user:.2f} usr {timing.system:.2f} sys = {timing.user + timing.system:.2f} CPU"
    return f"{title}: {timing.seconds:.6f} wallclock secs ({cpu})"


def _row(name: str, timing: Timing) -> str:
    cpu = " ".join(
        f"{part:7.2f}" for part in (timing.user, timing.system, timing.user + timing.system)
    )
    signs = "".join(sign for mark, sign in _SIGNS.items() if mark in timing.marks)
    name = f"{name:{_NAME_WIDTH}.{_NAME_WIDTH}}"
    return f"{name} {timing.seconds:12.6f} {cpu} {timing.count:7.0f} {signs}".rstrip()
