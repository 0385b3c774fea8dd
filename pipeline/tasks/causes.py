"""The commands that find why a cell changed, and since which commit."""

import contextlib
import math
import re

from pipeline import api
from pipeline.model.errors import InputError
from pipeline.model.flags import one, switch
from pipeline.model.units import counted
from pipeline.model.values import above_zero
from pipeline.system import cache_lock
from pipeline.tasks.common.flags import CellFlags, HostFlags, QueueFlags, RunFlags, SeriesFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ExplainFlags(RunFlags, CellFlags, HostFlags, QueueFlags):
    all: bool = switch("Explain every changed cell, and not just the clearest.")
    rounds: str | None = one(
        "Rounds for waits, and as many under perf; 0 for none, and no search for a remedy "
        "(default: 1 to 3, and 2 to 8).",
        "N",
    )
    time: str | None = one("A variant's time in each of those rounds (default: 1.5s under perf).")
    budget: str | None = one(
        "About how long to look for a remedy; 0 for not at all (default: 60s).", "TIME"
    )
    format: str | None = one("table (the default), markdown, json, or svg for the flame graph.")
    output: str | None = one("Write the explanation to this file.", "FILE")


@task(ExplainFlags)
def explain(asked: ExplainFlags, terminal: Terminal) -> None:
    """Look for a remedy for a changed cell, and rank what differs in it."""
    from pipeline.results import folder as runs
    from pipeline.tasks.common.explain_output import ExplainOutput

    output = ExplainOutput(asked.json, asked.format, asked.output, terminal)
    if asked.all and output.format == "svg":
        raise InputError("An SVG file holds one flame graph.", "Leave --all out.")
    names = (*asked.NAMES, "all", "rounds", "time", "budget", "no_queue")
    run, given = asked.run or "last", {name: getattr(asked, name) for name in names}
    with contextlib.suppress(InputError):  # the call names a wrong flag first, and then this
        run = runs.find(run).name
    made = api.explain(run, **given, progress=terminal)
    output.explained(runs.find(run), made)


class BisectFlags(SeriesFlags):
    good: str | None = one(
        "A revision from before the change, slowdown or gain, or a release such as "
        "conda:mysql-server=8.0.19.",
        "[SOURCE@]REV",
    )
    bad: str | None = one("A later revision or release that has the change.", "[SOURCE@]REV")
    budget: str | None = one("The most time to spend measuring one step (default: 10m).", "TIME")

    def revs(self) -> tuple[str, str]:
        if not ((self.good and self.bad) or self.server or self.experiment):
            remedy = "Give --good OLD and --bad NEW, or list the servers with --server."
            raise InputError("bisect needs both ends.", remedy)
        return self.good or "", self.bad or ""


@task(BisectFlags)
def bisect(asked: BisectFlags, terminal: Terminal) -> int:
    """Find the commit or release behind a change in one cell."""
    from pipeline.tasks.common.series_output import SeriesOutput
    from pipeline.workflows.commits.bisect import prepare

    plan, (good, bad), skip = asked.to_plan(), asked.revs(), asked.no_queue
    output = SeriesOutput(asked, terminal, plan.experiment.fail_on_regression)
    if not asked.plan:
        return output.of(
            lambda: api.bisect(plan, good=good, bad=bad, no_queue=skip, progress=terminal)
        )
    for note in plan.bundle_notes():
        terminal.note(note)
    with cache_lock.using():
        series, line = prepare(plan, good, bad, terminal)
    (cell,), steps = series.cells, math.ceil(math.log2(len(line) - 1))
    output.planned(
        {"commits": [commit.id for commit in line], "cell": vars(cell), "steps": steps},
        f"{counted(len(line) - 1, series.noun)} after {line[0].label}, up to {line[-1].label}.\n"
        f"{cell.case}, {counted(cell.threads, 'thread')}: the ends, about "
        f"{counted(steps, 'step')} and a confirmation, with about {steps + 2} "
        f"{'servers' if series.releases else 'builds'}.",
    )
    return 0


class HistoryFlags(SeriesFlags):
    range: str | None = one("The commits, or the conda: releases, after A, up to B.", "A..B")
    every: str | None = one("Measure only every Nth commit, counted from A, and the last.", "N")
    tags: bool = switch("Measure only the commits that have a tag.")
    reference: str | None = one("The revision that all are measured against (default: A).", "REV")
    retry: bool = switch("Try again the commits that did not build or run before.")
    rounds: str | None = one("The rounds for each commit (default: 10).", "N")
    budget: str | None = one(
        "In place of --rounds: measure each commit until decided, for at most this long.", "TIME"
    )

    def revs(self) -> tuple[str, ...]:
        """The two ends, and the reference."""
        # A source's path may hold two dots as well.
        found = re.fullmatch(r"(.*[^.])\.\.([^./].*)", self.range or "")
        if not found and (self.range or not (self.server or self.experiment)):
            remedy = "Give --range OLD..NEW, or list the servers with --server."
            raise InputError("history needs a range of two revisions.", remedy)
        if self.every is not None:
            above_zero("every", self.every)  # here, so that no host is asked first
        start, end = found.groups() if found else ("", "")
        return start, end, start if self.reference is None else self.reference


@task(HistoryFlags)
def history(asked: HistoryFlags, terminal: Terminal) -> int:
    """Measure commits or releases against one reference, and mark where it changes."""
    from pipeline.reports.phrases import plain
    from pipeline.tasks.common.series_output import SeriesOutput
    from pipeline.workflows.commits.history import CommitChoice, due, select

    plan, (start, end, reference) = asked.to_plan(), asked.revs()
    output = SeriesOutput(asked, terminal, plan.experiment.fail_on_regression)
    choice = CommitChoice(start, end, reference, int(asked.every or 1), asked.tags, asked.retry)
    if not asked.plan:
        skip = asked.no_queue
        return output.of(
            lambda: api.history(plan, **vars(choice), no_queue=skip, progress=terminal)
        )
    for note in plan.bundle_notes():
        terminal.note(note)
    with cache_lock.using():
        selection = select(plan, choice, terminal)
    left, cells = due(selection), selection.series.cells
    title = (
        f"{len(left)} of {counted(len(selection.chosen), selection.series.noun)} to measure "
        f"against {selection.reference.label}, in {counted(len(cells), 'cell')}."
    )
    output.planned(
        {"commits": [commit.id for commit in left], "cells": [vars(cell) for cell in cells]},
        "\n".join([title, *(f"  {each.label} {plain(each.subject)}" for each in left)]),
    )
    return 0
