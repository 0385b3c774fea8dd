"""Samples in; verdicts and warnings out. No I/O."""

from pipeline.analysis.result import Analysis, Comparison, Failure, Figures, Group, Summary, Verdict
from pipeline.analysis.separate import compare_runs
from pipeline.analysis.table import analyse

__all__ = [
    "Analysis",
    "Comparison",
    "Failure",
    "Figures",
    "Group",
    "Summary",
    "Verdict",
    "analyse",
    "compare_runs",
]
