"""A run and its verdicts as text."""

from importlib import import_module

from pipeline.analysis import Analysis
from pipeline.model.errors import InputError, suggest
from pipeline.model.run import Run
from pipeline.reports.phrases import verdict_line

__all__ = ["FILES", "FORMATS", "check_format", "files", "render", "verdict_line"]

# Each format's module, which has render(run, analysis). It is imported when it is needed.
FORMATS = {
    "table": "table",
    "cells": "every_cell",
    "matrix": "matrix",
    "markdown": "markdown",
    "csv": "csv_rows",
    "json": "json_document",
    "html": "html_page",
    "relative": "sql_bench_relative",
    "sql-bench": "sql_bench_run",
    "barrel": "barrel",
}
# The formats that fill a folder. Their modules also have files(run, analysis).
FILES = ("sql-bench",)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"There is no report format '{format}'.", suggest(format, FORMATS))


def render(run: Run, analysis: Analysis, format: str = "table") -> str:
    """The report in one of FORMATS. It ends with a newline."""
    check_format(format)
    return str(import_module(f"{__name__}.{FORMATS[format]}").render(run, analysis))


def files(run: Run, analysis: Analysis, format: str) -> dict[str, str]:
    """The report in one of FILES: each file's name and text."""
    return dict(import_module(f"{__name__}.{FORMATS[format]}").files(run, analysis))
