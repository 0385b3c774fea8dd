"""The colour of a cell in the heat map of cases by threads."""

import math

from pipeline.reports.matrix import GridEntry

_SLOWER, _FASTER = "213 94 0", "0 114 178"
# The change that has the deepest colour. The scale is the same in every report.
_DEEPEST_PCT = 30


def shade(entry: GridEntry) -> str:
    """As a CSS declaration. The root spreads out the small changes, which are most."""
    if not entry.speed_pct:
        return ""
    depth = math.sqrt(min(abs(entry.speed_pct) / _DEEPEST_PCT, 1))
    opacity = 0.15 + 0.45 * depth if entry.verdict in ("slower", "faster") else 0.2 * depth
    return f"background: rgb({_SLOWER if entry.speed_pct < 0 else _FASTER} / {opacity:.2f})"
