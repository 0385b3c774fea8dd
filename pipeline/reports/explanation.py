"""Explanations. Each leads with a few lines, and none repeats a statement or a plan."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten

from pipeline.analysis.evidence.figures import shown
from pipeline.model.explanation import MEASURED, Evidence, Explanation, Wait
from pipeline.model.units import counted
from pipeline.reports import remedies
from pipeline.reports.blocks import Block, Details, Entry, Flame, Items, Kind, Paragraph, Row, Table
from pipeline.reports.json_document import dumped
from pipeline.reports.phrases import joined

_CAUTION = "This is evidence, and no proof of a cause. The most telling comes first."
# Of each kind. The others are folded away.
_MOST_SHOWN = {"function": 5, "counter": 5, "variable": 6, "commit": 12}
_HEADINGS = ("Evidence", "baseline", "candidate")
_TWO_LINES = 140


def blocks(explanations: Sequence[Explanation], first: Kind = "headline") -> list[Block]:
    found: list[Block] = []
    printed: set[tuple[str, str]] = set()
    statements = [each.statement for each in explanations if each.statement]
    for e in explanations:
        title = f"{e.candidate} against {e.baseline} in {e.cell}"
        found += [
            Paragraph(f"{joined(title, e.outcome, between=': ')}. {_cure(e)}".strip(), first),
            *remedies.blocks(e, e.cell.case),
            Paragraph(_most_telling(e)),
            *_evidence([_once(each, statements, printed) for each in _with_plan(e)]),
            _split(e),
            Items("", [*[_CAUTION] * (_finding(e) == _CAUTION), *_accounted(e), *_notes(e)]),
            Flame(e),
        ]
        first = "plain"
    return found


def _cure(e: Explanation) -> str:
    error = f"It fails: {e.error}." * (e.error not in e.outcome)
    return joined(error, remedies.sentence(e), between=" ")


def _most_telling(e: Explanation) -> str:
    if not (best := next((each for each in e.evidence if each.kind in MEASURED), None)):
        return _finding(e)
    if e.outcome and not e.changed:
        return "The run has not shown this cell to change, so what follows may explain nothing."
    what = "a query plan changed" if best.kind == "plan" else f"the {best.kind} {best.name}"
    what = {"lock": f"the wait for {best.name}", "path": f"the calls under {best.name}"}.get(
        best.kind, what
    )
    if best.kind != "plan" and not best.baseline:  # such as a change in most functions
        return shorten(f"Most telling: {best.name}. {best.text}", _TWO_LINES, placeholder=" ...")
    figures = f", {best.baseline} -> {best.candidate}" * (best.kind != "plan")
    return shorten(f"Most telling: {what}{figures}.", _TWO_LINES, placeholder=" ...")


def _finding(e: Explanation) -> str:
    if any(evidence.kind in MEASURED for evidence in e.evidence):
        return _CAUTION
    if e.evidence:
        return "Nothing stands out in what was measured. The variants do differ in this:"
    return "Nothing stands out: nothing that was looked at differs beyond its noise."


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
    if listed("function") and (count := sum(new - old for old, new in e.instructions.values())):
        yield (
            f"The functions account for {share(listed('function'), count)} of the change, which "
            f"is {shown(count, 'instructions', '+')} an event."
        )
    if listed("function") and cpu:
        yield (
            f"The functions account for {share(listed('function'), cpu)} of the change in the "
            f"server's CPU time, which is {shown(cpu, 'us', '+')} {e.per} under perf."
        )


def _with_plan(e: Explanation) -> Sequence[Evidence]:
    """A digest's statement and plans are shown also if they did not change."""
    if not e.statement or any(each.kind == "plan" for each in e.evidence):
        return e.evidence
    old, new = (joined(*(steps[n] for steps in e.plans), between="; then ") for n in (0, 1))
    return [Evidence("plan", e.statement, old, new), *e.evidence]


def _once(e: Evidence, statements: Sequence[str], printed: set[tuple[str, str]]) -> Evidence:
    """Without the statement and the plans that were `printed`. A digest's id stands before its."""
    statement = next((each for each in statements if e.name.endswith(each)), e.name)

    def once(text: str, again: str) -> str:
        is_new = (statement, text) not in printed
        printed.add((statement, text))
        return text if is_new or not text else again

    if e.kind != "plan":
        return e
    name = e.name.removesuffix(statement) + once(statement, "as above")
    old = once(e.baseline, "as above")
    new = "the same" * bool(old) if e.candidate == e.baseline else once(e.candidate, "as above")
    return replace(e, name=name, baseline=old, candidate=new)


def _evidence(evidence: Sequence[Evidence]) -> Iterator[Block]:
    seen, rows = Counter[str](), dict[bool, list[Row]]({True: [], False: []})
    for e in evidence:
        seen[e.kind] += 1
        row = Row(e.kind, [Entry(e.baseline), Entry(e.candidate)], code=e.name, note=e.text)
        rows[seen[e.kind] <= _MOST_SHOWN.get(e.kind, seen[e.kind])].append(row)
    yield Table("", _HEADINGS, rows[True], "records")
    rest = [counted(seen[k] - n, f"more {k}") for k, n in _MOST_SHOWN.items() if seen[k] > n]
    more = Table("", _HEADINGS, rows[False], "records")
    yield Details("More evidence", [more], f"--json also has {', '.join(rest)}.")


def _split(e: Explanation) -> Table:
    rows = [
        Row(
            name, [Entry(shown(before)), Entry(shown(after)), Entry(shown(after - before, "", "+"))]
        )
        for name, (before, after) in e.time_split.items()
    ]
    return Table("", ("An event's time, us", "baseline", "candidate", "change"), rows)


def _notes(e: Explanation) -> list[str]:
    apart = "perf slows both servers, and its rounds count toward no verdict."
    sampled = f"Functions were sampled in {counted(e.profile_rounds, 'round')}. {apart}"
    if e.instructions:
        sampled = (
            f"Instructions were counted in {counted(e.profile_rounds, 'further round')}. Each "
            "function's are its own for one event, and --json has those of all functions."
        )
    return [*[sampled] * bool(e.profile_rounds), *e.notes]


def document(run: str, explanations: Sequence[Explanation], graphs: Mapping[int, Path]) -> str:
    return dumped({"run": run, "explanations": entries(explanations, graphs)})


def entries(explanations: Sequence[Explanation], graphs: Mapping[int, Path]) -> list[object]:
    """`graphs` has the flame graph's file for those places in `explanations` that have one."""
    return [
        {
            **vars(e.cell),
            **{name: value for name, value in vars(e).items() if name not in ("cell", "stacks")},
            "summary": joined(
                e.outcome and f"{e.outcome}.", _cure(e), _finding(e), *_accounted(e), between=" "
            ),
            "flame_graph": str(graphs[place]) if place in graphs else None,
        }
        for place, e in enumerate(explanations)
    ]
