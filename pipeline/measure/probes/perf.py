"""Samples one server's call stacks with perf. A timer drives it, so no hardware counter is used."""

import contextlib
import errno
import functools
import os
import re
import resource
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.formats import perf_script
from pipeline.measure.probes.reading import Reading
from pipeline.model.errors import SqldynoError
from pipeline.model.explanation import CpuProfile
from pipeline.system import files, packages, process, together
from pipeline.system.scratch import scratch

# For a window: enough to see a function gain half a percent. More would slow the server, above all
# in a virtual machine, and take longer to read back.
SAMPLES = 9_000
# For call paths. Each copies the top of the stack, to be unwound without frame pointers.
UNWOUND_SAMPLES = 1_500
_UNWINDING = "dwarf,32768"
START_SECONDS = END_SECONDS = 60
_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
# No download of debug information, and no option from the user's own perf settings.
_ENVIRONMENT = {"DEBUGINFOD_URLS": None, "PERF_CONFIG": os.devnull, "LC_ALL": "C"}


@dataclass
class Recording:
    """Filled in when the recording ends. `failure` says why it is of no use."""

    samples: list[perf_script.Sampled] = field(default_factory=list)
    failure: str | None = None
    # What is lost on one side only would pass for time that the other side gained.
    has_gaps: bool = False


@dataclass
class Profile:
    """Many samples for the functions' own times, and fewer with whole stacks."""

    dense: Recording
    unwound: Recording

    def per(self, queries: float) -> tuple[CpuProfile, CpuProfile]:
        """The two recordings, for so many queries. Raises if the dense one is of no use."""
        if self.dense.failure:
            raise SqldynoError(self.dense.failure)
        if self.dense.has_gaps:
            raise SqldynoError("perf lost samples, as the machine was too busy.")
        if not self.dense.samples:
            raise SqldynoError("perf took no sample, as the server used almost no CPU time.")
        # The other's large samples are soon lost, so it only shares out this time.
        time = sum(sample.period for sample in self.dense.samples) / 1000 / queries
        dense, unwound = (
            CpuProfile(Counter(s.calls for s in own.samples), time / (len(own.samples) or 1))
            for own in (self.dense, self.unwound)
        )
        return dense, unwound


@contextlib.contextmanager
def profile(pid: int, reading: Reading) -> Iterator[None]:
    """The probe, which finds a `Profile`. It slows the server, so its rounds give no verdict.
    For finite work, the pace's `seconds` must say how long that is expected to take."""
    cores = len(reading.experiment.server_cpus or os.sched_getaffinity(0))
    cpu_seconds = reading.pace.seconds * min(reading.cell.threads, cores)
    with profiled(pid, cpu_seconds) as reading.found["profile"]:
        yield


@contextlib.contextmanager
def profiled(pid: int, cpu_seconds: float) -> Iterator[Profile]:
    """For a window that may hold this much CPU time."""
    dense = _timer(SAMPLES / cpu_seconds, "fp")
    unwound = _timer(min(UNWOUND_SAMPLES / cpu_seconds, 999), _UNWINDING)
    with together.entered([_recording(pid, dense), _recording(pid, unwound)], 2) as begun:
        yield Profile(*(each.result() for each in begun))


def switches(
    pid: int, every: int, is_wanted: Callable[[], bool]
) -> contextlib.AbstractContextManager[Recording]:
    """The stack and the registers of a thread at `every` so many times that it leaves its core.
    They are read only if at the end they are wanted."""
    event = ["--event", "context-switches", "--count", str(every), *_stacks(_UNWINDING)]
    return _recording(pid, event, ",uregs", is_wanted)


def _timer(per_second: float, walk: str) -> list[str]:
    # Odd, so that it does not beat with the kernel's and the server's own timers.
    frequency = int(min(max(per_second, 19), 4_999)) | 1
    return ["--event", "cpu-clock", "--freq", str(frequency), *_stacks(walk)]


def _stacks(walk: str) -> list[str]:
    """With a buffer for each core, as large as a user may lock in memory."""
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    most = 1 << (19 if walk == "fp" else 22)
    share = most if limit == resource.RLIM_INFINITY else limit // (os.cpu_count() or 1) - 1
    size = 1 << min(max(share, 1 << 17), most).bit_length() - 1
    return ["--call-graph", walk, "--mmap-pages", f"{size // 1024}K"]


