"""Explanations as text, Markdown and JSON."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path

from pipeline.analysis.evidence.figures import shown
from pipeline.model.explanation import MEASURED, Evidence, Explanation, Wait
from pipeline.model.units import counted
from pipeline.reports.layout import GAP, WIDTH, bullets, page, row, widths, wrap
from pipeline.reports.markdown import escaped, tabulated
from pipeline.reports.phrases import plain

CAUTION = "This is evidence, and no proof of a cause. The most telling comes first."
# Of each kind, in the formats that people read.
_MOST_SHOWN = {"function": 5, "counter": 5, "variable": 6, "commit": 12}
SPLIT_HEADINGS = ("An event's time, us", "baseline", "candidate", "change")
PLAN_HEADINGS = ("Plan on the baseline", "Plan on the candidate")
_HEADINGS = ("Kind", "What", "Baseline", "Candidate", "Finding")


def title(explanation: Explanation) -> str:
    e = explanation
    return f"{e.candidate} against {e.baseline} in {e.cell}"


def summary(explanation: Explanation) -> str:
    """What to know before the list of evidence, also if that is empty."""
    e = explanation
    said = [f"{e.outcome[0].upper()}{e.outcome[1:]}."] if e.outcome else []
    if e.outcome and not e.changed:
        said.append("The run has not shown this cell to change.")
    if any(evidence.kind in MEASURED for evidence in e.evidence):
        said.append(CAUTION)
    elif e.evidence:
        said.append("Nothing stands out in what was measured. The variants do differ in this:")
    else:
        said.append("Nothing stands out: nothing that was looked at differs beyond its noise.")
    return " ".join([*said, *_accounted(e)])


def _accounted(e: Explanation) -> Iterator[str]:
    """How much of the difference the evidence accounts for."""

    def listed(kind: str) -> float:
        return sum(each.change or 0 for each in e.evidence if each.kind == kind)

    def share(part: float, whole: float) -> str:
        return "all" if part / whole >= 0.995 else f"{max(part / whole, 0):.0%}"

    whole = sum(new - old for share, (old, new) in e.time_split.items() if share != Wait.QUEUE)
    if listed("wait") and whole:
        yield f"The waits listed account for {share(listed('wait'), whole)} of the change in time."
    cpu = sum(stack.candidate_us - stack.baseline_us for stack in e.stacks)
    if listed("function") and cpu:
        yield (
            f"The functions account for {share(listed('function'), cpu)} of the change in the "
            f"server's CPU time, which is {shown(cpu, 'us', '+')} {e.per} under perf."
        )


def split_rows(explanation: Explanation) -> list[list[str]]:
    """Under SPLIT_HEADINGS."""
    return [
        [name, shown(before), shown(after), shown(after - before, sign="+")]
        for name, (before, after) in explanation.time_split.items()
    ]


def values(evidence: Evidence) -> str:
    """`1.2 us -> 3.4 us`, or nothing."""
    e = evidence
    return f"{e.baseline} -> {e.candidate}" if e.baseline or e.candidate else ""


def notes(explanation: Explanation) -> list[str]:
    said = list(explanation.notes)
    if rounds := explanation.profile_rounds:
        apart = "perf slows both servers, and its rounds count toward no verdict."
        said.insert(0, f"Functions were sampled in {counted(rounds, 'round')}. {apart}")
    return said


def _shown(explanation: Explanation) -> tuple[list[Evidence], list[str]]:
    """The evidence to list, and the notes."""
    seen, listed = Counter[str](), []
    for evidence in explanation.evidence:
        seen[evidence.kind] += 1
        if seen[evidence.kind] <= _MOST_SHOWN.get(evidence.kind, seen[evidence.kind]):
            listed.append(evidence)
    rest = [
        counted(seen[k] - most, f"more {k}") for k, most in _MOST_SHOWN.items() if seen[k] > most
    ]
    return listed, [*([f"--json also has {', '.join(rest)}."] if rest else []), *notes(explanation)]


def text(explanations: Sequence[Explanation]) -> str:
    blocks = []
    for explanation in explanations:
        listed, said = _shown(explanation)
        blocks += [
            [*wrap(f"{title(explanation)}:"), *wrap(summary(explanation), rest="")],
            wrap(explanation.statement, rest=""),
            _side_by_side(explanation.plans),
            [line for place, each in enumerate(listed, 1) for line in _entry(place, each)],
            _split(explanation),
            bullets(said),
        ]
    return page(blocks)


def _side_by_side(plans: Sequence[tuple[str, str]]) -> list[str]:
    width, lines = (WIDTH - GAP) // 2, []
    for steps in (PLAN_HEADINGS, *plans) if plans else ():
        sides = (textwrap.wrap(plain(step), width, subsequent_indent="  ") for step in steps)
        lines += [old.ljust(width + GAP) + new for old, new in zip_longest(*sides, fillvalue="")]
    return lines


def _split(explanation: Explanation) -> list[str]:
    if not (rows := split_rows(explanation)):
        return []
    left, *columns = widths(table := [list(SPLIT_HEADINGS), *rows])
    return [line for name, *entries in table for line in row(name, entries, left, columns)]


def _entry(place: int, evidence: Evidence) -> list[str]:
    e, indent = evidence, " " * 14
    first = f"{place:2}. {e.kind:10}"
    if len(f"{first}{e.name}: {values(e)}") <= 80 or not values(e):
        lines = wrap(": ".join(filter(None, [e.name, values(e)])), first, indent)
    else:
        lines = wrap(e.name, first, indent)
        for side, value in (("baseline", e.baseline), ("candidate", e.candidate)):
            lines += wrap(value, f"{indent}{side + ':':11}", indent + " " * 11)
    return lines + wrap(e.text, indent, indent)


def markdown(explanations: Sequence[Explanation]) -> str:
    blocks = []
    for explanation in explanations:
        listed, said = _shown(explanation)
        rows = [(e.kind, e.name, e.baseline, e.candidate, e.text) for e in listed]
        blocks += [
            [f"### {escaped(title(explanation))}"],
            [escaped(summary(explanation))],
            [escaped(explanation.statement)] * bool(explanation.statement),
            tabulated(PLAN_HEADINGS, explanation.plans, labels=2) if explanation.plans else [],
            tabulated(_HEADINGS, rows, labels=len(_HEADINGS)) if rows else [],
            tabulated(SPLIT_HEADINGS, split, labels=1)
            if (split := split_rows(explanation))
            else [],
            [f"- {escaped(note)}" for note in said],
        ]
    return page(blocks)


def document(run: str, explanations: Sequence[Explanation], graphs: Mapping[int, Path]) -> str:
    return json.dumps({"run": run, "explanations": entries(explanations, graphs)}, indent=2) + "\n"


def entries(explanations: Sequence[Explanation], graphs: Mapping[int, Path]) -> list[object]:
    """`graphs` has the flame graph's file for those places in `explanations` that have one."""
    return [
        {
            **vars(e.cell),
            **{name: value for name, value in asdict(e).items() if name not in ("cell", "stacks")},
            "summary": summary(e),
            "flame_graph": str(graphs[place]) if place in graphs else None,
        }
        for place, e in enumerate(explanations)
    ]
