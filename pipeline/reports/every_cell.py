"""The terminal report in full, however many cells the run has."""

from pipeline.reports.table import in_full as render

__all__ = ["render"]