def obstacle() -> str | None:
    """Why perf cannot sample a process of this user's, and what would let it."""
    if not shutil.which("perf"):
        return f"perf is missing. {packages.remedy('perf')}"
    with scratch("perf") as folder:
        argv = [*_record(folder, _timer(99, "fp")), "--", "true"]
        done = process.run(argv, env=_ENVIRONMENT, check=False)
    return _complaint(done.stderr) if done.status else None


@contextlib.contextmanager
def _recording(
    pid: int, event: Sequence[str], fields: str = "", is_wanted: Callable[[], bool] = lambda: True
) -> Iterator[Recording]:
    """Samples from the start of the block. It must end while the process's binary still exists."""
    if not shutil.which("perf"):
        yield Recording(failure=obstacle())
        return
    recorded = Recording()
    with scratch("perf") as folder, contextlib.ExitStack() as stack:
        # perf starts its command once it samples, and ends with it. That works in every version.
        gate, log = folder / "gate", folder / "perf.log"
        os.mkfifo(gate)
        argv = [*_record(folder, event), "--pid", str(pid), "--", "cat", gate]
        child = stack.enter_context(process.spawn(argv, log=log, env=_ENVIRONMENT))
        if (held := _when_sampling(child, gate)) is None:
            recorded.failure = _complaint(files.read_log(log))
            yield recorded
            return
        try:
            yield recorded
        finally:
            os.close(held)
        if child.wait(END_SECONDS) != 0:
            recorded.failure = _complaint(files.read_log(log))
        elif is_wanted():
            _read(folder, recorded, fields)


def _perf(folder: Path) -> list[str | Path]:
    # Its cache of binaries, ~/.debug, would keep a copy of every round's server.
    return ["perf", "--buildid-dir", folder / "cache"]


def _record(folder: Path, event: Sequence[str]) -> list[str | Path]:
    output: list[str | Path] = ["--output", folder / "perf.data"]
    return [*_perf(folder), "record", *event, *_without_extras(), *output]


@functools.cache
def _without_extras() -> list[str]:
    """Watching for BPF programs, which older versions do not, adds a second to each recording."""
    known = process.run(["perf", "record", "--list-opts"], env=_ENVIRONMENT, check=False).stdout
    return ["--no-buildid", "--no-buildid-cache", *{"--no-bpf-event"} & set(known.split())]


def _when_sampling(child: process.Child, gate: Path) -> int | None:
    """The writing end of `gate` once perf's command reads it; None if perf did not get there."""
    deadline = time.monotonic() + START_SECONDS
    while child.wait(0.005) is None and time.monotonic() < deadline:
        try:
            return os.open(gate, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
    return None


def _read(folder: Path, recorded: Recording, further: str) -> None:
    fields = ["--fields", f"period,ip,sym,dso{further}", "--no-inline"]
    try:
        done = process.run(
            [*_perf(folder), "script", *fields, "--input", folder / "perf.data"], env=_ENVIRONMENT
        )
    except SqldynoError as error:
        recorded.failure = f"perf could not read its own samples: {error.cause.splitlines()[-1]}"
        return
    text = files.decode(os.fsencode(done.stdout))
    recorded.samples = perf_script.parse(text.splitlines())
    recorded.has_gaps = bool(re.search(r"\blost \d", done.stderr))


def _complaint(said: str) -> str:
    if "error mapping pages" in said:
        return "perf may not lock enough memory for its buffers. Raise `ulimit -l`."
    if re.search(r"paranoid|permission|not permitted", said, re.I):
        level = _PARANOID.read_text().strip() if _PARANOID.exists() else "unknown"
        return (
            f"perf has no permission to sample (kernel.perf_event_paranoid is {level}). "
            "`sudo sysctl kernel.perf_event_paranoid=1` gives it; a container needs CAP_PERFMON."
        )
    lines = [line.strip() for line in said.splitlines() if line.strip() not in ("", "Error:")]
    return f"perf failed: {' '.join(lines[:2]) or 'it gave no reason'}"
