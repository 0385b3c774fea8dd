"""One row for each variant in each cell; a candidate's row also holds its comparison."""

import csv
import io

from pipeline.analysis import Analysis
from pipeline.model.run import Run
from pipeline.reports.wording import HEADINGS, plain

_FIGURES = ("suite", "case", "engine", "threads", "variant", "schedule", "rounds", "metric")
_COMPARISON = (
    "baseline",
    "change_pct",
    "low_pct",
    "high_pct",
    "verdict",
    "server_cpu_change_pct",
    "latency_p95_change_pct",
    "more_seconds",
)
_COLUMNS = (
    "run",
    *_FIGURES,
    "value",
    "spread_pct",
    *HEADINGS,
    *_COMPARISON,
    "failed_rounds",
    "reason",
    "warnings",
)


def render(run: Run, analysis: Analysis) -> str:
    comparisons = {(c.cell, c.candidate): c for c in analysis.comparisons}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for figures in analysis.figures:
        comparison = comparisons.get((figures.cell, figures.variant))
        reasons = [figures.skipped, *(failure.reason for failure in figures.failures)]
        reasons.append(comparison.reason if comparison else None)
        row = [
            run.id,
            *(getattr(figures, name) for name in _FIGURES),
            figures.metrics.get(figures.metric),
            figures.spread_pct,
            *(figures.metrics.get(name) for name in HEADINGS),
            *(getattr(comparison, name, None) for name in _COMPARISON),
            len(figures.failures),
            "; ".join(dict.fromkeys(filter(None, reasons))),
            " ".join(dict.fromkeys(caveat.code for caveat in (comparison or figures).warnings)),
        ]
        writer.writerow(map(_field, row))
    return text.getvalue()


def _field(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.8g}"
    if not isinstance(value, str):
        return value
    # A spreadsheet would run a label that starts like a formula.
    text = plain(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
