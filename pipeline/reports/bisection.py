"""What a bisection found, and the steps that led there."""

import json
from dataclasses import asdict, dataclass

from pipeline.analysis import Comparison
from pipeline.analysis.bisection import Kind
from pipeline.analysis.likelihood import Role
from pipeline.model.explanation import Explanation
from pipeline.model.sample import Caveat, Cell
from pipeline.model.units import counted
from pipeline.reports import explanation, layout, withheld
from pipeline.reports.layout import labelled, listed, page, wrap
from pipeline.reports.markdown import bullets, escaped, foremost
from pipeline.reports.phrases import outcome, pct, plain, rounds
from pipeline.sources import Commit

_MOST_LISTED = 20
_ROLES = {"ends": "the ends", "step": "a step", "confirm": "a confirmation"}


@dataclass(frozen=True)
class BisectionStep:
    role: Role
    old: Commit
    new: Commit
    run: str = ""
    comparison: Comparison | None = None
    # The end that it is more like: good or bad.
    like: str | None = None
    skipped: Commit | None = None
    reason: str = ""


@dataclass(frozen=True)
class Conclusion:
    kind: Kind
    # The last commit before the change, and then those that may hold it.
    commits: tuple[Commit, ...]
    # The confirmation. For `spread`, one that showed a part of the change.
    shown_by: BisectionStep | None = None
    # The merges that brought these commits in, outermost first.
    merges: tuple[Commit, ...] = ()
    # The releases just before the culprit that could not be had, or measured.
    unavailable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bisection:
    cell: Cell
    finding: Conclusion
    steps: tuple[BisectionStep, ...]
    # The run whose report tells the most: the confirmation, or else the ends.
    run: str
    gate_status: int
    explanations: tuple[Explanation, ...] = ()
    # What was searched: commits, or releases.
    noun: str = "commit"


def step_line(step: BisectionStep) -> str:
    c = step.comparison
    if step.skipped or c is None:
        return plain(f"{(step.skipped or step.new).label} is skipped. {step.reason}")
    pair = f"{step.new.label} against {step.old.label}"
    if step.like:
        return f"{pair}: like the {step.like} end, {c.metric} {pct(c.change_pct or 0)}, {rounds(c)}"
    return f"{pair}, {_ROLES[step.role]}: {outcome(c)}"


def verdict(found: Bisection) -> str:
    finding, ends = found.finding, found.steps[0]
    noun = found.noun
    before, last = finding.commits[0].label, finding.commits[-1].label
    suspects = f"{counted(len(finding.commits) - 1, noun)} after {before}, up to {last}"
    shown = finding.shown_by
    effect = outcome(shown.comparison) if shown and shown.comparison else ""
    if finding.kind == "culprit" and noun == "release":
        doubt = ", ".join(finding.unavailable)
        doubt = f" The change may have come earlier, with {doubt}, which could not be had." * bool(
            doubt
        )
        first = f"{finding.commits[-1].rev} is the first bad release."
        return f"{first} Against {before}: {effect}.{doubt}"
    if finding.kind == "culprit":
        merge = len(finding.commits[-1].parents) > 1
        itself = " It is a merge, and what it brings in does not show that change alone." * merge
        return f"Commit {last} is the culprit. Against its parent {before}: {effect}.{itself}"
    if finding.kind == "range":
        return (
            f"No single commit is blamed: the change is among the {suspects}, which could not be "
            f"measured apart. Together: {effect}."
        )
    if finding.kind == "spread":
        part = (
            f" One part is {shown.new.label} against {shown.old.label}: {effect}." if shown else ""
        )
        return (
            f"No single {noun} is blamed: the change is spread over several of the {suspects}."
            f"{part} `sqldyno history` shows its course."
        )
    if finding.kind == "same":
        return f"No {noun} is blamed: the ends do not differ by more than the margin."
    if ends.comparison and (cause := withheld.cause(ends.comparison)):
        return f"No {noun} is blamed, as the two ends cannot be compared: {cause}."
    if len(found.steps) == 1:
        reason = ends.comparison and ends.comparison.reason
        advice = f"{reason}." if reason else "a larger --budget or --rounds may show one."
        return f"No {noun} is blamed: the ends show no clear difference; {advice}"
    return (
        f"No {noun} is blamed: fresh rounds did not confirm a change. If there is one, it is "
        f"among the {suspects}. A larger --budget or --rounds may find it."
    )


