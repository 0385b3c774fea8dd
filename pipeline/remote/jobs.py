"""On the host: jobs, which run detached and keep all that they say in a folder.

A job has the id of its run. `resume`, or any other task that adds to the run, is a further attempt
in the same folder: the log goes on, and the other files are those of the latest attempt.
"""

import contextlib
import json
import os
import shutil
import signal
import time
from pathlib import Path
from typing import Any

from pipeline.hosts import agent, installed
from pipeline.model.errors import InputError
from pipeline.remote import host_files, slurm
from pipeline.system import files, locks, process, watchdog

REQUEST, STARTED, ENDED, CANCELLED = "request.json", "started.json", "ended.json", "cancelled"
LOG, STATUS, STDOUT, OUTPUT, RUNS, NODE = "log", "status", "stdout", "output", "runs", "node"
# An empty file, which is there while the job waits for another.
WAITING = "waiting"
LIVE = ("waiting", "running")
GRACE_SECONDS = 30
_LOG_BYTES = 1_000_000


def folder(job: str) -> Path:
    return agent.root() / "jobs" / job


def _text(path: Path) -> str:
    return files.read_log(path) if path.exists() else ""


def read(job: str, name: str) -> dict[str, Any]:
    return dict(json.loads(_text(folder(job) / name) or "{}"))


def start(job: str, request: dict[str, Any]) -> None:
    place = files.private_folder(folder(job))
    with locks.holding(place):
        earlier = read(job, REQUEST)
        if read(job, STARTED).get("attempt") == request["attempt"]:
            return
        if earlier and describe(job)["state"] in LIVE:
            remedy = f"Follow it with `sqldyno logs --follow --run {job}`, or cancel it."
            raise InputError(f"Job {job} is still going.", remedy)
        if request["inputs"] is None:
            request = _continuing(job, request, earlier)
        for name in (STARTED, ENDED, CANCELLED, STATUS, WAITING, STDOUT):
            (place / name).unlink(missing_ok=True)
        shutil.rmtree(place / OUTPUT, ignore_errors=True)
        (place / OUTPUT).mkdir()
        (place / LOG).touch()
        files.write_atomically(place / REQUEST, json.dumps(request))
        started = {"attempt": request["attempt"], "log": (place / LOG).stat().st_size}
        argv = [*installed.python(request["trees"], request["entry"]), job]
        if (options := request["sbatch"]) is not None:
            number = slurm.submit(place, argv, options, node=_text(place / NODE))
            files.write_atomically(place / STARTED, json.dumps(started | {"slurm": number}))
            return
        with process.spawn(argv, log=place / LOG, cwd=place) as child:
            started |= {
                "pid": child.pid,
                "birth": watchdog.start_time(child.pid),
                "boot": watchdog.boot(),
            }
            files.write_atomically(place / STARTED, json.dumps(started))
            child.release()


