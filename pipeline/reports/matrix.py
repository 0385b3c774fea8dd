"""Tests down, threads across: the candidate as a percentage of the baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pipeline.analysis import Analysis, Comparison, Figures
from pipeline.analysis.verdicts import direction
from pipeline.model.run import Run
from pipeline.reports import layout, parts, phrases, sections
from pipeline.reports.layout import WIDTH, wrap
from pipeline.reports.phrases import CellNames, absence, grouped, level, plain, summary_lines

LEGEND = "+ faster  - slower  = same  ? inconclusive  ! some rounds failed"
_MARKS = {"faster": "+", "slower": "-", "same": "=", "inconclusive": "?"}
_LONGEST_NAME = 24


@dataclass(frozen=True)
class GridEntry:
    text: str
    verdict: str = ""
    # The change as speed, in percent: positive is faster, whatever the metric.
    speed_pct: float = 0


@dataclass(frozen=True)
class Grid:
    title: str
    threads: list[int]
    # Each row's label, and its entries by thread count.
    rows: list[tuple[str, dict[int, GridEntry]]]
    # By a row's label, the entry of its case as a whole.
    cases: dict[str, GridEntry] = field(default_factory=dict)


def render(run: Run, analysis: Analysis) -> str:
    name = CellNames(analysis)
    blocks = [layout.labelled([*sections.header(run, analysis), *sections.servers(run)])]
    blocks.append(layout.foremost(analysis.warnings))
    for grid in grids(run, analysis, analysis.figures):
        blocks += [wrap(grid.title), *_blocks(grid)]
    if analysis.comparisons:
        blocks.append([LEGEND, *wrap(sections.confidence(run, analysis))])
        blocks.append(layout.listed("Inconclusive", parts.side_effects(analysis)))
    if not analysis.figures and not run.history:
        blocks.append(["No round was finished."])
    blocks.append([line for text in summary_lines(analysis.summaries, name) for line in wrap(text)])
    blocks.append(layout.sustained(analysis))
    return layout.page([*blocks, *layout.notices(run, analysis), *layout.history(run)])


def grids(run: Run, analysis: Analysis, figures: Iterable[Figures]) -> Iterator[Grid]:
    """One for each candidate and metric, so that above 100 means one thing throughout it."""
    name, several = CellNames(analysis), len(run.variants) > 1
    comparisons = {(c.cell, c.candidate, c.metric): c for c in analysis.comparisons}
    by_variant = grouped(figures, lambda f: f.variant)

    def entry(f: Figures) -> GridEntry:
        if several:
            return _ratio(f, comparisons.get((f.cell, f.variant, f.metric)))
        return GridEntry(level(f) + ("!" if f.failures and f.rounds else " "))

    baselines = parts.baselines(run, analysis)
    for variant in (v for v in run.variants if v.name in baselines or not several):
        for metric, alike in grouped(by_variant.get(variant.name, ()), lambda f: f.metric).items():
            title = f"{metric} of {variant.name}"
            if several:
                title += f" as % of {baselines[variant.name]} ({phrases.better(metric)})"
            rows = [
                (f"  {plain(part)}" if part else plain(case), {f.threads: entry(f) for f in own})
                for case, test in grouped(alike, lambda f: name.case(f.execution)).items()
                for part, own in _under_case(test).items()
            ]
            cases = {
                plain(name.case(g.cell)): _changed(g)
                for g in analysis.groups
                if (g.candidate, g.metric) == (variant.name, metric) and g.engine and g.cells
            }
            yield Grid(title, sorted({f.threads for f in alike}), rows, cases)


def _under_case(test: Iterable[Figures]) -> dict[str, list[Figures]]:
    """A case heads its parts, also where it is judged on another metric than they are."""
    return {"": [], **grouped(test, lambda f: f.within and parts.short(f))}


def _ratio(figures: Figures, comparison: Comparison | None) -> GridEntry:
    if comparison is None or comparison.change_pct is None:
        return GridEntry(
            "failed " if comparison and comparison.failures else f"{absence(figures)} "
        )
    return _changed(comparison)


def _changed(c: Comparison) -> GridEntry:
    marks, ratio = _MARKS[c.verdict] + ("!" if c.failures else " "), 1 + (c.change_pct or 0) / 100
    speed = 0 if c.withheld else 100 * (max(ratio, 1e-9) ** direction(c.metric) - 1)
    return GridEntry(f"{100 * ratio:.1f}{marks}", c.verdict, speed)


def _blocks(grid: Grid) -> Iterator[list[str]]:
    """One block, or several if the thread counts do not fit side by side."""
    column = 1 + max(7, *(len(entry.text) for _, row in grid.rows for entry in row.values()))
    longest = max(_LONGEST_NAME, WIDTH - column * len(grid.threads))
    left = max(len(case) for case, _ in (("threads", {}), *grid.rows) if len(case) <= longest)
    across = max((WIDTH - left) // column, 1)
    for start in range(0, len(grid.threads), across):
        counts = grid.threads[start : start + across]
        columns = [column] * len(counts)
        lines = layout.row("threads", [f"{n}  " for n in counts], left, columns)
        for case, row in grid.rows:
            lines += layout.row(
                case, [row.get(n, GridEntry("")).text for n in counts], left, columns
            )
        yield lines
