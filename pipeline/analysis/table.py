"""The analysis of a whole run: every comparison, what is still undecided, and the warnings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median

from pipeline.analysis import conditions, mixes, rates, setups, trends, work
from pipeline.analysis.findings import Finding
from pipeline.analysis.intervals import ALPHA, Method
from pipeline.analysis.result import Analysis, Comparison
from pipeline.analysis.series import Series, Table, collect, mark_different_counts
from pipeline.analysis.summary import summarise
from pipeline.analysis.verdicts import compare
from pipeline.model.run import Run
from pipeline.model.sample import Caveat, Cell

NOT_INTERLEAVED = Caveat(
    "not-interleaved",
    "These runs were not interleaved. Whatever changed on the machine between them counts as"
    " a difference between the variants, and the intervals do not allow for it. For a verdict"
    " to rely on, give both variants to one `bench`.",
)


def analyse(run: Run, share: float = 1) -> Analysis:
    """Each candidate against the first variant, round by round.

    A run that is a part of an experiment has only a `share` of the allowed error.
    """
    origins = {variant.name: run for variant in run.variants}
    return analyse_table(run, collect(run), origins, ALPHA * share)


def analyse_table(
    run: Run, table: Table, origins: Mapping[str, Run], alpha: float = ALPHA
) -> Analysis:
    """`origins` gives the run that measured each variant. Only those of one run are paired."""
    names = list(origins)
    if not names:
        return Analysis(warnings=tuple(dict.fromkeys(run.warnings)), undecided=tuple(table))
    mark_different_counts(table)
    first = origins[names[0]]
    paired = [name for name in names[1:] if origins[name] is first and first.interleaved]
    all_paired = len(paired) == len(names) - 1
    # The parts of a case are compared, but are no reason to go on, and weigh on no summary.
    whole = [cell for cell, row in table.items() if not any(s.within for s in row.values())]
    pairs = [
        (row[names[0]], row[name])
        for row in table.values()
        for name in names[1:]
        if names[0] in row and name in row
    ]

    def compared(baseline: Series, candidate: Series) -> tuple[Comparison, bool]:
        method: Method = "welch"
        if candidate.variant in paired:
            method = "t" if len(baseline.attempted) == run.stopping.rounds else "sequence"
        # Bonferroni over the plan, so that no interval depends on how the other cells fared.
        return compare(baseline, candidate, method, alpha / len(pairs), run.stopping)

    checked = [
        work.Pair(old, new, new.variant in paired, lambda *sides: compared(*sides)[0].changed)
        for old, new in pairs
    ]
    other_work = list(work.check(checked, run.stopping.allow_different_work))
    comparisons, same_work, wanted = [], [], set()
    for baseline, candidate in pairs:
        if baseline.skipped and not baseline.good:
            continue
        comparison, unsettled = compared(baseline, candidate)
        comparisons.append(_timed(comparison, run))
        if not comparison.withheld:
            same_work.append(comparison)
        if unsettled:
            wanted.add(comparison.cell)

    comparisons = mixes.without_side_effects(comparisons, table)
    together = [pair for pair in pairs if pair[1].variant in paired]
    findings = [
        *([] if all_paired else [Finding(NOT_INTERLEAVED)]),
        *other_work,
        *rates.check(table),
        *map(Finding, run.warnings),
        *conditions.check(table, {name: origin.machine for name, origin in origins.items()}),
        *setups.check(run.variants, comparisons, run.samples),
        *trends.check(table, together),
        *trends.lucky_rounds(together, comparisons),
    ]
    return Analysis(
        figures=tuple(
            replace(series.figures(all_paired), warnings=_concerning(findings, cell, name))
            for cell, row in table.items()
            for name, series in row.items()
        ),
        comparisons=tuple(
            replace(c, warnings=_concerning(findings, c.cell, c.baseline, c.candidate))
            for c in comparisons
        ),
        summaries=summarise(whole, names, same_work),
        warnings=tuple(dict.fromkeys(finding.caveat for finding in findings)),
        undecided=tuple(
            cell
            for cell in whole
            if run.interleaved
            and _needs_rounds(list(table[cell].values()), run.stopping.rounds, cell in wanted)
        ),
        gate_status=_gate_status(names[1:], comparisons),
    )


def _timed(comparison: Comparison, run: Run) -> Comparison:
    seconds = run.round_seconds.get(comparison.cell)
    if comparison.more_rounds is None or not seconds:
        return comparison
    # The median, as a first round also pays for preparing the data.
    return replace(comparison, more_seconds=comparison.more_rounds * median(seconds))


def _needs_rounds(row: Sequence[Series], rounds: int | None, wanted: bool) -> bool:
    done = max((len(series.attempted) for series in row), default=0)
    if rounds is None:
        return wanted or done == 0
    return done < rounds and not all(series.given_up for series in row)


def _concerning(findings: Iterable[Finding], cell: Cell, *variants: str) -> tuple[Caveat, ...]:
    return tuple(dict.fromkeys(f.caveat for f in findings if f.concerns(cell, *variants)))


def _gate_status(candidates: Sequence[str], comparisons: Sequence[Comparison]) -> int:
    states = {c.regression for c in comparisons if c.regression == "shown" or not c.within}
    if "shown" in states:
        return 3
    uncompared = set(candidates) - {comparison.candidate for comparison in comparisons}
    return 4 if "open" in states or uncompared else 0
