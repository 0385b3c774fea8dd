"""The parts of a split experiment as one run."""

import itertools
import json
from dataclasses import replace

from pipeline.model.sample import Caveat
from pipeline.remote import transfer
from pipeline.remote.register import Job, Part
from pipeline.results import folder as runs
from pipeline.results import records
from pipeline.results.ledger import Ledger
from pipeline.system import files, paths


def ledgers(job: Job) -> dict[str, Ledger]:
    """Of the parts that have been pulled."""
    folders = (paths.home() / "runs" / part.id for part in job.parts)
    return {f.name: runs.read(f) for f in folders if (f / runs.MANIFEST).exists()}


def merge(job: Job) -> bool:
    """Whether there was anything to merge. Each cell keeps the records of the one machine that
    measured it; raw output stays with the parts."""
    if not (found := ledgers(job)):
        return False
    manifests = [ledger.manifest for ledger in found.values()]
    dealt = itertools.zip_longest(*(manifest.cells for manifest in manifests))
    warnings = (*_caveats(job, found), *(c for manifest in manifests for c in manifest.warnings))
    machine = dict(manifests[0].machine)
    for key in ("host", "cpu", "kernel", "os"):
        machine[key] = ", ".join(dict.fromkeys(str(m.machine.get(key)) for m in manifests))
    for key in ("cores", "memory_bytes"):
        if len({manifest.machine.get(key) for manifest in manifests}) > 1:
            machine[key] = None
    whole = replace(
        manifests[0],
        machine=machine,
        experiment={**manifests[0].experiment, "part": None},
        cells=tuple(facts for turn in dealt for facts in turn if facts),
        warnings=tuple(dict.fromkeys(warnings)),
    )
    end = json.dumps(records.RECORD.dump_python(records.Ended()))
    lines = []
    for name in found:
        journal = paths.home() / "runs" / name / runs.JOURNAL
        text = journal.read_text(errors="replace") if journal.exists() else ""
        lines += [line for line in text.split("\n")[:-1] if line != end]
    if len(found) == len(job.parts) and all(ledger.ended for ledger in found.values()):
        lines.append(end)
    with transfer.replacing(job.id) as draft:
        stored = json.dumps(records.MANIFEST.dump_python(whole), indent=1)
        files.write_atomically(draft / runs.MANIFEST, stored + "\n")
        files.write_atomically(draft / runs.JOURNAL, "".join(f"{line}\n" for line in lines))
        # The parts' are the same.
        for name, path in transfer.contents_of(
            paths.home() / "runs" / min(found) / "inputs"
        ).items():
            if not (copy := draft / "inputs" / name).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(path.read_bytes())
    return True


def _caveats(job: Job, found: dict[str, Ledger]) -> list[Caveat]:
    measured = [part for part in job.parts if part.id in found]
    where = ", ".join(f"{part.label} (run {part.id})" for part in measured)
    caveats = [
        Caveat(
            "split",
            f"The cells were shared out: {where}. Each ratio comes from one machine, but absolute "
            "figures of different cells may not.",
        )
    ]
    caveats += map(_missing, (part for part in job.parts if part.id not in found))
    servers = {
        tuple((v.version, (v.build or {}).get("tree")) for v in ledger.manifest.variants)
        for ledger in found.values()
    }
    if len(servers) > 1:
        message = (
            "The hosts did not measure the same servers: their versions or source trees differ. "
            "The header names those of the first; each part's run has its own."
        )
        caveats.append(Caveat("servers-differ", message))
    return caveats


def _missing(part: Part) -> Caveat:
    return Caveat(
        "part-missing",
        f"Nothing has come back from {part.label}, so its cells are missing. "
        f"The same experiment with --part {part.share} measures them.",
    )
