"""The list of stored runs."""

from pathlib import Path
from typing import Any

from pipeline.model.errors import SqldynoError
from pipeline.results import folder as runs


def newest(limit: int) -> tuple[list[dict[str, Any]], int]:
    """A summary of the newest runs, oldest first, and the number of all runs."""
    folders = runs.all_runs()
    return [_summary(folder) for folder in folders[-limit:]], len(folders)


def _summary(folder: Path) -> dict[str, Any]:
    try:
        run = runs.read(folder).run()
    except SqldynoError as error:
        return {"run": folder.name, "status": "unreadable", "reason": error.cause}
    return {
        "run": run.id,
        "status": "running" if runs.is_running(folder) else run.status,
        "started": run.started,
        "variants": [variant.name for variant in run.variants],
        "cases": list(dict.fromkeys(facts.cell.case for facts in run.cells)),
        "samples": len(run.samples),
    }


def describe(rows: list[dict[str, Any]], total: int) -> str:
    if not rows:
        return "There are no runs yet. Make one with `sqldyno bench`."
    lines = [f"{'run':20}  {'status':10}  what"]
    for row in rows:
        what = row.get("reason") or f"{' / '.join(row['variants'])}: {', '.join(row['cases'])}"
        lines.append(f"{row['run']:20}  {row['status']:10}  {what[:43]}{'...' * (len(what) > 43)}")
    if total > len(rows):
        lines.append(f"These are the newest {len(rows)} of {total}; --limit shows more.")
    return "\n".join(lines)