def _continuing(job: str, request: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """A task that brings no files of its own goes on with those of the job."""
    if not earlier:
        return request
    request |= {key: earlier[key] for key in ("inputs", "replicas")}
    if _runs(job) or host_files.run_folder(request["flags"]["run"]).exists():
        return request
    if _text(folder(job) / RUNS):
        remedy = "It cannot go on. A copy that was pulled can still be shown and compared."
        raise InputError(f"Run {request['flags']['run']} was removed from the host.", remedy)
    if request["task"] != "resume":
        raise InputError(f"Job {job} has made no run.", f"`sqldyno logs --run {job}` says why.")
    # It was stopped in the queue or in a build, so it begins again.
    anew = {"json", "format", "output", "no_queue"} & earlier["flags"].keys()
    flags = earlier["flags"] | {key: request["flags"][key] for key in anew}
    return request | {"task": earlier["task"], "command": earlier["command"], "flags": flags}


def _runs(job: str) -> list[str]:
    named = dict.fromkeys([job, *_text(folder(job) / RUNS).split()])
    return [run for run in named if (host_files.run_folder(run) / "manifest.json").exists()]


def _alive(started: dict[str, Any]) -> bool:
    ours = started.get("boot") == watchdog.boot() and started["birth"] is not None
    return ours and watchdog.start_time(started["pid"]) == started["birth"]


def _state(job: str, started: dict[str, Any]) -> tuple[str, str]:
    place, cause = folder(job), "its process was killed"
    if "slurm" in started:
        if not (place / ENDED).exists() and (queued := slurm.state(started["slurm"])):
            return queued[0], queued[1] or _text(place / STATUS)
        # NFS remembers that a file was absent until its folder is listed again.
        for written in (place, host_files.run_folder(""), host_files.run_folder(job)):
            with contextlib.suppress(OSError):
                next(written.iterdir(), None)
        cause = f"Slurm ended its job {started['slurm']}"
    elif _alive(started):
        return "waiting" if (place / WAITING).exists() else "running", _text(place / STATUS)
    elif not started:
        cause = "it never started"
    elif started["boot"] != watchdog.boot():
        cause = "the machine was restarted"
    ended = read(job, ENDED)
    if (place / CANCELLED).exists() and ended.get("status", 1) == 1:
        return "cancelled", ""
    if not ended or ended["interrupted"]:
        return "killed", cause
    return "failed" if ended["status"] in (1, 2) else "done", ""


def describe(job: str) -> dict[str, Any]:
    if not (request := read(job, REQUEST)):
        return {"state": "missing", "detail": "the host has no such job", "runs": _runs(job)}
    started = read(job, STARTED)
    state, detail = _state(job, started)
    return {
        "state": state,
        "detail": detail,
        "runs": _runs(job),
        "exit_status": read(job, ENDED).get("status"),
        "log_start": started.get("log", 0),
        **{key: request[key] for key in ("task", "command", "submitted")},
    }


def everything() -> dict[str, dict[str, Any]]:
    names = sorted(path.parent.name for path in folder("").glob(f"*/{REQUEST}"))
    return {job: describe(job) for job in names}


def watch(offsets: dict[str, int | None], seconds: float) -> dict[str, dict[str, Any]]:
    """Each job's state and its log from an offset, or from where its latest attempt began.
    Waits up to `seconds` for a job to end."""
    deadline = time.monotonic() + seconds
    while True:
        found = {job: describe(job) for job in offsets}
        ended = [job for job in found if found[job]["state"] not in LIVE]
        if ended or time.monotonic() >= deadline:
            break
        while time.monotonic() < deadline and not any((folder(j) / ENDED).exists() for j in found):
            time.sleep(0.1)
        time.sleep(0.02)
    for job, facts in found.items():
        offset = facts.get("log_start", 0) if (asked := offsets[job]) is None else asked
        log = folder(job) / LOG
        data = agent.read_piece(log, offset, _LOG_BYTES) if log.exists() else b""
        facts["more"] = len(data) == _LOG_BYTES
        if job not in ended and not facts["more"]:
            data = data[: data.rfind(b"\n") + 1]
        facts |= {"log": files.decode(data), "offset": offset + len(data)}
    return found


def outputs(job: str) -> list[str]:
    """The files that the task wrote to --output, which may be a folder."""
    place = folder(job) / OUTPUT
    return [str(path.relative_to(place)) for path in sorted(place.rglob("*")) if path.is_file()]


def result(job: str, name: str) -> bytes:
    path = folder(job) / name
    return path.read_bytes() if path.exists() else b""


def cancel(names: list[str]) -> bool:
    """Whether there was anything to end. On return, none of their processes is left."""
    live = [job for job in names if describe(job)["state"] in LIVE]
    for job in live:
        (folder(job) / CANCELLED).touch()
    started = [read(job, STARTED) for job in live]
    # All at once, or a pending part would start in the place of one that ends.
    slurm.cancel([each["slurm"] for each in started if "slurm" in each])
    for each in started:
        _end(each)
    return bool(live)


def _end(started: dict[str, Any]) -> None:
    import psutil

    family: dict[int, str | None] = {}
    # Asked first, so that it closes its run and restores the machine's settings.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if _alive(started):
                children = psutil.Process(started["pid"]).children(recursive=True)
                family |= {child.pid: watchdog.start_time(child.pid) for child in children}
                os.kill(started["pid"], number)
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            left = (birth and watchdog.start_time(pid) == birth for pid, birth in family.items())
            if not _alive(started) and not any(left):
                return
            time.sleep(0.05)


def forget(job: str) -> None:
    if describe(job)["state"] not in LIVE:
        shutil.rmtree(folder(job), ignore_errors=True)
