"""On a Slurm login node: Slurm queues, places and cancels; this only asks."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from pipeline.model.errors import SqldynoError
from pipeline.system import packages, process

# The controller serves a whole lab, so it is asked this seldom.
ASK_SECONDS = 5
# The command comes as the script's arguments, so no shell reads it.
_SCRIPT = '#!/bin/sh\nexec "$@"\n'
# These are default options, and would filter the replies, reword them, or change the job.
_OPTIONS = ("SQUEUE_", "SBATCH_", "SCANCEL_", "SACCT_", "SINFO_", "SCONTROL_", "SRUN_", "SLURM_")
# These say where the controller is, and who is asking.
_ACCESS = ("SLURM_CONF", "SLURM_JWT", "SLURM_SACK_")

_answers: dict[str, tuple[float, tuple[str, str] | None]] = {}


def _environment() -> process.Environment:
    return {n: None for n in os.environ if n.startswith(_OPTIONS) and not n.startswith(_ACCESS)}


def submit(folder: Path, argv: Sequence[str], options: Sequence[str], node: str) -> str:
    """The number of the new Slurm job. A run goes on only on the `node` where it began."""
    if not packages.which("sbatch"):
        raise SqldynoError("There is no sbatch.", "Name a login node, or leave `slurm` out.")
    (folder / "job.sh").write_text(_SCRIPT)
    ours = ["--exclusive", "--nodes=1", "--no-requeue", "--output=log", "--open-mode=append"]
    ours += [f"--nodelist={node}"] if node else []
    name = f"--job-name=sqldyno-{folder.name}"
    command = ["sbatch", "--parsable", name, *options, *ours, "job.sh", *argv]
    done = process.run(command, cwd=folder, env=_environment(), check=False)
    if done.status:
        raise SqldynoError(
            f"Slurm refused the job: {done.stderr.strip()}",
            "Check `sbatch` under [hosts.NAME] in sqldyno.toml, and `sinfo` there.",
        )
    return done.stdout.split()[-1].partition(";")[0]


def state(number: str) -> tuple[str, str] | None:
    """`waiting` or `running` with a remark, or None once Slurm is done with the job."""
    if number not in _answers or time.monotonic() - _answers[number][0] > ASK_SECONDS:
        _answers[number] = (time.monotonic(), _ask(number))
    return _answers[number][1]


def _ask(number: str) -> tuple[str, str] | None:
    command = ["squeue", "--noheader", f"--jobs={number}", "--format=%T %r"]
    done = process.run(command, env=_environment(), check=False)
    if done.status and "Invalid job id" not in done.stderr:
        # A controller that is restarting has lost no job.
        return "waiting", f"Slurm does not answer: {done.stderr.strip()}"
    word, _, reason = done.stdout.strip().partition(" ")
    if word == "PENDING":
        return "waiting", f"Slurm job {number} is pending ({reason})"
    return ("running", "") if word else None


def cancel(numbers: Sequence[str]) -> None:
    if numbers:
        process.run(["scancel", *numbers], env=_environment())
    deadline = time.monotonic() + 120
    while any(map(_ask, numbers)) and time.monotonic() < deadline:
        time.sleep(0.5)
    _answers.clear()
