"""The terminal report. It ends with the verdicts, as the last lines are those that get read."""

import textwrap
from collections.abc import Iterator
from itertools import groupby, product

from pipeline.analysis import Analysis, Comparison, asked_metrics
from pipeline.model.run import Run
from pipeline.model.units import counted
from pipeline.reports import digests, layout, overview, parts, phrases, sections, withheld
from pipeline.reports.layout import WIDTH, wrap
from pipeline.reports.phrases import CellNames, outcome, pct, plain, remarks, summary_lines

# A name that is this short gains nothing from a number in its place.
_SHORT_LABEL = 7
_EVERY_CELL = "For the figures of every cell, show this run with --format cells."
_LONGEST_CASE, _MOST_OUTSTANDING = 32, 8


def render(run: Run, analysis: Analysis) -> str:
    if not overview.is_table(analysis):
        return in_full(run, analysis)
    name = CellNames(analysis)
    return layout.page(
        [
            layout.labelled([*sections.header(run, analysis), *sections.servers(run)]),
            *layout.notices(run, analysis),
            layout.sustained(analysis),
            [*wrap(sections.confidence(run, analysis)), _EVERY_CELL],
            layout.foremost(analysis.warnings),
            *(_overview(each, name) for each in overview.overviews(analysis)),
            *map(_digests, digests.tables(run, analysis)),
            *layout.history(run),
        ]
    )


def _overview(found: overview.Overview, name: CellNames) -> list[str]:
    lines = _joined(wrap(f"{found.title}:"), [found.headline])
    lines += wrap(found.overall)
    labels = [f"  {plain(name.of(case))}" for case in found.cases]
    left = min(max(map(len, labels), default=0) + 1, _LONGEST_CASE)
    for label, case in zip(labels, found.cases, strict=True):
        lines += _joined(
            wrap(label, "  ") if len(label) >= left else [label.ljust(left)], overview.answer(case)
        )
    cells = ["Standing out:"] * bool(found.outstanding)
    for c in found.outstanding[:_MOST_OUTSTANDING]:
        cells += _joined(wrap(f"{name.brief(c.cell)}:", "  "), overview.answer(c))
    if more := found.outstanding[_MOST_OUTSTANDING:]:
        cells.append(f"  and {len(more)} more")
    return lines + cells + [line for tally in found.tallies for line in wrap(tally)]


def in_full(run: Run, analysis: Analysis) -> str:
    name = CellNames(analysis)
    tables = sections.figure_tables(analysis)
    widest = max((sum(_columns(*table)) for table in tables), default=0)
    labels = {variant.name: plain(variant.name) for variant in run.variants}
    servers = sections.servers(run)
    several = len(labels) > 1
    # Long names would push the figures off the screen, so the header gives them numbers.
    if several and 2 + max(map(len, labels.values())) > max(WIDTH - widest, _SHORT_LABEL):
        labels = {variant: f"[{index}]" for index, variant in enumerate(labels, 1)}
        servers = [
            (f"{role} {label}", text)
            for (role, text), label in zip(servers, labels.values(), strict=True)
        ]

    blocks = [layout.labelled([*sections.header(run, analysis), *servers])]
    for headings, rows in tables:
        # Rows are variants under each cell or, with one variant, thread counts under each case.
        titled = [
            (name(f.cell), labels[f.variant], entries)
            if several
            else (name.case(f.cell), counted(f.threads, "thread"), entries)
            for f, entries in rows
        ]
        blocks += _figures(headings, titled, _columns(headings, rows))
    if not any(f.rounds for f in analysis.figures) and not run.history:
        blocks.append(["No round was finished."])
    return layout.page(
        [
            *blocks,
            *(_parts(table, name) for table in parts.tables(run, analysis)),
            *layout.notices(run, analysis),
            layout.sustained(analysis),
            [line for text in summary_lines(analysis.summaries, name) for line in wrap(text)],
            *_verdicts(run, analysis, name),
            *map(_digests, digests.tables(run, analysis)),
            *layout.history(run),
        ]
    )


def _columns(headings: list[str], rows: sections.Rows) -> list[int]:
    return layout.widths([headings, *(entries for _, entries in rows)])


