"""How the answers that two variants gave to a digest's statements differ."""

from collections.abc import Mapping

from pipeline.analysis.evidence import plans
from pipeline.model.digest import Answer, Observed

# By the place of the statement in the replay.
Answers = Mapping[int, Answer]


def observed(
    own: Answers, baseline: Answers, again: Answers, rows_examined: float | None, name: str
) -> Observed:
    """`name` is the baseline's, and `again` its answers in a second replay, if there was one."""
    pairs = [
        (before, answer.plan)
        for place, answer in own.items()
        if answer.plan is not None and place in baseline
        if (before := baseline[place].plan) is not None
    ]
    changed = [after for before, after in pairs if plans.shape(before) != plans.shape(after)]
    first = next((answer.plan for answer in own.values() if answer.plan is not None), None)
    shown = changed[0] if changed else first
    return Observed(
        rows_examined,
        () if shown is None else tuple(plans.steps(shown)),
        next((answer.error for answer in own.values() if answer.error), ""),
        bool(changed) if pairs and own is not baseline else None,
        fault(own, baseline, again, name),
        any(bool(a.error) != bool(baseline.get(place, a).error) for place, a in own.items()),
    )


def fault(own: Answers, baseline: Answers, again: Answers, name: str) -> str:
    """In words, or nothing. What the baseline itself does not repeat is no fault of another."""
    pairs = [(baseline[place], answer) for place, answer in own.items() if place in baseline]
    of = f"of {len(pairs):,} executions"
    if failed := [new.error for old, new in pairs if new.error and not old.error]:
        return f"fails in {len(failed):,} {of}: {failed[0]}"
    if failed := [old.error for old, new in pairs if old.error and not new.error]:
        return f"fails only on {name}, in {len(failed):,} {of}: {failed[0]}"
    for aspect in ("rows", "content", "order"):
        if not repeats(baseline, again, aspect):
            break
        differing = [pair for pair in pairs if len({getattr(a, aspect) for a in pair}) > 1]
        for old, new in differing[:1]:
            what = {
                "rows": f"gives another number of rows ({new.rows:,} against {old.rows:,})",
                "content": "returns other rows",
                "order": "returns its rows in another order",
            }
            ties = ", perhaps as its ORDER BY has ties" * (new.may_tie and aspect != "rows")
            return f"{what[aspect]} in {len(differing):,} {of}{ties}"
    return ""


def repeats(baseline: Answers, again: Answers, aspect: str) -> bool:
    both = ((answer, again[place]) for place, answer in baseline.items() if place in again)
    return all(getattr(one, aspect) == getattr(other, aspect) for one, other in both)


def always_fails(own: Answers) -> Answer | None:
    """The first answer, if there is nothing but errors."""
    return next(iter(own.values()), None) if all(each.error for each in own.values()) else None
