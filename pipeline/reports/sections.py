"""The parts that the readable formats share, as text without layout."""

from collections import defaultdict
from collections.abc import Iterable

from pipeline.analysis import Analysis, Comparison, Failure, Figures
from pipeline.model.run import Run, VariantFacts
from pipeline.model.units import counted, format_size
from pipeline.reports.wording import HEADINGS, CellNames, failed_rounds, number, pct

_SCHEDULES = {"turns": "in turns", "whole": "in whole runs"}


def header(run: Run, analysis: Analysis) -> list[tuple[str, str]]:
    """What was measured, and where, as (label, text)."""
    facts = run.machine
    machine = _joined(
        facts.get("host"),
        facts.get("cpu"),
        facts.get("cores") and counted(facts["cores"], "core"),
        facts.get("memory_bytes") and format_size(facts["memory_bytes"]),
    )
    # Only the settings that every cell shares, as the others would need a line a cell.
    shared = [
        f"{key}={value}"
        for key, value in (run.cells[0].workload.items() if run.cells else ())
        if all(other.workload.get(key) == value for other in run.cells)
    ]
    schedules = dict.fromkeys(_SCHEDULES[f.schedule] for f in analysis.figures if f.schedule)
    schedule = " and ".join(schedules)
    reasons = {pace.reason for pace in run.paces.values()}
    if len(schedules) == len(reasons) == 1 and len(run.variants) > 1:
        schedule += f" ({reasons.pop()})"
    work = _joined(
        *(figures.suite for figures in analysis.figures),
        *(figures.engine for figures in analysis.figures),
        *shared,
        schedule,
    )
    lines = [("Run", _joined(run.id, run.status)), ("Machine", machine), ("Work", work)]
    return [(label, text) for label, text in lines if text]


def roles(run: Run) -> list[tuple[str, VariantFacts]]:
    first = "Baseline" if len(run.variants) > 1 else "Server"
    return [("Candidate" if index else first, v) for index, v in enumerate(run.variants)]


def described(variant: VariantFacts) -> str:
    server = f"{variant.flavour} {variant.version}".strip()
    details = _joined(server, variant.template and f"template {variant.template}")
    return f"{variant.name} ({details})" if details else variant.name


def _joined(*parts: object) -> str:
    return ", ".join(dict.fromkeys(str(part) for part in parts if part))


def confidence(run: Run, analysis: Analysis) -> str:
    count = len(analysis.comparisons)
    holds = f"Intervals hold at 95% for all {count} together" if count > 1 else "95% interval"
    return f'{holds}; "same" means within {run.stopping.margin_pct:g}%.'


def figure_rows(analysis: Analysis) -> tuple[list[str], list[tuple[Figures, list[str]]]]:
    """The headings, and the entries for each variant in each cell in which it has a round."""
    measured = [figures for figures in analysis.figures if figures.rounds]
    metrics = [
        name
        for name in dict.fromkeys([*(figures.metric for figures in measured), *HEADINGS])
        if any(figures.metrics.get(name) for figures in measured)
    ]
    comparisons = {(c.cell, c.candidate): c for c in analysis.comparisons}
    headings = ["rounds", *(HEADINGS.get(name, name) for name in metrics)]
    rows = []
    for figures in measured:
        comparison = comparisons.get((figures.cell, figures.variant))
        entries = [_entry(figures, name, comparison) for name in metrics]
        rows.append((figures, [str(figures.rounds), *entries]))
    # A variant's own spread is mostly the machine's, which pairing removes. Beside a comparison
    # it would mislead; alone, it is the only sign of how far to trust the figure.
    if not comparisons and any(figures.spread_pct for figures in measured):
        headings.insert(2, "spread")
        for figures, entries in rows:
            entries.insert(2, pct(figures.spread_pct, "") if figures.spread_pct else "-")
    return headings, rows


def _entry(figures: Figures, metric: str, comparison: Comparison | None) -> str:
    if metric not in figures.metrics:
        return "-"
    change = None
    if comparison and metric == "latency_p95_ms":
        change = comparison.latency_p95_change_pct
    elif comparison and metric == "server_cpu_us_per_query":
        change = comparison.server_cpu_change_pct
    value = number(figures.metrics[metric])
    return value if change is None else f"{value} ({pct(change)})"


def problems(run: Run, analysis: Analysis) -> list[str]:
    """Every failed, skipped and unmeasured cell, with its reason."""
    name = CellNames(analysis)
    events: dict[tuple[str, str], list[str]] = defaultdict(list)
    for figures in analysis.figures:
        for event in _events(figures):
            events[name(figures.cell), event].append(figures.variant)
    # Cells that met the same fate share a line.
    cells = defaultdict(list)
    for (cell, event), variants in events.items():
        who = "" if len(variants) == len(run.variants) else f"{', '.join(variants)} "
        cells[f"{who}{event}"].append(cell)
    return [f"{'; '.join(where)}: {what}" for what, where in cells.items()]


def _events(figures: Figures) -> Iterable[str]:
    by_reason: dict[str, list[Failure]] = defaultdict(list)
    for failure in figures.failures:
        by_reason[failure.reason].append(failure)
    for reason, failures in by_reason.items():
        yield f"failed in {failed_rounds(failures)}: {reason}"
    if figures.skipped:
        yield f"skipped: {figures.skipped}"
    elif not figures.rounds and not figures.failures:
        yield "finished no round"