def _facts(found: Bisection) -> list[tuple[str, str]]:
    finding, ends = found.finding, found.steps[0]
    facts = [("Cell", str(found.cell)), ("Good", _named(ends.old)), ("Bad", _named(ends.new))]
    if ends.comparison:
        facts.append(("Ends", outcome(ends.comparison)))
    facts += [("Merged by", _named(merge)) for merge in finding.merges]
    if finding.kind == "culprit" and found.noun == "release":
        facts.append(("Culprit", finding.commits[-1].subject))
    elif finding.kind == "culprit":
        commit = finding.commits[-1]
        facts += [("Culprit", commit.id), ("Subject", commit.subject)]
        facts.append(("Author", f"{commit.author}, {commit.date[:10]}"))
    elif finding.kind == "range":
        suspects = finding.commits[1:]
        facts += [("Suspect", _named(commit)) for commit in suspects[:_MOST_LISTED]]
        if rest := suspects[_MOST_LISTED:]:
            facts.append(("Suspect", f"{len(rest)} more, which --json lists"))
    return [*facts, ("Report", f"sqldyno report --run {found.run}")]


def _named(commit: Commit) -> str:
    return f"{commit.label} {commit.subject}" if commit.date else commit.subject


def _warnings(found: Bisection) -> list[Caveat]:
    deciding = (step.comparison for step in (found.steps[0], found.finding.shown_by) if step)
    return list({w.code: w for c in deciding if c for w in c.warnings}.values())


def _other_warnings(found: Bisection) -> list[str]:
    return [caveat.message for caveat in withheld.others(_warnings(found))]


def text(found: Bisection) -> str:
    """It ends with the verdict, as the last lines are those that get read."""
    steps = [line for n, s in enumerate(found.steps, 1) for line in wrap(step_line(s), f"{n:2}. ")]
    why = explanation.text(found.explanations).strip().splitlines()
    ending = [
        labelled(_facts(found)),
        layout.foremost(_warnings(found)),
        wrap(verdict(found), rest=""),
    ]
    return page([["Steps:", *steps], why, listed("Warnings", _other_warnings(found)), *ending])


def markdown(found: Bisection) -> str:
    warnings = bullets(_other_warnings(found))
    return page(
        [
            [f"**{escaped(verdict(found))}**"],
            *foremost(_warnings(found)),
            bullets([f"{label}: {value}" for label, value in _facts(found)]),
            ["**Warnings**", "", *warnings] * bool(warnings),
            explanation.markdown(found.explanations).strip().splitlines(),
            ["<details><summary>Steps</summary>"],
            bullets(map(step_line, found.steps), "1."),
            ["</details>"],
        ]
    )


def document(found: Bisection) -> str:
    finding, shown = found.finding, found.finding.shown_by
    suspects = [asdict(commit) for commit in finding.commits[1:]] * (finding.kind != "same")
    steps = [
        asdict(step)
        | {"old": step.old.id, "new": step.new.id, "skipped": step.skipped and step.skipped.id}
        for step in found.steps
    ]
    fields = {
        "run": found.run,
        "status": "complete",
        "outcome": finding.kind,
        "verdict": verdict(found),
        **vars(found.cell),
        "culprit": suspects[-1] if finding.kind == "culprit" else None,
        "suspects": suspects,
        "unavailable": finding.unavailable,
        "merges": [asdict(merge) for merge in finding.merges],
        "ends": steps[0]["comparison"],
        "effect": asdict(shown.comparison) if shown and shown.comparison else None,
        "explanations": explanation.entries(found.explanations, {}),
        "warnings": [caveat.message for caveat in _warnings(found)],
        "steps": steps,
    }
    return json.dumps(fields, indent=2) + "\n"


FORMATS = {"table": text, "markdown": markdown, "json": document}
