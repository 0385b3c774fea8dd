"""From a task's flags to a job on its hosts."""

import contextvars
import os
import secrets
import sys
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from pipeline import sources
from pipeline.experiment import loading, packing, schema
from pipeline.model.errors import InputError
from pipeline.model.units import counted
from pipeline.remote import checking, hosts, luggage, register, submitting
from pipeline.remote.register import Job
from pipeline.remote.visiting import Errand
from pipeline.system import paths
from pipeline.system.scratch import scratch
from pipeline.tasks import delivering, flags
from pipeline.tasks.terminal import Terminal

ENTRY = "from pipeline.tasks.hosted import main; main()"
# The flags, beside --rev, that name revisions of --source.
_REVISIONS = ("good", "bad", "range", "reference")


def anew(task: str, asked: Any, terminal: Terminal) -> int:
    chosen = hosts.choose(asked.host)
    values, cells = _values(asked, terminal), None
    if asked.split:
        if task != "bench":
            raise InputError(f"The work of {task} cannot be shared out.", "Leave out --split.")
        if sum(host.setting.parts for host in chosen) < 2:
            remedy = "Give a second --host, or a Slurm login node with `parts` above 1."
            raise InputError("--split needs more than one machine.", remedy)
    with scratch("luggage") as folder:
        packed = luggage.Luggage(folder, terminal)
        if isinstance(asked, flags.Tree):
            cells = contextvars.copy_context().run(_pack, task, asked, values, packed, terminal)
        job = submitting.new_job(task, _command(), chosen, cells)
        if asked.split and len(job.parts) < sum(host.setting.parts for host in chosen):
            terminal.note(f"With {counted(cells or 0, 'cell')}, there is no work for more parts.")
        each = {p.id: values | ({"part": p.share} if p.share else {}) for p in job.parts}
        errand = Errand(job, terminal)
        order = _order(job, values, each)
        order = replace(order, contents=packed.contents(), replicas=[*packed.replicas.values()])
        if not _send(errand, order, asked):
            return delivering.detached(job, terminal)
    return (delivering.submitted if asked.detach else delivering.end)(errand, terminal)


def again(
    task: str, asked: Any, name: str, found: tuple[Job, str] | None, terminal: Terminal
) -> int:
    values = _values(asked, terminal)
    if asked.split:
        raise InputError("A run stays shared out as it was.", "Leave out --split.")
    loading.load({"budget": values.get("budget")})
    job, run = found or submitting.find(name, hosts.choose(asked.host), terminal)
    parts = job.parts_named(run, asked.host)
    each = {part.id: values | {"run": part.id if run == job.id else run} for part in parts}
    attempt = replace(job, task=task, command=_command(), submitted=submitting.now(), only=[*each])
    errand = Errand(attempt, terminal)
    try:
        if not _send(errand, _order(attempt, values, each), asked):
            return delivering.detached(job, terminal)
    finally:
        if not errand.started and register.knows(job):
            register.save(job)  # it may still be going, with its own report to deliver
    if not errand.started and (refusal := errand.endings[parts[0].id].error):
        raise refusal
    return (delivering.submitted if asked.detach else delivering.end)(errand, terminal)


def _command() -> list[str]:
    words = [Path(sys.argv[0]).name, *sys.argv[1:]]
    return [word.encode(errors="replace").decode() for word in words]


def _values(asked: Any, terminal: Terminal) -> dict[str, Any]:
    if check := getattr(asked, "check", None):
        check()
    values = asdict(asked) | asdict(flags.Hosted())
    if values.get("output") or values.get("format"):
        from pipeline.tasks.output import Output, writable

        if isinstance(asked, flags.Report):
            Output(asked, terminal)
        elif asked.output:
            writable(asked.output, "table")
    if output := values.get("output"):
        values["output"] = os.path.normpath(paths.expand(output).absolute())
    return values


def _pack(
    task: str, asked: Any, values: dict[str, Any], packed: luggage.Luggage, terminal: Terminal
) -> int | None:
    """Check the experiment, and change `values` to what they are on a host.
    Gives the number of cells to share out."""
    schema.FOR_A_HOST.set(True)
    own = flags.Experiment if isinstance(asked, flags.Experiment) else flags.Build
    given = flags.given(asked, own)
    if task == "bench" and asked.fail_on_regression:
        given["fail_on_regression"] = True
    experiment = loading.load(given, values.get("experiment"), values.get("full", False))
    revs = {key: _ends(key, values[key]) for key in _REVISIONS if values.get(key)}
    # A source in front of one of them stands for all.
    named = [s for ends in revs.values() for rev in ends if (s := sources.split_rev(rev)[0])]
    if not named:
        builds = task != "bench"
        experiment = luggage.with_sources(experiment, terminal, builds=builds, revs=bool(revs))
    cells = None
    if revs:
        checking.check_commits(experiment, named, terminal)
    elif task == "bench":
        cells = checking.check_bench(experiment, terminal, split=asked.split)
    else:
        checking.check_build(experiment, terminal)

    keys = packed.pack(experiment, revs=bool(revs))
    for key, ends in revs.items():
        values[key] = "..".join(packed.rev(rev, named[:1] or experiment.source) for rev in ends)
    if task == "bench" and (asked.split or len(asked.host) > 1):
        keys.setdefault("seed", secrets.randbelow(2**31))
    if "experiment" in values:
        values |= {each.name: each.default for each in fields(own)}
        values |= {"experiment": f"./{packing.write(keys, packed.folder).name}", "full": False}
    else:
        values |= {key: keys[key] for key in ("source", "rev", "patch", "profile") if key in keys}
    return cells


def _ends(flag: str, value: str) -> list[str]:
    return value.rsplit("..", 1) if flag == "range" else [value]


def _order(job: Job, values: dict[str, Any], each: dict[str, dict[str, Any]]) -> submitting.Order:
    """Also notes in `job` which report is wanted. One that is made here is no host's to make."""
    job.flags = {key: values[key] for key in delivering.REPORTING if key in values}
    if delivering.is_gathered(job):
        each = {name: own | asdict(flags.Report()) for name, own in each.items()}
    return submitting.Order(ENTRY, each)


def _send(errand: Errand, order: submitting.Order, asked: flags.Hosted) -> bool:
    """False if Ctrl-C left the job to itself."""
    try:
        submitting.run(errand, order, follow=not asked.detach)
    except KeyboardInterrupt:
        if not register.knows(errand.job):
            raise
        return False
    return True
