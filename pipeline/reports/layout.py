"""Plain text that fits a terminal of 80 columns."""

import textwrap
from collections.abc import Iterable, Sequence

from pipeline.analysis import Analysis
from pipeline.model.run import Run
from pipeline.reports.sections import problems
from pipeline.reports.wording import plain

WIDTH = 80
GAP = 2


def wrap(text: str, first: str = "", rest: str = "    ") -> list[str]:
    return textwrap.wrap(
        plain(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def labelled(lines: Sequence[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in lines) + GAP
    return [line for label, text in lines for line in wrap(text, label.ljust(width), " " * width)]


def widths(rows: Iterable[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) + GAP for column in zip(*rows, strict=True)]


def aligned(entries: Sequence[str], columns: Sequence[int]) -> str:
    return "".join(entry.rjust(width) for entry, width in zip(entries, columns, strict=True))


def notices(run: Run, analysis: Analysis) -> list[list[str]]:
    """The blocks of failures and of warnings."""
    blocks = {
        "Failed or not measured:": problems(run, analysis),
        "Warnings:": [caveat.message for caveat in analysis.warnings],
    }
    return [
        [title, *(line for item in items for line in wrap(item, "- ", "  "))]
        for title, items in blocks.items()
        if items
    ]


def page(blocks: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(map(str.rstrip, block)) for block in blocks if block) + "\n"
