"""From a task's flags to a job on its hosts."""

import contextvars
import os
import secrets
import sys
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from pipeline import sources
from pipeline.experiment import loading, packing, plan, recipes, schema
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.units import counted
from pipeline.remote import hosts, jobs, luggage, register, submitting
from pipeline.remote.link import Link
from pipeline.remote.register import Job, Part
from pipeline.remote.repositories import Replica
from pipeline.remote.visiting import Errand
from pipeline.system import paths
from pipeline.system.scratch import scratch
from pipeline.tasks import delivering, flags
from pipeline.tasks.terminal import Terminal

ENTRY = "from pipeline.tasks.hosted import main; main()"
# The flags, beside --rev, that name revisions of --source.
_REVISIONS = ("good", "bad", "range", "reference")
# Packing writes these defaults out, so the host will not mention them.
_SAID_HERE = ("No --template", "No --profile")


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
        job = submitting.new_job(task, _command(), chosen, cells if asked.split else None)
        if asked.split and len(job.parts) < sum(host.setting.parts for host in chosen):
            terminal.note(f"With {counted(cells or 0, 'cell')}, there is no work for more parts.")
        each = {p.id: values | ({"part": p.share} if p.share else {}) for p in job.parts}
        replicas = list(packed.replicas.values())
        return _send(job, values, each, packed.contents(), replicas, asked, terminal)


def again(
    task: str, asked: Any, name: str, found: tuple[Job, str] | None, terminal: Terminal
) -> int:
    values = _values(asked, terminal)
    if asked.split:
        raise InputError("A run stays shared out as it was.", "Leave out --split.")
    loading.load({"budget": values.get("budget")})
    job, run = found or submitting.find(name, hosts.choose(asked.host), terminal)
    each = {
        part.id: values | {"run": part.id if run == job.id else run}
        for part in job.parts
        if run in (job.id, part.id, *part.runs) and (not asked.host or part.host.name in asked.host)
    }
    attempt = replace(job, task=task, command=_command(), submitted=submitting.now())
    try:
        return _send(attempt, values, each, {}, [], asked, terminal)
    except InputError:
        register.save(job)  # it is still going, and still has its own report to deliver
        raise


def _command() -> list[str]:
    words = [Path(sys.argv[0]).name, *sys.argv[1:]]
    return [word.encode(errors="replace").decode() for word in words]


def _values(asked: Any, terminal: Terminal) -> dict[str, Any]:
    if check := getattr(asked, "check", None):
        check()
    values = asdict(asked) | asdict(flags.Hosted())
    if isinstance(asked, flags.Report) and (asked.output or asked.format):
        from pipeline.tasks.output import Output

        Output(asked, terminal)
    if output := values.get("output"):
        file = paths.expand(output).absolute()
        if not file.name or not os.access(file if file.exists() else file.parent, os.W_OK):
            remedy = "Name a file in a folder that exists and that you can write to."
            raise InputError(f"--output: cannot write {file}.", remedy)
        values["output"] = os.path.normpath(file)
    return values


def _pack(
    task: str, asked: Any, values: dict[str, Any], packed: luggage.Luggage, terminal: Terminal
) -> int:
    """Check the experiment, and change `values` to what they are on a host. Gives the cells."""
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
    cells = _check(task, experiment, terminal) if not revs else 0
    if asked.split and experiment.part:
        raise InputError("--split chooses the parts itself.", "Leave out --part, or --split.")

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


def _check(task: str, experiment: schema.Experiment, terminal: Terminal) -> int:
    """Gives the number of cells."""
    notes: list[str] = []
    cells = 0
    if task == "bench":
        try:
            planned = plan.make(experiment)
        except InputError:
            raise
        except SqldynoError as error:  # a laptop need not have sysbench
            terminal.note(f"{error.cause} So the host will check the workload.")
            return sys.maxsize
        notes, filled = list(planned.notes), planned.experiment
        cells = len(plan.cells_of(filled, planned.workloads, filled.engine or ("default",)))
    else:
        recipes.recipes_of(experiment, notes, unpatched=False)
    for note in dict.fromkeys(notes):
        if note.startswith(_SAID_HERE):
            terminal.note(note)
    return cells


def _send(
    job: Job,
    values: dict[str, Any],
    each: dict[str, dict[str, Any]],
    contents: Mapping[str, Path],
    replicas: list[Replica],
    asked: Any,
    terminal: Terminal,
) -> int:
    job.flags = {key: values[key] for key in delivering.REPORTING if key in values}
    if delivering.is_gathered(job):
        each = {name: own | asdict(flags.Report()) for name, own in each.items()}
    order = submitting.Order(ENTRY, each, contents, replicas)
    # Such a job leaves nothing to come back for.
    brief = job.began_as in ("doctor", "clean") or bool(values.get("plan"))
    errand = Errand(job, terminal)

    def work(link: Link, trees: list[str], parts: list[Part]) -> None:
        submitting.submit(errand, order, link, trees, parts)
        if not brief:
            link.progress.note(f"Job {job.id} is on {link.host.name}.")
        if not asked.detach:
            errand.read_log(link, [p for p in parts if p.id in each], whole=False, follow=True)
            errand.fetch(link, [part for part in parts if part.id not in each])
            for part in parts if brief else ():
                link.call("jobs.forget", job=part.id)

    try:
        errand.on_each_host(work)
    except KeyboardInterrupt:
        if not register.knows(job):
            raise
        return delivering.detached(job, terminal)
    states = {part.state for part in job.parts}
    if states == {"missing"} or (brief and not states & {*jobs.LIVE, "unreachable"}):
        register.remove(job)
    return (
        delivering.submitted(errand, terminal) if asked.detach else delivering.end(errand, terminal)
    )
