"""The terminal report. It ends with the verdicts, as the last lines are those that get read."""

from itertools import groupby

from pipeline.analysis import Analysis, Comparison
from pipeline.model.run import Run
from pipeline.model.units import counted
from pipeline.reports import layout, sections
from pipeline.reports.layout import WIDTH, wrap
from pipeline.reports.wording import CellNames, outcome, plain, remarks, summary_lines


def render(run: Run, analysis: Analysis) -> str:
    name = CellNames(analysis)
    headings, rows = sections.figure_rows(analysis)
    columns = layout.widths([headings, *(entries for _, entries in rows)])
    labels = {variant.name: plain(variant.name) for variant in run.variants}
    servers = [(role, sections.described(variant)) for role, variant in sections.roles(run)]
    several = len(labels) > 1
    # Long names would push the figures off the screen, so the header gives them numbers.
    if several and 2 + max(map(len, labels.values())) + sum(columns) > WIDTH:
        labels = {variant: f"[{index}]" for index, variant in enumerate(labels, 1)}
        servers = [
            (f"{role} {label}", text)
            for (role, text), label in zip(servers, labels.values(), strict=True)
        ]

    # Rows are variants under each cell or, with one variant, thread counts under each case.
    titled = [
        (name(f.cell), labels[f.variant], entries)
        if several
        else (name.case(f.cell), counted(f.threads, "thread"), entries)
        for f, entries in rows
    ]
    return layout.page(
        [
            layout.labelled([*sections.header(run, analysis), *servers]),
            _figures(headings, titled, columns),
            *layout.notices(run, analysis),
            [line for text in summary_lines(analysis.summaries, name) for line in wrap(text)],
            *_verdicts(run, analysis, name),
        ]
    )


def _figures(
    headings: list[str], rows: list[tuple[str, str, list[str]]], columns: list[int]
) -> list[str]:
    if not rows:
        return ["No round was finished."]
    width = max(len(label) for _, label, _ in rows)
    lines = [" " * (2 + width) + layout.aligned(headings, columns)]
    for title, group in groupby(rows, key=lambda row: row[0]):
        lines += wrap(title)
        lines += [f"  {label:{width}}{layout.aligned(row, columns)}" for _, label, row in group]
    return lines


def _verdicts(run: Run, analysis: Analysis, name: CellNames) -> list[list[str]]:
    if not any(comparison.change_pct is not None for comparison in analysis.comparisons):
        return [["No verdict: no round can be compared."]] if len(run.variants) > 1 else []
    blocks = []
    for variant in run.variants[1:]:
        if own := [c for c in analysis.comparisons if c.candidate == variant.name]:
            title = wrap(f"{variant.name} against {own[0].baseline}:")
            blocks.append(title + [line for c in own for line in _verdict(c, name)])
    preface = [sections.confidence(run, analysis)]
    # After a long table the warnings have scrolled away.
    if codes := dict.fromkeys(caveat.code for caveat in analysis.warnings):
        preface += wrap(f"Read the verdicts with the warnings above: {', '.join(codes)}.")
    return [preface, *blocks]


def _verdict(comparison: Comparison, name: CellNames) -> list[str]:
    """Lines break between the cell, the outcome and the remarks, never inside an interval."""
    lines = wrap(f"{name(comparison.cell)}:")
    said = "; ".join(remarks(comparison))
    for part in filter(None, [outcome(comparison) + (";" if said else ""), said]):
        if len(lines[-1]) + 1 + len(part) <= WIDTH:
            lines[-1] += f" {part}"
        else:
            lines += wrap(part, "    ")
    return lines
