"""A report to paste into a pull request: verdicts first, the figures folded away."""

import re
from collections.abc import Iterable, Sequence

from pipeline.analysis import Analysis, Comparison
from pipeline.model.run import Run
from pipeline.reports import sections
from pipeline.reports.layout import page
from pipeline.reports.wording import CellNames, outcome, pct, plain, remarks, summary_lines

# An underscore inside a word has no meaning in Markdown, and test names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# GitHub makes mentions and links of these even when they are escaped.
_LINKS = re.compile(r"(@|#(?=\d)|:(?=//)|\bwww(?=\.))")
_WORD_JOINER = "&#8288;"


def render(run: Run, analysis: Analysis) -> str:
    name = CellNames(analysis)
    blocks: list[list[str]] = []
    for variant in run.variants[1:]:
        if own := [c for c in analysis.comparisons if c.candidate == variant.name]:
            headings = ["Test", "Verdict", "Server CPU/query", "p95 latency"]
            blocks += [
                [f"### {_text(variant.name)} against {_text(own[0].baseline)}"],
                _table(headings, [_verdict_row(c, name) for c in own], labels=2),
            ]
    if analysis.comparisons:
        blocks.append([sections.confidence(run, analysis)])
    blocks += [[_text(line)] for line in summary_lines(analysis.summaries, name)]

    headings, rows = sections.figure_rows(analysis)
    figures = _table(
        ["Test", "Variant", *map(_text, headings)],
        [[_text(name(f.cell)), _text(f.variant), *entries] for f, entries in rows],
        labels=2,
    )
    if not rows:
        blocks.append(["No round was finished."])
    elif not analysis.comparisons:
        blocks.append(figures)
    for title, items in (
        ("Failed or not measured", sections.problems(run, analysis)),
        ("Warnings", [caveat.message for caveat in analysis.warnings]),
    ):
        if items:
            blocks += [[f"**{title}**"], [f"- {_text(item)}" for item in items]]
    if rows and analysis.comparisons:
        blocks += [["<details><summary>Figures</summary>"], figures, ["</details>"]]
    servers = [(role, sections.described(variant)) for role, variant in sections.roles(run)]
    facts = [*sections.header(run, analysis), *servers]
    blocks += [["**Measured**"], [f"- {label}: {_text(text)}" for label, text in facts]]
    return page(blocks)


def _text(text: str) -> str:
    pieces = _LINKS.split(plain(text))
    escaped = [_MARKUP.sub(r"\\\g<0>", piece) for piece in pieces]
    return "".join(piece + _WORD_JOINER * (index % 2) for index, piece in enumerate(escaped))


def _verdict_row(comparison: Comparison, name: CellNames) -> list[str]:
    verdict = _text(outcome(comparison))
    if comparison.verdict in ("faster", "slower"):
        verdict = f"**{verdict}**"
    beside = (comparison.server_cpu_change_pct, comparison.latency_p95_change_pct)
    return [
        _text(name(comparison.cell)),
        "; ".join([verdict, *remarks(comparison)]),
        *("-" if change is None else pct(change) for change in beside),
    ]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> list[str]:
    rule = ["---" if index < labels else "--:" for index in range(len(headings))]
    return [f"| {' | '.join(row)} |" for row in (headings, rule, *rows)]
