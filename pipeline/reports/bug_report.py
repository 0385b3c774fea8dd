"""A reproduction as the two files that go into a bug tracker. Neither needs sqldyno."""

import re
from collections.abc import Iterator
from dataclasses import replace
from textwrap import shorten

from pipeline.analysis.series import OWN_LATENCY
from pipeline.model.reproduction import Outcome, Reproduction
from pipeline.model.server_names import title
from pipeline.reports import markdown, phrases, remedies
from pipeline.reports.blocks import Block, Entry, Paragraph, Row, Section, Table
from pipeline.reports.phrases import joined, plain

SQL, REPORT = "repro.sql", "report.md"
_LONGEST_STATEMENT, _LONGEST_FILE = 2000, 10_000


def files(found: Reproduction) -> dict[str, str]:
    baseline, candidate = map(_without_folders, (found.baseline, found.candidate))
    found = replace(found, baseline=baseline, candidate=candidate, culprit=_short(found.culprit))
    return {SQL: _sql(found), REPORT: markdown.render(list(_blocks(found)))}


def _short(text: str) -> str:
    """The folders of this machine mean nothing to the reader, and may name its users."""
    return re.sub(r"(?<![\w.])~?(/[^/\s:,]+)+/", "", text)


def _without_folders(side: Outcome) -> Outcome:
    facts, build = side.variant, side.variant.build or {}
    flags = list(map(_short, build.get("flags", {}).get("cxx", ())))
    facts = replace(
        facts, name=_short(facts.name), env={k: _short(v) for k, v in facts.env.items()}
    )
    facts = replace(facts, build=build | {"flags": {"cxx": flags}})
    return replace(
        side, variant=facts, options=tuple(map(_short, side.options)), error=_short(side.error)
    )


def _names(found: Reproduction) -> list[str]:
    """Two builds or configurations of one version go by their variants' names too."""
    own = (found.baseline.variant, found.candidate.variant)
    names = [title(variant) for variant in own]
    return [f"{title(v)} ({v.name})" for v in own] if names[0] == names[1] else names


def headline(found: Reproduction) -> str:
    old, new = _names(found)
    if found.is_verified and found.factor:
        slower = phrases.than(100 * (found.factor - 1), OWN_LATENCY)
        return f"On {new}, this statement {slower} on {old}."
    if found.is_verified:
        return f"On {new}, this statement fails: {found.candidate.error}. It works on {old}."
    data = "made-up data" if found.could_try_real_data else "a file of its own"
    what = "failure" if found.run_factor is None else "slowdown"
    seen = ""
    if found.factor and found.run_factor:
        seen = f" The factor is {found.factor:.3g}, against {found.run_factor:.3g} in the run."
    error = found.baseline.error or found.candidate.error
    seen = seen or f" The file failed: {error.rstrip('.')}." * bool(error)
    return f"This is NOT a reproduction: the {what} did not survive in {data}.{seen}"


def _sql(found: Reproduction) -> str:
    lines = [
        headline(found),
        "Run it on a test server with any client: mysql --comments < repro.sql",
    ]
    for name, side in zip(_names(found), (found.baseline, found.candidate), strict=True):
        lines.append(f"{name}: {_result(side)}, with {' '.join(side.options) or 'default options'}")
    return "".join(f"-- {plain(line)}\n" for line in lines) + found.sql


def _result(side: Outcome) -> str:
    if side.milliseconds:
        return phrases.amount(side.milliseconds, OWN_LATENCY)
    return side.error or "no error"


def _blocks(found: Reproduction) -> Iterator[Block]:
    sides, names = (found.baseline, found.candidate), _names(found)
    yield Paragraph(headline(found), "headline")
    yield Paragraph(shorten(found.statement, _LONGEST_STATEMENT, placeholder=" ..."), "commands")
    facts = {
        "Result": map(_result, sides),
        "Options": (" ".join(side.options) or "the defaults" for side in sides),
        "Environment": (joined(*map("=".join, side.variant.env.items())) for side in sides),
        "Revision": ((side.variant.build or {}).get("revision", "") for side in sides),
        "Compiler flags": (
            " ".join((s.variant.build or {}).get("flags", {}).get("cxx", ())) for s in sides
        ),
    }
    rows = [Row(label, [Entry(text) for text in own]) for label, own in facts.items()]
    yield Table(
        "", ("", *names), [row for row in rows if any(e.text for e in row.entries)], "records"
    )
    yield Section("culprit", "Since when", [Paragraph(found.culprit)])
    plans = [
        block
        for name, side in zip(names, sides, strict=True)
        if side.plan
        for block in (Paragraph(f"{name}:"), Paragraph(side.plan, "commands"))
    ]
    yield Section("plans", "Plans", plans)
    if found.cure:
        said = Paragraph("This was measured on the original workload." * bool(found.cure.remedies))
        own = [] if found.cure.remedies else [Paragraph(remedies.sentence(found.cure))]
        yield Section(
            "remedy",
            "Remedy",
            [said, *own, *remedies.blocks(found.cure, found.case, in_a_terminal=False)],
        )
    yield Section("repeat", "How to repeat", list(_repeating(found)))


def _repeating(found: Reproduction) -> Iterator[Block]:
    prints = "It prints the statement's quickest time, by the server's own clock."
    data = "Its rows are real ones." if found.has_real_data else "Its rows are made up."
    yield Paragraph(
        joined(
            f"Run {SQL} on each server. It makes a database of its own.",
            prints * (found.run_factor is not None),
            data,
            f"The results above are from the plain client on two new servers, on {found.machine}.",
            f"In the original workload, the verdict on {found.case} was: {found.verdict}.",
            between=" ",
        )
    )
    yield Paragraph(found.sql * (len(found.sql) < _LONGEST_FILE), "commands")
