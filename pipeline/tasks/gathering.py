"""The report of an experiment that several machines measured, and its exit status."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from pipeline.remote import merging
from pipeline.remote.register import Job
from pipeline.results import folder as runs
from pipeline.tasks import flags
from pipeline.tasks.terminal import Terminal


def worst(statuses: Collection[int]) -> int:
    """A failure outranks a regression, and one that is shown outranks one that is open."""
    return min(filter(None, statuses), default=0)


def own_file(output: Path, label: str) -> Path:
    safe = "".join(c if c.isalnum() or c in ".-" else "_" for c in label)
    return output.with_stem(f"{output.stem}-{safe}")


def report(job: Job, terminal: Terminal) -> int:
    from pipeline import analysis, reports
    from pipeline.reports import side_by_side
    from pipeline.tasks.output import Output

    asked = flags.Report(**{key: value for key, value in job.flags.items() if key != "plan"})
    output = Output(asked, terminal)
    if job.split:
        return output.measured(runs.read(runs.find(job.id)).run())
    ledgers = merging.ledgers(job)
    for ledger in ledgers.values():
        ledger.warnings += merging.differences(ledgers, merged=False)
    found = {name: ledger.run() for name, ledger in ledgers.items()}
    measured = {
        p.label: (found[p.id], analysis.analyse(found[p.id])) for p in job.parts if p.id in found
    }
    absent = {part.label: part.state for part in job.parts if part.id not in found}

    def render(format: str) -> str:
        if format in side_by_side.FORMATS:
            return side_by_side.render(job.id, measured, absent, format)
        return "\n".join(reports.render(*each, format) for each in measured.values())

    if asked.output and output.format in side_by_side.FORMATS:
        Path(asked.output).write_text(render(output.format), encoding="utf-8", errors="replace")
        terminal.note(f"Wrote {asked.output}.")
    elif asked.output:
        for label, (run, _) in measured.items():
            own = replace(asked, output=str(own_file(Path(asked.output), label)))
            Output(own, Unprinted()).measured(run)
    terminal.result(render("json" if asked.json else "table" if asked.output else output.format))
    return worst({output.status(run, result.gate_status) for run, result in measured.values()})


class Unprinted(Terminal):
    def result(self, text: str) -> None:
        pass
