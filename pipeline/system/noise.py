"""Machine settings that add noise to a benchmark. They are read here; tuner.py changes some."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SettingValue:
    name: str
    value: str
    # What to do about it; None if it adds no noise.
    advice: str | None


def sysfs() -> Path:
    return Path(os.environ.get("SQLDYNO_SYSFS") or "/sys").absolute()


def selected(text: str) -> str:
    """`always [madvise] never` means madvise."""
    return text.partition("[")[2].partition("]")[0] or text


def _on_if(flag: str) -> Callable[[str], str]:
    return lambda text: "on" if text == flag else "off"


@dataclass(frozen=True)
class MachineSetting:
    name: str
    pattern: str
    quiet: tuple[str, ...]
    advice: str
    meaning: Callable[[str], str] = str

    def files(self) -> list[Path]:
        if self.pattern.startswith("sys/"):
            return sorted(sysfs().glob(self.pattern.removeprefix("sys/")))
        return sorted(Path("/").glob(self.pattern))

    def texts(self) -> dict[Path, str]:
        found = {}
        with contextlib.suppress(OSError):
            for path in self.files():
                with contextlib.suppress(OSError):  # a CPU that is offline
                    found[path] = path.read_text().strip()
        return found

    def read(self) -> SettingValue | None:
        values = set(map(self.meaning, self.texts().values()))
        advice = None if values <= set(self.quiet) else self.advice
        return SettingValue(self.name, ", ".join(sorted(values)), advice) if values else None


_CPU = "sys/devices/system/cpu"
_HEAT = "The clock follows the chip's temperature. "
GOVERNOR = MachineSetting(
    "CPU governor",
    f"{_CPU}/cpu[0-9]*/cpufreq/scaling_governor",
    ("performance",),
    "The clock follows the load. Run `sudo cpupower frequency-set -g performance`.",
)
TURBO = MachineSetting(
    "turbo",
    f"{_CPU}/intel_pstate/no_turbo",
    ("off",),
    f"{_HEAT}Write 1 to /{_CPU}/intel_pstate/no_turbo.",
    _on_if("0"),
)
BOOST = MachineSetting(
    "boost",
    f"{_CPU}/cpufreq/boost",
    ("off",),
    f"{_HEAT}Write 0 to /{_CPU}/cpufreq/boost.",
    _on_if("1"),
)
HUGE_PAGES = MachineSetting(
    "transparent huge pages",
    "sys/kernel/mm/transparent_hugepage/enabled",
    ("madvise", "never"),
    "Each server gets them by chance. Write madvise to "
    "/sys/kernel/mm/transparent_hugepage/enabled.",
    selected,
)
SETTINGS = (
    GOVERNOR,
    TURBO,
    BOOST,
    MachineSetting(
        "SMT",
        f"{_CPU}/smt/active",
        ("off",),
        "Sibling threads share a core. Keep server and client apart with --server-cpus and "
        "--client-cpus.",
        _on_if("1"),
    ),
    HUGE_PAGES,
    MachineSetting(
        "CPU quota",
        "sys/fs/cgroup/cpu.max",
        ("none",),
        "The container is paused whenever its quota is spent. Give it whole cores instead.",
        lambda text: "none" if text.startswith("max") else text.replace(" ", " of "),
    ),
    MachineSetting(
        "swap",
        "proc/swaps",
        ("off",),
        "A server's memory may be paged out. Run `sudo swapoff -a`.",
        lambda text: "on" if "\n" in text else "off",
    ),
    MachineSetting(
        "virtual machine",
        "proc/cpuinfo",
        ("no",),
        "Other guests share the hardware. Compare variants within one run, not across runs.",
        lambda text: "yes" if "hypervisor" in text.split() else "no",
    ),
)


def survey() -> list[SettingValue]:
    """The settings that this machine shows."""
    return [reading for setting in SETTINGS if (reading := setting.read())]
