"""Blocks as plain text that fits a terminal of 80 columns."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from pipeline.reports.blocks import Block, Details, Entry, Items, Paragraph, Row, Section, Table
from pipeline.reports.phrases import plain, printable

WIDTH = 80
_SCREEN, _LONGEST_LABEL, _LINES_OF_CODE = 24, 32, 2
_INDENT = "    "


def render(blocks: Sequence[Block], *, in_full: bool = False) -> str:
    """A terminal is read from its end. So the sections stand in reverse order, and the headline
    is said again if it has scrolled away."""
    lead = [block for block in blocks if not isinstance(block, Section)]
    sections = [block for block in reversed(blocks) if isinstance(block, Section)]
    said = [*_paragraphs([*lead, *sections], in_full)]
    is_long = page(said).count("\n") > _SCREEN
    headlines = [b for b in lead if isinstance(b, Paragraph) and b.kind == "headline"]
    return page([*said, *_paragraphs(headlines[:is_long], in_full)])


def page(paragraphs: Iterable[Iterable[str]]) -> str:
    texts = ("\n".join(map(str.rstrip, lines)) for lines in paragraphs)
    return "\n\n".join(filter(None, texts)) + "\n"


def wrap(text: str, first: str = "", rest: str = _INDENT, most: int | None = None) -> list[str]:
    indents = {"initial_indent": first, "subsequent_indent": rest}
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, max_lines=most, **indents)  # type: ignore[arg-type]
    return wrapper.wrap(plain(text))


def _paragraphs(blocks: Iterable[Block], in_full: bool) -> Iterator[list[str]]:
    for block in blocks:
        match block:
            case Paragraph(text, "warning"):
                yield wrap(f"WARNING: {text}")
            case Paragraph(text, "commands"):  # unbroken, so that they can be copied
                yield [_INDENT + printable(line) for line in text.splitlines()]
            case Paragraph(text):
                yield wrap(text, rest="")
            case Items(title, items, numbered) if items:
                marks = (f"{n}. " if numbered else "- " for n in range(1, len(items) + 1))
                lines = (wrap(i, m, " " * len(m)) for i, m in zip(items, marks, strict=True))
                yield [*wrap(title and f"{title}:"), *chain(*lines)]
            case Table(title, _, rows, "figures") if rows:
                first, *others = _columns(block)
                yield from (wrap(title) + first, *others)
            case Table(title, _, rows, holds) if rows:
                listed = _sentences(rows) if holds == "sentences" else _records(block, in_full)
                yield [*wrap(title and f"{title}:"), *listed]
            case Section(blocks=inner, compact=True) if not in_full:
                yield list(chain(*_paragraphs(inner, in_full)))
            case Section() | Details() if in_full or isinstance(block, Section):
                yield from _paragraphs(block.blocks, in_full)
            case Details(_, inner, hint) if hint and any(_paragraphs(inner, in_full=True)):
                yield wrap(hint, rest="")


def _label(row: Row) -> str:
    return "  " * bool(row.group) + plain(row.label)


def _under_groups(rows: Sequence[Row], lines: Iterable[list[str]]) -> Iterator[str]:
    """A row can itself be the heading of the group that follows it."""
    above = ""
    for row, own in zip(rows, lines, strict=True):
        yield from wrap(row.group) * (row.group != above) + own
        above = row.group or row.label


def _start(label: str, left: int) -> list[str]:
    """A label that is longer than its `left` columns gets lines of its own."""
    if len(label) <= left:
        return [label.ljust(left)]
    return [*wrap(label, " " * (len(label) - len(label.lstrip()))), " " * left]


def _continued(lines: list[str], phrases: Iterable[str], indent: str) -> list[str]:
    """Lines break between phrases where they can, and so never inside an interval."""
    said = [plain(phrase) for phrase in phrases if phrase]
    for phrase in [f"{phrase};" for phrase in said[:-1]] + said[-1:]:
        if len(lines[-1]) + 1 + len(phrase) <= WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines += wrap(phrase, indent, indent)
    return [line for line in lines if line.strip()]


def _sentences(rows: Sequence[Row]) -> Iterator[str]:
    left = max((n for row in rows if (n := len(_label(row)) + 1) <= _LONGEST_LABEL), default=0)

    def lines(row: Row) -> list[str]:
        (entry,), label = row.entries, f"{_label(row)}:"
        if len(label) <= left and not (entry.note or entry.verdict):
            return wrap(entry.text, label.ljust(left + 1), " " * (left + 1))
        start = _start(label, max(left, min(len(label), WIDTH)))
        return _continued(start, (entry.text, entry.note), _INDENT)

    return _under_groups(rows, map(lines, rows))


def _records(table: Table, in_full: bool) -> Iterator[str]:
    # A ranking is for finding a statement, and its start is enough for that.
    most = _LINES_OF_CODE if table.sortable and not in_full else None
    for row in table.rows:
        yield from wrap(f"{row.label}: {row.code}" if row.code else row.label, most=most)
        named = zip(table.headings[1:], row.entries, strict=True)
        figures = (f"{heading}: {_whole(entry)}" for heading, entry in named if entry.text)
        yield from wrap(row.note, _INDENT) + _continued([_INDENT[1:]], figures, _INDENT)


def _whole(entry: Entry) -> str:
    return f"{entry.text} ({entry.note})" if entry.note else entry.text


def _columns(table: Table) -> Iterator[list[str]]:
    """One paragraph, or several if the columns do not fit side by side. The entries' small print
    and the rows' notes are shown so far as there is room for them."""
    rows = [Row(table.headings[0], [Entry(plain(h)) for h in table.headings[1:]]), *table.rows]
    longest = max(len(_label(row)) for row in rows)
    bare = attrgetter("text")
    for shown, gap in ((_whole, 2), (bare, 2), (bare, 1)):
        texts = [list(map(shown, row.entries)) for row in rows]
        widths = [max(map(len, column)) + gap for column in zip(*texts, strict=True)]
        if longest + sum(widths) <= WIDTH:
            break
    left, start = min(longest, max(WIDTH - sum(widths), _LONGEST_LABEL - 8)), 0
    while start < len(widths):
        end = start + 1
        while end < len(widths) and left + sum(widths[start : end + 1]) <= WIDTH:
            end += 1
        lines = [_start(_label(row), left) for row in rows]
        for row, own, entries in zip(rows, lines, texts, strict=True):
            own[-1] += "".join(map(str.rjust, entries[start:end], widths[start:end]))
            own[-1] += f"  {plain(row.note)}"[: max(WIDTH - len(own[-1]), 0)]
        yield list(_under_groups(rows, lines))
        start = end
