"""Doing one thing on each host of a job, all at once. A host that fails costs only its parts."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.hosts.install import install
from pipeline.hosts.link import Link, Unreachable
from pipeline.hosts.routes import Host
from pipeline.model.errors import SqldynoError
from pipeline.model.progress import Progress
from pipeline.remote import jobs, registry, transfer
from pipeline.remote.registry import Job, JobPart
from pipeline.system import files, paths

# Each answer wakes sshd and the agent on the machine that measures.
WATCH_SECONDS = 1.0

_speaking = threading.Lock()


class _Prefixed(Progress):
    """One of several that share a terminal."""

    def __init__(self, progress: Progress, name: str | None) -> None:
        self._progress, self._prefix = progress, f"[{name}] " if name else ""

    def note(self, text: str) -> None:
        with _speaking:
            self._progress.note(self._prefix + text)

    def warn(self, text: str) -> None:
        with _speaking:
            self._progress.warn(self._prefix + text)

    def status(self, text: str) -> None:
        with _speaking:
            self._progress.status(text and self._prefix + text)


def on_hosts(
    hosts: Sequence[Host], work: Callable[[Link], None], progress: Progress, *, tell: bool = False
) -> dict[Host, SqldynoError]:
    """`work` gets a link with sqldyno installed. Gives what went wrong, for each host.
    That is also said at once if there are several hosts, or with `tell`."""
    hosts = list(dict.fromkeys(hosts))
    failures: dict[Host, BaseException] = {}

    def one(host: Host) -> None:
        prefixed = _Prefixed(progress, host.name if len(hosts) > 1 else None)
        try:
            with Link(host, prefixed) as link:
                install(link)
                work(link)
        except BaseException as error:
            failures[host] = error
            if (tell or len(hosts) > 1) and isinstance(error, SqldynoError):
                prefixed.warn(str(error))

    # Daemons, so that Ctrl-C need not wait for a host.
    threads = [threading.Thread(target=one, args=[host], daemon=True) for host in hosts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for failure in failures.values():
        if not isinstance(failure, SqldynoError):
            raise failure
    return {host: error for host, error in failures.items() if isinstance(error, SqldynoError)}


@dataclass
class PartResult:
    """What a part left for the user."""

    exit_status: int | None = None
    stdout: str = ""
    # The files of --output.
    files: dict[str, bytes] = field(default_factory=dict)
    log: str = ""
    error: SqldynoError | None = None


class JobClient:
    """One command's dealings with a job."""

    def __init__(self, job: Job, progress: Progress) -> None:
        self.job, self.progress = job, progress
        self.results = {part.id: PartResult() for part in job.parts}
        # The parts that this command has started, or may have.
        self.started: set[str] = set()
        self._saving = threading.Lock()

    def on_each_host(
        self, work: Callable[[Link, list[JobPart]], None], only: Sequence[JobPart] = ()
    ) -> None:
        parts = only or self.job.parts

        def on_one(link: Link) -> None:
            work(link, [part for part in parts if part.host == link.host])

        several = len(self.job.parts) > 1
        failures = on_hosts([part.host for part in parts], on_one, self.progress, tell=several)
        for part in parts:
            if self.results[part.id].exit_status is None and (error := failures.get(part.host)):
                self.results[part.id].error = error
                if isinstance(error, Unreachable) and part.state in jobs.LIVE:
                    part.state, part.detail = "unreachable", error.cause
        if registry.knows(self.job):
            self.save()

    def save(self) -> None:
        with self._saving:
            registry.save(self.job)

    def read_log(
        self, link: Link, parts: Sequence[JobPart], *, whole: bool, follow: bool, show: bool = True
    ) -> None:
        """With `follow`, until each part has ended and been fetched. Without `whole`, the log
        begins with the latest attempt."""
        offsets = dict.fromkeys([part.id for part in parts], 0 if whole else None)
        seconds = 0.0
        while offsets:
            found = link.call("jobs.watch", offsets=offsets, seconds=seconds)
            seconds = WATCH_SECONDS * follow
            for part in (part for part in parts if part.id in found):
                facts = found[part.id]
                prefixed = _Prefixed(self.progress, part.label if len(self.job.parts) > 1 else None)
                update_part(part, facts)
                log = self._as_seen_here(link, part, facts["log"])
                self.results[part.id].log += "" if show else log
                for line in log.splitlines() if show else ():
                    prefixed.note(line)
                offsets[part.id] = facts["offset"]
                if follow and part.state in jobs.LIVE:
                    prefixed.status(part.detail)
                elif not facts["more"]:
                    del offsets[part.id]
                    if follow:
                        self.fetch(link, [part])

    def fetch(self, link: Link, parts: Sequence[JobPart]) -> None:
        """The runs as they are now, and the report of a part that has ended."""
        for part in parts:
            update_part(part, facts := link.call("jobs.describe", job=part.id))
            for run in part.runs:
                transfer.pull(link, run)
            if part.state not in jobs.LIVE and facts.get("exit_status") is not None:
                result = self.results[part.id]
                for name in link.call("jobs.outputs", job=part.id):
                    data = link.call("jobs.result", job=part.id, name=f"{jobs.OUTPUT}/{name}")
                    result.files[transfer.inside(link, name)] = data or b""
                said = link.call("jobs.result", job=part.id, name=jobs.STDOUT) or b""
                result.stdout = self._as_seen_here(link, part, files.decode(said))
                result.exit_status = facts["exit_status"]

    def cancel(self, only: list[JobPart]) -> None:
        def work(link: Link, parts: list[JobPart]) -> None:
            if not link.call("jobs.cancel", names=[part.id for part in parts]):
                link.progress.note(f"Job {self.job.id} had already ended.")
            self.fetch(link, parts)

        self.on_each_host(work, only)

    def check(self) -> int:
        """1 if some hosts failed, which has been said. If all did, the first one's error."""
        errors = [result.error for result in self.results.values()]
        if errors[0] and all(errors):
            raise errors[0]
        return int(any(errors))

    def _as_seen_here(self, link: Link, part: JobPart, text: str) -> str:
        """The paths of files that come back."""
        root = link.facts["root"]
        moved = [(f"{root.removesuffix('remote')}runs/", f"{paths.home()}/runs/")]
        if output := self.job.flags.get("output"):
            there = f"{root}/jobs/{part.id}/{jobs.OUTPUT}/"
            moved.append((there, output[: output.rfind("/") + 1]))
        for pair in moved:
            there, here = (json.dumps(p)[1:-1] if text.startswith("{") else p for p in pair)
            text = text.replace(there, here)
        return text


def update_part(part: JobPart, facts: dict[str, Any]) -> None:
    part.state, part.detail, part.runs = facts["state"], facts["detail"], facts["runs"]
