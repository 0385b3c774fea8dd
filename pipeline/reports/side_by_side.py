"""One experiment on several machines. Only ratios are put side by side, and none is pooled."""

import csv
import io
import json
from collections.abc import Mapping

from pipeline import reports
from pipeline.analysis import Analysis, Comparison
from pipeline.model.run import Run
from pipeline.reports import layout
from pipeline.reports.markdown import escaped, tabulated
from pipeline.reports.phrases import CellNames, bounds, pct, plain

FORMATS = ("table", "cells", "matrix", "markdown", "csv", "json")

Measured = Mapping[str, tuple[Run, Analysis]]


def render(job: str, measured: Measured, absent: Mapping[str, str], format: str) -> str:
    """`absent` gives the state of each host from which no run has come."""
    own = {host: reports.render(*each, format) for host, each in measured.items()}
    if format == "json":
        return _document(job, {host: json.loads(text) for host, text in own.items()}, absent)
    if format == "csv":
        return _rows(own)
    rows = _ratios(measured)
    missing = [f"No results from {plain(host)}." for host in absent]
    if format == "markdown":
        table = tabulated(list(map(escaped, rows[0])), rows[1:], labels=1) if rows else []
        blocks = [[f"# `{plain(host)}`", "", text] for host, text in own.items()]
        return layout.page([*blocks, ["# Side by side"] if rows else [], table, missing])
    columns = layout.widths(rows)
    table = ["".join(map(str.ljust, row, columns)) for row in rows]
    blocks = [[f"== {plain(host)} ==", text] for host, text in own.items()]
    return layout.page([*blocks, ["== Side by side ==", *table] if rows else [], missing])


def _ratios(measured: Measured) -> list[list[str]]:
    several = len({c.candidate for _, found in measured.values() for c in found.comparisons}) > 1
    entries: dict[str, dict[str, str]] = {}
    for host, (_, found) in measured.items():
        name = CellNames(found)
        for c in found.comparisons:
            title = f"{name(c.cell)}, {c.metric}" + f": {c.candidate}" * several
            entries.setdefault(plain(title), {})[host] = _ratio(c)
    rows = [[title, *(row.get(host, "-") for host in measured)] for title, row in entries.items()]
    return [["", *map(plain, measured)], *rows] if rows else []


def _ratio(c: Comparison) -> str:
    if c.change_pct is None:
        return c.verdict
    if c.low_pct is None or c.high_pct is None:
        return f"{pct(c.change_pct)} {c.verdict}"
    return f"{pct(c.change_pct)} ({bounds(c.low_pct, c.high_pct)}) {c.verdict}"


def _document(
    job: str, own: Mapping[str, dict[str, list[dict[str, object]]]], absent: Mapping[str, str]
) -> str:
    statuses = {str(each["status"]) for each in own.values()} | {"failed" for _ in absent}
    whole = {
        # No run holds them all, so this is the first host's. Each host's is under `hosts`.
        "run": next((each["run"] for each in own.values()), job),
        "job": job,
        "status": statuses.pop() if len(statuses) == 1 else "partial",
        **{
            key: [row | {"host": host} for host, each in own.items() for row in each[key]]
            for key in ("comparisons", "samples")
        },
        "hosts": {
            **{
                host: {k: v for k, v in each.items() if k != "samples"}
                for host, each in own.items()
            },
            **{host: {"status": "failed", "state": state} for host, state in absent.items()},
        },
    }
    return json.dumps(whole, indent=2) + "\n"


def _rows(own: Mapping[str, str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, (host, table) in enumerate(own.items()):
        heading, *rows = csv.reader(io.StringIO(table))
        writer.writerows([] if number else [["host", *heading]])
        writer.writerows([host, *row] for row in rows)
    return text.getvalue()
