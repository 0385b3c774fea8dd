"""A run and its verdicts as text."""

from collections.abc import Callable

from pipeline.analysis import Analysis
from pipeline.model.errors import InputError, suggest
from pipeline.model.run import Run
from pipeline.reports import csv_rows, json_document, markdown, matrix, table
from pipeline.reports.wording import verdict_line

__all__ = ["FORMATS", "check_format", "render", "verdict_line"]

FORMATS: dict[str, Callable[[Run, Analysis], str]] = {
    "table": table.render,
    "matrix": matrix.render,
    "markdown": markdown.render,
    "csv": csv_rows.render,
    "json": json_document.render,
}


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no report format '{format}'.", suggest(format, FORMATS))


def render(run: Run, analysis: Analysis, format: str = "table") -> str:
    """The report in one of FORMATS. It ends with a newline."""
    check_format(format)
    return FORMATS[format](run, analysis)
