"""Blocks as Markdown, to paste into a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pipeline.reports.blocks import Block, Details, Entry, Items, Paragraph, Row, Section, Table
from pipeline.reports.phrases import plain, printable
from pipeline.reports.text import page

# An underscore inside a word has no meaning in Markdown, and test names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?!\d)|(?<=\d)[.)](?= )")
# GitHub makes mentions and links of these even when they are escaped.
_LINKS = re.compile(r"(@|#(?=\d)|:(?=//)|\bwww(?=\.))")
_WORD_JOINER = "&#8288;"
_STYLES = {"headline": "**{}**", "warning": "> **Warning:** {}"}


def render(blocks: Sequence[Block]) -> str:
    return page(_paragraphs(blocks))


def _paragraphs(blocks: Iterable[Block]) -> Iterator[list[str]]:
    for block in blocks:
        match block:
            case Paragraph(text, "commands") if text:
                fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
                yield [fence, *map(printable, text.splitlines()), fence]
            case Paragraph(text, kind) if text:
                yield [_STYLES.get(kind, "{}").format(escaped(text))]
            case Items(title, items, numbered) if items:
                marker = "1." if numbered else "-"
                yield from (_title(title), [f"{marker} {escaped(item)}" for item in items])
            case Table(title, headings, rows) if rows:
                listed = (f"- {escaped(row.label)}: {_entry(row.entries[0])}" for row in rows)
                yield from (_title(title), _table(block) if headings else list(listed))
            case Section(_, title, inner) if said := list(_paragraphs(inner)):
                yield from ([f"### {title}"] * bool(title), *said)
            case Details(title, inner) if said := list(_paragraphs(inner)):
                yield from ([f"<details><summary>{title}</summary>"], *said, ["</details>"])


def _title(title: str) -> list[str]:
    return [f"**{escaped(title)}**"] if title else []


def _entry(entry: Entry) -> str:
    text = escaped(entry.text)
    text = f"**{text}**" if entry.verdict in ("slower", "faster") else text
    return f"{text} ({escaped(entry.note)})" if entry.note else text


def _table(table: Table) -> list[str]:
    """Groups, code and notes get a column each, if any row has one."""

    def words(row: Row) -> list[str]:
        return [row.group, row.label, row.code, row.note]

    used = [n for n in range(4) if any(words(row)[n] for row in table.rows)]
    headings = [table.headings[0] if n == 1 else "" for n in used] + [*table.headings[1:]]
    rule = ["---"] * len(used) + ["--:" if table.holds == "figures" else "---"] * (
        len(table.headings) - 1
    )
    rows = ([*(escaped(words(r)[n]) for n in used), *map(_entry, r.entries)] for r in table.rows)
    return [f"| {' | '.join(row)} |" for row in (map(escaped, headings), rule, *rows)]


def escaped(text: str) -> str:
    pieces = _LINKS.split(plain(text))
    safe = [_MARKUP.sub(r"\\\g<0>", piece) for piece in pieces]
    return "".join(piece + _WORD_JOINER * (index % 2) for index, piece in enumerate(safe))
