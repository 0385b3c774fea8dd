"""Tells the reader of an earlier run where today's rule judges it otherwise than the first did."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline.analysis import verdicts
from pipeline.analysis.estimates import Pair
from pipeline.analysis.findings import Finding, about_cells
from pipeline.analysis.result import Comparison
from pipeline.model.run import RULE


def differences(
    compared: Mapping[Pair, Comparison], alpha: float, margin: float
) -> Iterator[Finding]:
    """By the first rule each comparison had only its own rounds, and an equal share, `alpha`."""

    def differs(pair: Pair, c: Comparison) -> bool:
        then = verdicts.estimate_alone(pair.baseline, pair.candidate, pair.method, alpha)
        if not then or c.failures or c.withheld:
            return False
        verdict = verdicts.verdict_of(then, margin, verdicts.direction(c.metric))
        failed_gate = verdict == "slower" and abs(then.change_pct) >= margin
        return verdict != c.verdict or failed_gate != (c.regression == "shown")

    yield from about_cells(
        "rule-changed",
        [(c.cell, c.candidate) for pair, c in compared.items() if differs(pair, c)],
        f"These verdicts follow rule {RULE}, by which cells share their noise and a regression"
        " must exceed half the margin. The run was made under rule 1, which judged it otherwise.",
        "Its samples are unchanged.",
    )


def lucky_rounds(pairs: Sequence[object], comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    """Kept for programs that call it. It warned of a verdict that would not stand with the table's
    usual spread, and there is none now that every interval allows for that spread."""
    return iter(())
