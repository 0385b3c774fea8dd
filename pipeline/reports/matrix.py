"""Tests down, threads across: the candidate as a percentage of the baseline."""

from collections import defaultdict

from pipeline.analysis import Analysis, Comparison, Figures
from pipeline.model.metrics import METRICS
from pipeline.model.run import Run
from pipeline.reports import layout, sections
from pipeline.reports.layout import WIDTH, wrap
from pipeline.reports.wording import CellNames, number, plain, summary_lines

_MARKS = {"faster": "+", "slower": "-", "same": "=", "inconclusive": "?"}
_LEGEND = "+ faster  - slower  = same  ? cannot be told from noise  ! some rounds failed"
_LONGEST_NAME = 24


def render(run: Run, analysis: Analysis) -> str:
    name = CellNames(analysis)
    servers = [(role, sections.described(variant)) for role, variant in sections.roles(run)]
    comparisons = {(c.cell, c.candidate): c for c in analysis.comparisons}
    several = len(run.variants) > 1
    blocks = [layout.labelled([*sections.header(run, analysis), *servers])]
    for variant in run.variants[several:]:
        # One grid a metric, so that above 100 means one thing throughout it.
        grids: dict[str, dict[str, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
        for f in analysis.figures:
            if f.variant == variant.name:
                entry = _ratio(f, comparisons.get((f.cell, f.variant))) if several else _level(f)
                grids[f.metric][plain(name.case(f.cell))][f.threads] = entry
        for metric, grid in grids.items():
            title = f"{metric} of {variant.name}"
            if several:
                title += f" as % of {run.variants[0].name} ({METRICS[metric].better} is faster)"
            blocks += [wrap(title), *_grid(grid)]
    if analysis.comparisons:
        blocks.append([_LEGEND, sections.confidence(run, analysis)])
    if not analysis.figures:
        blocks.append(["No round was finished."])
    blocks.append([line for text in summary_lines(analysis.summaries, name) for line in wrap(text)])
    return layout.page([*blocks, *layout.notices(run, analysis)])


def _missing(figures: Figures) -> str:
    return "failed" if figures.failures else "skip" if figures.skipped else "n/a"


def _level(figures: Figures) -> str:
    if not figures.rounds:
        return f"{_missing(figures)} "
    return number(figures.metrics[figures.metric]) + ("!" if figures.failures else " ")


def _ratio(figures: Figures, comparison: Comparison | None) -> str:
    if comparison is None or comparison.change_pct is None:
        return "failed " if comparison and comparison.failures else f"{_missing(figures)} "
    marks = _MARKS[comparison.verdict] + ("!" if comparison.failures else " ")
    return f"{100 + comparison.change_pct:.1f}{marks}"


def _grid(grid: dict[str, dict[int, str]]) -> list[list[str]]:
    """One block, or several if the thread counts do not fit side by side."""
    threads = sorted({count for row in grid.values() for count in row})
    column = 1 + max(len(entry) for row in grid.values() for entry in (*row.values(), " " * 7))
    left = max(len(case) for case in ("threads", *grid) if len(case) <= _LONGEST_NAME)
    across = max((WIDTH - left) // column, 1)
    blocks = []
    for start in range(0, len(threads), across):
        counts = threads[start : start + across]
        columns = [column] * len(counts)
        lines = ["threads".ljust(left) + layout.aligned([f"{n}  " for n in counts], columns)]
        for case, row in grid.items():
            entries = layout.aligned([row.get(count, "") for count in counts], columns)
            if len(case) > left:
                lines += [*wrap(case), " " * left + entries]
            else:
                lines.append(case.ljust(left) + entries)
        blocks.append(lines)
    return blocks
