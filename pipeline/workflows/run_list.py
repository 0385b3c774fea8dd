"""The list of stored runs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.model.errors import SqldynoError
from pipeline.results import index
from pipeline.system import locks


@dataclass(frozen=True)
class RunSummary:
    id: str
    # A run's status, or `running`. One that is `unreadable` has only a reason besides.
    status: str
    started: str | None = None
    variants: list[str] | None = None
    cases: list[str] | None = None
    samples: int | None = None
    reason: str | None = None


def newest(limit: int | None) -> list[RunSummary]:
    """Oldest first."""
    return [_summary(index.root() / name) for name in itertools.islice(index.ids(), limit)][::-1]


def _summary(folder: Path) -> RunSummary:
    try:
        found = index.recall(folder) or _read(folder)
    except SqldynoError as error:
        return RunSummary(folder.name, "unreadable", reason=error.cause)
    except OSError as error:
        return RunSummary(folder.name, "unreadable", reason=error.strerror)
    status = "running" if locks.is_held(folder) else found["status"]
    keys = ("started", "variants", "cases", "samples")
    return RunSummary(folder.name, status, *(found[key] for key in keys))


def _read(folder: Path) -> dict[str, Any]:
    from pipeline.results import folder as runs  # its imports take longer than a cached listing

    stamp = index.stamp(folder)
    return index.remember(folder, runs.read(folder).run(), stamp)


def describe(rows: Sequence[RunSummary], total: int) -> str:
    if not rows:
        return "There are no runs yet. Make one with `sqldyno bench`."
    lines = [f"{'run':20}  {'status':10}  what"]
    for row in rows:
        what = row.reason or f"{' / '.join(row.variants or ())}: {', '.join(row.cases or ())}"
        # An imported name may hold escape sequences.
        what = "".join(c if c.isprintable() else " " for c in what)
        lines.append(f"{row.id:20}  {row.status:10}  {what[:43]}{'...' * (len(what) > 43)}")
    if total > len(rows):
        lines.append(f"These are the newest {len(rows)} of {total}; --limit shows more.")
    return "\n".join(lines)
