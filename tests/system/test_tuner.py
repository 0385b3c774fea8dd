"""Always on a fake sysfs tree."""

import contextlib
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pipeline.system import machine, tuner, watchdog
from pipeline.workflows.leftovers import sweep
from tests.command import ROOT
from tests.projects import write
from tests.support import Said, eventually

CPU = "devices/system/cpu"
HUGE_PAGES = "kernel/mm/transparent_hugepage/enabled"
NOISY = {
    f"{CPU}/cpu0/cpufreq/scaling_governor": "powersave",
    f"{CPU}/cpu1/cpufreq/scaling_governor": "schedutil",
    f"{CPU}/intel_pstate/no_turbo": "0",
    f"{CPU}/cpufreq/boost": "1",
    HUGE_PAGES: "always",
}
QUIET = dict(zip(NOISY, ("performance", "performance", "1", "0", "madvise"), strict=True))
OWNER = """
import sys
from pipeline.model.progress import Progress
from pipeline.system import tuner
with tuner.tuned(Progress()):
    print("tuned", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setenv("SQLDYNO_SYSFS", str(tmp_path / "fake sys"))
    return write(tmp_path / "fake sys", NOISY | {HUGE_PAGES: "[always] madvise never\n"})


def values():
    return {name: Path(os.environ["SQLDYNO_SYSFS"], name).read_text().strip() for name in NOISY}


@contextlib.contextmanager
def owner():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=ROOT, **pipes) as job:
        assert job.stdout.readline() == b"tuned\n"
        yield job


def kill_with_its_watchdog(job):
    (guard,) = psutil.Process(job.pid).children()
    guard.kill()
    job.kill()
    job.wait()


def test_settings_are_set_recorded_and_put_back_also_after_an_error():
    with pytest.raises(KeyboardInterrupt), tuner.tuned(said := Said()) as facts:
        assert values() == QUIET
        assert machine.facts()["settings"].items() >= facts["set"].items()
        raise KeyboardInterrupt
    assert values() == NOISY
    assert facts["set"] == {
        "CPU governor": "performance",
        "turbo": "off",
        "boost": "off",
        "transparent huge pages": "madvise",
    }
    assert (facts["before"]["CPU governor"], facts["not_permitted"]) == ("powersave, schedutil", {})
    assert "turbo is off (was on)" in said.text


def test_what_is_not_permitted_is_said_and_the_rest_is_set(sysfs):
    write(sysfs, {f"{CPU}/cpu1/cpufreq/scaling_available_governors": "schedutil"})
    write(sysfs, {HUGE_PAGES: "always madvise [never]", f"{CPU}/cpufreq/boost": None})
    # A sealed file refuses root too.
    with os.fdopen(os.memfd_create("boost", os.MFD_ALLOW_SEALING), "wb", buffering=0) as sealed:
        sealed.write(b"1\n")
        fcntl.fcntl(sealed, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK)
        (sysfs / CPU / "cpufreq/boost").symlink_to(f"/proc/self/fd/{sealed.fileno()}")
        before = values()
        with tuner.tuned(said := Said()) as facts:
            assert facts["set"] == {"turbo": "off", "transparent huge pages": "never"}
        assert values() == before
    assert list(facts["not_permitted"]) == ["CPU governor", "boost"]
    assert [text.partition(":")[0] for text in said.warnings] == [
        "--tune could not set CPU governor",
        "--tune could not set boost",
    ]


def test_the_watchdog_puts_them_back_after_kill_9_and_nobody_does_before():
    with owner() as job:
        sweep()
        with tuner.tuned(Said()):
            pass
        assert values() == QUIET
        job.kill()
    eventually(lambda: values() == NOISY)


def test_the_next_command_puts_them_back_if_the_watchdog_died_too(monkeypatch, tmp_path):
    with owner() as job:
        kill_with_its_watchdog(job)
    assert values() == QUIET
    monkeypatch.setenv("SQLDYNO_HOME", str(tmp_path / "another home"))
    sweep()
    assert values() == NOISY


def test_a_run_that_was_waiting_takes_over_the_saved_values():
    with owner() as job:
        kill_with_its_watchdog(job)
    with tuner.tuned(Said()):
        assert values() == QUIET
    assert values() == NOISY


def test_values_saved_before_a_reboot_are_dropped(monkeypatch):
    with owner() as job:
        kill_with_its_watchdog(job)
    monkeypatch.setattr(watchdog, "boot", lambda: "another boot")
    sweep()
    assert values() == QUIET