def _figures(
    headings: list[str], rows: list[tuple[str, str, list[str]]], columns: list[int]
) -> Iterator[list[str]]:
    """One block, or several if the columns do not fit side by side."""
    left, start = 2 + max(len(label) for _, label, _ in rows), 0
    while start < len(columns):
        end = start + 1
        while end < len(columns) and left + sum(columns[start : end + 1]) <= WIDTH:
            end += 1
        lines = layout.row("", headings[start:end], left, columns[start:end])
        for title, group in groupby(rows, key=lambda row: row[0]):
            lines += wrap(title)
            for _, label, entries in group:
                lines += layout.row(f"  {label}", entries[start:end], left, columns[start:end])
        yield lines
        start = end


def _parts(table: parts.Table, name: CellNames) -> list[str]:
    headings = table.headings + ["change", ""] * table.compares
    entries = [row.entries + _change(row.comparison) * table.compares for row in table.rows]
    labels = [f"  {plain(parts.short(row.sides[0]))}" for row in table.rows]
    columns = layout.widths([headings, *entries])
    left = min(max(map(len, labels)), WIDTH - sum(columns))
    lines = [*wrap(table.title), *layout.row("", headings, left, columns)]
    test = None
    for row, label, own in zip(table.rows, labels, entries, strict=True):
        if test != (test := row.sides[0].execution):
            lines += wrap(name.brief(test))
        lines += layout.row(label, own, left, columns)
    return lines


def _digests(table: digests.Table) -> list[str]:
    lines, indent = wrap(f"{table.title}:"), "    "
    for place, row in enumerate(table.first, 1):
        share, latency, change, of_all, examined, plan = row.entries
        lines += textwrap.wrap(
            plain(f"{row.id}  {row.statement}"),
            WIDTH,
            initial_indent=f"{place:2}. ",
            subsequent_indent=indent,
            max_lines=2,
            placeholder=" ...",
        )
        said = (
            [row.remark if row.fault else ""],
            [latency and f"{latency} ms", change],
            [share and f"{share} of the time" + f", {of_all} on the whole" * bool(of_all)],
            ["" if row.fault else row.remark],
        )
        said[2].extend([examined and f"rows examined {examined}", plan and f"plan {plan}"])
        for line in said:
            lines += wrap("; ".join(filter(None, line)), indent + "  ", indent + "  ")
    return lines + wrap(table.rest)


def _change(comparison: Comparison | None) -> list[str]:
    if comparison is None or comparison.change_pct is None:
        return ["-", ""]
    return [pct(comparison.change_pct), phrases.briefly(comparison)]


def _verdicts(run: Run, analysis: Analysis, name: CellNames) -> list[list[str]]:
    first = layout.foremost(analysis.warnings)
    if not any(comparison.change_pct is not None for comparison in analysis.comparisons):
        return [first, ["No verdict: no round can be compared."] * (len(run.variants) > 1)]
    blocks = []
    for variant, (metric, judged) in product(
        run.variants[1:], asked_metrics.apart(analysis).items()
    ):
        if own := [c for c in judged.comparisons if c.candidate == variant.name]:
            lines = wrap(f"{phrases.against(variant.name, own[0].baseline, metric)}:")
            for comparison in filter(parts.worth_a_line, own):
                lines += _verdict(comparison, name, remarks(comparison, analysis.figures))
            for group in (g for g in judged.groups if g.candidate == variant.name):
                title = f"{name.of(group)}, over {counted(len(group.cells), 'cell')}:"
                lines += (
                    _joined(wrap(title), overview.answer(group)) if len(group.cells) > 1 else []
                )
            blocks.append(lines + wrap(parts.tally(own)))
    preface = wrap(sections.confidence(run, analysis))
    # After a long table the warnings have scrolled away.
    if codes := dict.fromkeys(caveat.code for caveat in withheld.others(analysis.warnings)):
        preface += wrap(f"Read the verdicts with the warnings above: {', '.join(codes)}.")
    return [preface, first, *blocks]


def _verdict(comparison: Comparison, name: CellNames, remarked: list[str]) -> list[str]:
    if comparison.within:
        lines = wrap(f"{parts.short(comparison)}:", "  ")
    else:
        lines = wrap(f"{name(comparison.cell)}:")
    return _joined(lines, [outcome(comparison), *remarked])


def _joined(lines: list[str], phrases: list[str]) -> list[str]:
    """Lines break between the name, the outcome and the remarks, never inside an interval."""
    first, said = phrases[0], "; ".join(phrases[1:])
    for part in filter(None, [first + (";" if said else ""), said]):
        if len(lines[-1]) + 1 + len(part) <= WIDTH:
            lines[-1] += f" {plain(part)}"
        else:
            lines += wrap(part, "    ")
    return lines
