"""Doing one thing on each host of a job, all at once. A host that fails costs only its parts."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.model.errors import SqldynoError
from pipeline.model.progress import Progress
from pipeline.remote import jobs, register, transfer
from pipeline.remote.hosts import Host
from pipeline.remote.install import install
from pipeline.remote.link import Link, Unreachable
from pipeline.remote.register import Job, Part
from pipeline.system import paths

# Each answer wakes sshd and the agent on the machine that measures.
WATCH_SECONDS = 1.0

_speaking = threading.Lock()


class _Voice(Progress):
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


def visit(
    hosts: Sequence[Host],
    work: Callable[[Link, list[str]], None],
    progress: Progress,
    *,
    tell: bool = False,
) -> dict[Host, SqldynoError]:
    """`work` gets a link and the installed trees. Gives what went wrong, for each host.
    That is also said at once if there are several hosts, or with `tell`."""
    hosts = list(dict.fromkeys(hosts))
    failures: dict[Host, BaseException] = {}

    def one(host: Host) -> None:
        voice = _Voice(progress, host.name if len(hosts) > 1 else None)
        try:
            with Link(host, voice) as link:
                work(link, install(link))
        except BaseException as error:
            failures[host] = error
            if (tell or len(hosts) > 1) and isinstance(error, SqldynoError):
                voice.warn(str(error))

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
class Ending:
    """What a part left for the user."""

    exit_status: int | None = None
    stdout: str = ""
    # The files of --output.
    files: dict[str, bytes] = field(default_factory=dict)
    log: str = ""
    error: SqldynoError | None = None


class Errand:
    """One command's dealings with a job."""

    def __init__(self, job: Job, progress: Progress) -> None:
        self.job, self.progress = job, progress
        self.endings = {part.id: Ending() for part in job.parts}
        # The parts that this command has started, or may have.
        self.started: set[str] = set()
        self._saving = threading.Lock()

    def on_each_host(
        self, work: Callable[[Link, list[str], list[Part]], None], only: Sequence[Part] = ()
    ) -> None:
        parts = only or self.job.parts

        def on_one(link: Link, trees: list[str]) -> None:
            work(link, trees, [part for part in parts if part.host == link.host])

        several = len(self.job.parts) > 1
        failures = visit([part.host for part in parts], on_one, self.progress, tell=several)
        for part in parts:
            if self.endings[part.id].exit_status is None and (error := failures.get(part.host)):
                self.endings[part.id].error = error
                if isinstance(error, Unreachable) and part.state in jobs.LIVE:
                    part.state, part.detail = "unreachable", error.cause
        if register.knows(self.job):
            self.save()

    def save(self) -> None:
        with self._saving:
            register.save(self.job)

    def read_log(
        self, link: Link, parts: Sequence[Part], *, whole: bool, follow: bool, show: bool = True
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
                voice = _Voice(self.progress, part.label if len(self.job.parts) > 1 else None)
                hear(part, facts)
                log = self._as_seen_here(link, part, facts["log"])
                self.endings[part.id].log += "" if show else log
                for line in log.splitlines() if show else ():
                    voice.note(line)
                offsets[part.id] = facts["offset"]
                if follow and part.state in jobs.LIVE:
                    voice.status(part.detail)
                elif not facts["more"]:
                    del offsets[part.id]
                    if follow:
                        self.fetch(link, [part])

    def fetch(self, link: Link, parts: Sequence[Part]) -> None:
        """The runs as they are now, and the report of a part that has ended."""
        for part in parts:
            hear(part, facts := link.call("jobs.describe", job=part.id))
            for run in part.runs:
                transfer.pull(link, run)
            if part.state not in jobs.LIVE and facts.get("exit_status") is not None:
                ending = self.endings[part.id]
                for name in link.call("jobs.outputs", job=part.id):
                    data = link.call("jobs.result", job=part.id, name=f"{jobs.OUTPUT}/{name}")
                    ending.files[transfer.inside(link, name)] = data or b""
                said = link.call("jobs.result", job=part.id, name=jobs.STDOUT) or b""
                ending.stdout = said.decode(errors="replace")
                if not ending.stdout.startswith("{"):
                    ending.stdout = self._as_seen_here(link, part, ending.stdout)
                ending.exit_status = facts["exit_status"]

    def _as_seen_here(self, link: Link, part: Part, text: str) -> str:
        """The paths of files that come back."""
        root = link.facts["root"]
        text = text.replace(f"{root.removesuffix('remote')}runs/", f"{paths.home()}/runs/")
        if output := self.job.flags.get("output"):
            there = f"{root}/jobs/{part.id}/{jobs.OUTPUT}/"
            text = text.replace(there, output[: output.rfind("/") + 1])
        return text


def hear(part: Part, facts: dict[str, Any]) -> None:
    part.state, part.detail, part.runs = facts["state"], facts["detail"], facts["runs"]
