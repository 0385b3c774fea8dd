"""The verdict of a whole run in a sentence."""

from collections.abc import Sequence

from pipeline.analysis import Analysis, Comparison
from pipeline.model.run import Run
from pipeline.model.units import counted
from pipeline.reports import history_rows, parts
from pipeline.reports.phrases import CellNames, bounds, grouped, level, pct


def sentences(run: Run, analysis: Analysis) -> list[str]:
    """The headline, and then what goes with it."""
    own = _of_results(run, analysis) if analysis.figures or not run.history else []
    return [*history_rows.findings(run.history), *own] if run.history else own


def _of_results(run: Run, analysis: Analysis) -> list[str]:
    name = CellNames(analysis)
    measured = [f for f in analysis.figures if f.rounds]
    measured = [f for f in measured if not f.within] or measured
    if not measured:
        return ["No round was finished."]
    if len(run.variants) == 1:
        first = measured[0]
        what = f"was measured in {counted(len(measured), 'cell')}"
        if len(measured) == 1:
            figure = f"took {level(first)}"
            if first.metric != "seconds":
                figure = f"reached {level(first)} {first.metric}"
            what = f"{figure} in {name(first.cell)}"
        return [f"{first.variant} {what}.", "There is one variant, so nothing is compared."]
    whole = [c for c in analysis.comparisons if not c.within]
    if all(c.change_pct is None for c in whole):
        return [parts.tally(analysis.comparisons) or "No verdict: no round can be compared."]
    candidates = grouped(analysis.comparisons, lambda c: c.candidate)
    said = [
        f"{_about(cases, run, analysis, name)} {parts.tally(own)}".strip()
        for own in candidates.values()
        if (cases := [c for c in own if not c.within])
    ]
    if len(said) == 1:
        tally = parts.tally(analysis.comparisons)
        return [_about(whole, run, analysis, name), *([tally] if tally else [])]
    baselines = {c.baseline for c in whole}
    count = f"{counted(len(said), 'candidate')} against {whole[0].baseline}"
    if len(baselines) > 1:
        count = f"{counted(len(baselines), 'run')}, each against its own baseline"
    return [f"{count}, in {counted(len(whole), 'comparison')}: {parts.counts(whole)}.", *said]


def _about(own: Sequence[Comparison], run: Run, analysis: Analysis, name: CellNames) -> str:
    first = own[0]
    if len(own) == 1:
        return _one(first, name(first.cell), run.stopping.margin_pct)
    whole = f"{first.candidate} against {first.baseline}, in {counted(len(own), 'cell')}"
    for verdict, word in (("slower", "loss"), ("faster", "gain")):
        if changed := [c for c in own if c.verdict == verdict]:
            most = max(changed, key=lambda c: abs(c.change_pct or 0))
            size = f"{pct(abs(most.change_pct or 0), '')}, in {name.brief(most.cell)}"
            return f"{whole}: {parts.counts(own)}; the largest {word} is {size}."
    means = (
        f"; mean speed {pct(s.speed_change_pct)} ({bounds(s.low_pct, s.high_pct)})"
        for s in analysis.summaries
        if s.candidate == first.candidate and s.speed_change_pct is not None and s.cells == len(own)
    )
    return f"{whole}: {parts.counts(own)}{next(means, '')}."


def _one(c: Comparison, cell: str, margin: float) -> str:
    if c.change_pct is None:
        return f"{c.candidate} could not be compared with {c.baseline} in {cell}."
    if c.verdict == "same":
        return f"{c.candidate} is as fast as {c.baseline}, within {margin:g}%, in {cell}."
    if c.verdict == "inconclusive":
        change = f"{c.metric} {pct(c.change_pct)} ({c.reason or bounds(c.low_pct, c.high_pct)})"
        return f"Inconclusive: {c.candidate} against {c.baseline} gives {change} in {cell}."
    near, far = (pct(end, "") for end in sorted((abs(c.low_pct or 0), abs(c.high_pct or 0))))
    size = f"{pct(abs(c.change_pct), '')} {c.verdict}"
    return f"{c.candidate} is {size} than {c.baseline} ({near} to {far}) in {cell}."
