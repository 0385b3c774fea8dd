"""A report to paste into a pull request: verdicts first, the figures folded away."""

import re
from collections.abc import Iterable, Sequence

from pipeline.analysis import Analysis, Comparison, Group, asked_metrics
from pipeline.model.history import History
from pipeline.model.run import Run
from pipeline.model.sample import Caveat
from pipeline.reports import digests, history_rows, overview, parts, phrases, sections, withheld
from pipeline.reports.layout import page
from pipeline.reports.phrases import CellNames, outcome, pct, plain, remarks, summary_lines

# An underscore inside a word has no meaning in Markdown, and test names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# GitHub makes mentions and links of these even when they are escaped.
_LINKS = re.compile(r"(@|#(?=\d)|:(?=//)|\bwww(?=\.))")
_WORD_JOINER = "&#8288;"


def render(run: Run, analysis: Analysis) -> str:
    name = CellNames(analysis)
    blocks = foremost(analysis.warnings) + (_history(run.history) if run.history else [])
    for found in overview.overviews(analysis):
        judged = asked_metrics.apart(analysis)[found.metric]
        own = [c for c in judged.comparisons if c.candidate == found.candidate]
        every = _verdicts(list(filter(parts.worth_a_line, own)), analysis, name)
        names = map(escaped, (found.candidate, found.baseline, found.metric))
        blocks.append([f"### {phrases.against(*names)}"])
        if overview.is_table(analysis):
            blocks += [
                [f"**Result: {escaped(found.headline)}.** {escaped(found.overall)}"],
                _brief("Case", found.cases, name),
            ]
            blocks += [
                _brief("Standing out", found.outstanding, name),
                *([t] for t in found.tallies),
            ]
            blocks += _folded("Every cell", [every])
        else:
            groups = [case for case in found.cases if isinstance(case, Group)]
            blocks += [every, _brief("Case", groups, name)]
            blocks.append([tally] if (tally := parts.tally(own)) else [])
    for ranking in digests.tables(run, analysis):
        blocks += [[f"**{escaped(ranking.title)}**"], _digests(ranking.first)]
        if rest := ranking.rows[len(ranking.first) :]:
            blocks += _folded("The other digests", [_digests(rest)])
    if analysis.comparisons and (confidence := sections.confidence(run, analysis)):
        blocks.append([confidence])
    blocks += [[escaped(line)] for line in summary_lines(analysis.summaries, name)]
    blocks += _listed(sections.SUSTAINED, sections.sustained(analysis))

    figures = [
        tabulated(
            ["Test", "Variant", *headings],
            [[name(f.cell), f.variant, *entries] for f, entries in rows],
            labels=2,
        )
        for headings, rows in sections.figure_tables(analysis)
    ]
    if not any(f.rounds for f in analysis.figures) and not run.history:
        blocks.append(["No round was finished."])
    elif not analysis.comparisons:
        blocks += figures
    for title, items in sections.notices(run, analysis).items():
        blocks += _listed(title, items)
    if figures and analysis.comparisons:
        blocks += _folded("Figures", figures)
    for table in parts.tables(run, analysis):
        blocks += _folded(f"All {table.noun}s", [[escaped(table.title)], _parts(table, name)])
    facts = [*sections.header(run, analysis), *sections.servers(run)]
    return page([*blocks, *_listed("Measured", [f"{label}: {text}" for label, text in facts])])


def _brief(title: str, comparisons: Sequence[Comparison], name: CellNames) -> list[str]:
    rows = []
    for c in comparisons:
        verdict, *said = map(escaped, overview.answer(c))
        verdict = f"**{verdict}**" if c.changed else verdict
        rows.append([escaped(name.of(c)), "; ".join([verdict, *said])])
    return _marked_up([title, "Verdict"], rows, labels=2) if rows else []


def _verdicts(comparisons: Sequence[Comparison], analysis: Analysis, name: CellNames) -> list[str]:
    beside = {
        "Server CPU/query": [c.server_cpu_change_pct for c in comparisons],
        "p95 latency": [c.latency_p95_change_pct for c in comparisons],
    }
    beside = {title: known for title, known in beside.items() if set(known) - {None}}
    rows = []
    for comparison, *changes in zip(comparisons, *beside.values(), strict=True):
        verdict = escaped(outcome(comparison))
        if comparison.changed:
            verdict = f"**{verdict}**"
        cell = name.brief(comparison.cell) if comparison.within else name(comparison.cell)
        said = "; ".join([verdict, *map(escaped, remarks(comparison, analysis.figures))])
        rows.append(
            [escaped(cell), said, *("-" if each is None else pct(each) for each in changes)]
        )
    return _marked_up(["Test", "Verdict", *beside], rows, labels=2)


def _parts(table: parts.Table, name: CellNames) -> list[str]:
    rows = [
        [name.brief(row.sides[0].cell), *row.entries]
        + [_with_reason(row.comparison) if row.comparison else "-"] * table.compares
        for row in table.rows
    ]
    return tabulated([table.noun, *table.headings] + ["verdict"] * table.compares, rows, labels=1)


def _digests(rows: Sequence[digests.Row]) -> list[str]:
    headings = ["Digest", "Statement", "Remark", *digests.HEADINGS]
    return tabulated(headings, ([r.id, r.statement, r.remark, *r.entries] for r in rows), labels=3)


def _with_reason(c: Comparison) -> str:
    # `tabulated` escapes the stars of its figures itself.
    reason = escaped(c.reason or "").replace(r"\*", "*")
    return "; ".join(filter(None, (outcome(c), reason)))


def foremost(warnings: Iterable[Caveat]) -> list[list[str]]:
    return [[f"> **Warning:** {escaped(each.message)}"] for each in withheld.foremost(warnings)]


def _history(history: History) -> list[list[str]]:
    whole, *found = history_rows.findings(history)
    blocks = [[f"### {escaped(whole)}"], bullets(found)]
    for title, points in history_rows.series(history).items():
        rows = [
            [
                history_rows.short(p),
                p.date[:10],
                history_rows.subject(p),
                *history_rows.figures(p),
                "change point" * p.change_point,
            ]
            for p in points
        ]
        table = tabulated(["Commit", "Date", "Subject", "Change", "Interval", ""], rows, labels=3)
        blocks += _folded("Commits", [[escaped(title)], table])
    return blocks + _listed("Not measured", history_rows.gaps(history))


def _listed(title: str, items: Sequence[str]) -> list[list[str]]:
    return [[f"**{escaped(title)}**"], bullets(items)] if items else []


def _folded(summary: str, blocks: Sequence[list[str]]) -> list[list[str]]:
    return [[f"<details><summary>{summary}</summary>"], *blocks, ["</details>"]]


def bullets(items: Iterable[str], marker: str = "-") -> list[str]:
    return [f"{marker} {escaped(item)}" for item in items]


def escaped(text: str) -> str:
    pieces = _LINKS.split(plain(text))
    safe = [_MARKUP.sub(r"\\\g<0>", piece) for piece in pieces]
    return "".join(piece + _WORD_JOINER * (index % 2) for index, piece in enumerate(safe))


def tabulated(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> list[str]:
    """The entries after the first `labels` are figures, whose only markup is a mark's star."""
    safe = (
        [*map(escaped, row[:labels]), *(entry.replace("*", r"\*") for entry in row[labels:])]
        for row in rows
    )
    return _marked_up(headings, safe, labels)


def _marked_up(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> list[str]:
    rule = ["---" if index < labels else "--:" for index in range(len(headings))]
    return [f"| {' | '.join(row)} |" for row in (headings, rule, *rows)]
