"""A differential flame graph. It has no script, style sheet or id, so a page can hold several."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

from pipeline.model.explanation import Explanation
from pipeline.reports.phrases import number, plain

WIDTH, MARGIN, ROW, TOP = 1200, 10, 17, 72
# Of the 11-unit monospace font.
_LETTER = 6.7
_NARROWEST, _DEEPEST, _MOST_FRAMES, _LONGEST_NAME = 1.5, 64, 2500, 120
# Gained is the darkest fill and lost the lightest, with a broken edge: hue is never the only sign.
_PLAIN = 'fill="#dcdcdc"'
_GAINED = 'fill="#e8802a"'
_LOST = 'fill="#f2f9ff" stroke="#0b62a4" stroke-dasharray="3 2"'
_NAMED = 'fill="none" stroke="#000" stroke-width="2"'


@dataclass
class _Frame:
    """A call, with the time of all that it calls."""

    name: str
    baseline: float = 0.0
    candidate: float = 0.0
    # The larger of the two in each stack, so that code which only one variant has keeps its room.
    size: float = 0.0
    calls: dict[str, "_Frame"] = field(default_factory=dict)


def svg(explanation: Explanation) -> str:
    """Empty if there was no profile."""
    root = _tree(explanation)
    if not root.size:
        return ""
    scale = (WIDTH - 2 * MARGIN) / root.size
    placed = sorted(_place(root, MARGIN, 0, scale), key=lambda at: -at[0].size)[:_MOST_FRAMES]
    height = TOP + ROW * (1 + max(depth for _, _, depth in placed)) + MARGIN
    named = {each.name for each in explanation.evidence if each.kind == "function"}
    e = explanation
    title = _text(f"CPU time {e.per}: {e.candidate} against {e.baseline} in {e.cell}", 140)
    return "\n".join(
        [
            f'<svg viewBox="0 0 {WIDTH} {height}" xmlns="http://www.w3.org/2000/svg" role="img" '
            f'aria-label="{title}" font-family="monospace" font-size="11" fill="#000">',
            f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
            f'<text x="{MARGIN}" y="20" font-size="14" font-weight="bold">{title}</text>',
            *_legend(),
            *(
                _drawn(frame, x, height - MARGIN - ROW * (depth + 1), scale, frame.name in named)
                for frame, x, depth in placed
            ),
            "</svg>\n",
        ]
    )


def _tree(explanation: Explanation) -> _Frame:
    root = _Frame("all")
    for stack in explanation.stacks:
        path = [root]
        for name in stack.frames[:_DEEPEST]:
            path.append(path[-1].calls.setdefault(name, _Frame(name)))
        for frame in path:
            frame.baseline += stack.baseline_us
            frame.candidate += stack.candidate_us
            frame.size += max(stack.baseline_us, stack.candidate_us)
    return root


def _place(
    frame: _Frame, x: float, depth: int, scale: float
) -> Iterator[tuple[_Frame, float, int]]:
    if frame.size * scale >= _NARROWEST:
        yield frame, x, depth
        for _, call in sorted(frame.calls.items()):
            yield from _place(call, x, depth + 1, scale)
            x += call.size * scale


def _legend() -> Iterator[str]:
    keys = {
        _GAINED: "+ more time in the candidate",
        _LOST: "- less time in the candidate",
        _PLAIN: "time that both take",
        _NAMED: "its own time changed beyond the noise",
    }
    for place, (look, meaning) in enumerate(keys.items()):
        x = MARGIN + 260 * place
        yield f'{_box(x, 30, 24, look)}<text x="{x + 30}" y="42">{meaning}</text>'
    yield (
        f'<text x="{MARGIN}" y="61">Each box is a function, with those that it calls above it. '
        "Width is CPU time. Thin slivers of change are sampling noise.</text>"
    )


def _drawn(frame: _Frame, x: float, y: float, scale: float, named: bool) -> str:
    width, change = frame.size * scale - 0.5, frame.candidate - frame.baseline
    part = min(abs(change) * scale, width)
    signed = f"{'+' if change > 0 else '-'}{number(abs(change))} us"
    figures = f"{number(frame.baseline)} us to {number(frame.candidate)} us ({signed})"
    pieces = [f"<title>{_text(frame.name)}: {figures}</title>", _box(x, y, width, _PLAIN)]
    if part >= 1:
        pieces.append(_box(x + width - part, y, part, _GAINED if change > 0 else _LOST))
    if named:
        pieces.append(_box(x, y, width, _NAMED))
    if (room := int((width - 4) / _LETTER)) >= 3:
        label = f"{frame.name} {signed}" if part >= 6 else frame.name
        if len(label) > room and part >= 6:
            label = f"{signed[0]}{frame.name}"
        pieces.append(f'<text x="{x + 3:.1f}" y="{y + 12}">{_text(label, room)}</text>')
    return f"<g>{''.join(pieces)}</g>"


def _box(x: float, y: float, width: float, look: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{ROW - 1}" {look}/>'


def _text(text: str, room: int = _LONGEST_NAME) -> str:
    text = plain(text)
    return escape(text if len(text) <= room else f"{text[: room - 1]}\N{HORIZONTAL ELLIPSIS}")
