"""Plain text that fits a terminal of 80 columns."""

import textwrap
from collections.abc import Iterable, Sequence

from pipeline.analysis import Analysis
from pipeline.model.run import Run
from pipeline.model.sample import Caveat
from pipeline.reports import history_rows, sections, withheld
from pipeline.reports.phrases import plain

WIDTH = 80
GAP = 2


def wrap(text: str, first: str = "", rest: str = "    ") -> list[str]:
    return textwrap.wrap(
        plain(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def bullets(items: Iterable[str]) -> list[str]:
    return [line for item in items for line in wrap(item, "- ", "  ")]


def listed(title: str, items: Sequence[str]) -> list[str]:
    """Nothing if there is no item."""
    return [f"{title}:", *bullets(items)] if items else []


def labelled(lines: Sequence[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in lines) + GAP
    return [line for label, text in lines for line in wrap(text, label.ljust(width), " " * width)]


def widths(rows: Iterable[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) + GAP for column in zip(*rows, strict=True)]


def aligned(entries: Sequence[str], columns: Sequence[int]) -> str:
    return "".join(entry.rjust(width) for entry, width in zip(entries, columns, strict=True))


def row(label: str, entries: Sequence[str], left: int, columns: Sequence[int]) -> list[str]:
    """A label that is longer than its `left` columns gets lines of its own."""
    if len(label) <= left:
        return [label.ljust(left) + aligned(entries, columns)]
    indent = label[: len(label) - len(label.lstrip())]
    return [*wrap(label, indent), " " * left + aligned(entries, columns)]


def notices(run: Run, analysis: Analysis) -> list[list[str]]:
    """The blocks of failures, of marks and of warnings."""
    return [listed(title, items) for title, items in sections.notices(run, analysis).items()]


def sustained(analysis: Analysis) -> list[str]:
    return listed(sections.SUSTAINED, sections.sustained(analysis))


def foremost(warnings: Iterable[Caveat]) -> list[str]:
    """The block that stands next to the verdicts."""
    first = withheld.foremost(warnings)
    return [line for caveat in first for line in wrap(f"WARNING: {caveat.message}")]


def history(run: Run) -> list[list[str]]:
    """A line for each commit, and then the change points."""
    if not run.history:
        return []
    blocks = []
    for title, points in history_rows.series(run.history).items():
        rows = [(point, *history_rows.figures(point)) for point in points]
        columns = widths([figures for _, *figures in rows])
        lines = wrap(f"{title}:")
        for point, *figures in rows:
            start = f"{'>' if point.change_point else ' '} {plain(history_rows.short(point)):10}"
            start += f"{aligned(figures, columns)}  "
            lines.append((start + plain(history_rows.subject(point)))[:WIDTH])
        blocks.append(lines)
    found = [line for text in history_rows.findings(run.history) for line in wrap(text)]
    return [*blocks, listed("Not measured", history_rows.gaps(run.history)), found]


def page(blocks: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(map(str.rstrip, block)) for block in blocks if block) + "\n"
