"""Machine settings that add noise to a benchmark. They are read here, and never changed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reading:
    name: str
    value: str
    # What to do about it; None if it adds no noise.
    advice: str | None


def _selected(text: str) -> str:
    """`always [madvise] never` means madvise."""
    return text.partition("[")[2].partition("]")[0]


def _on_if(flag: str) -> Callable[[str], str]:
    return lambda text: "on" if text == flag else "off"


@dataclass(frozen=True)
class Setting:
    name: str
    pattern: str
    quiet: tuple[str, ...]
    advice: str
    meaning: Callable[[str], str] = str

    def read(self, root: Path) -> Reading | None:
        try:
            values = {self.meaning(path.read_text().strip()) for path in root.glob(self.pattern)}
        except OSError:
            return None
        advice = None if values <= set(self.quiet) else self.advice
        return Reading(self.name, ", ".join(sorted(values)), advice) if values else None


_CPU = "sys/devices/system/cpu"
_TURBO = "The clock follows the chip's temperature. "
SETTINGS = (
    Setting(
        "CPU governor",
        f"{_CPU}/cpu[0-9]*/cpufreq/scaling_governor",
        ("performance",),
        "The clock follows the load. Run `sudo cpupower frequency-set -g performance`.",
    ),
    Setting(
        "turbo",
        f"{_CPU}/intel_pstate/no_turbo",
        ("off",),
        f"{_TURBO}Write 1 to /{_CPU}/intel_pstate/no_turbo.",
        _on_if("0"),
    ),
    Setting(
        "boost",
        f"{_CPU}/cpufreq/boost",
        ("off",),
        f"{_TURBO}Write 0 to /{_CPU}/cpufreq/boost.",
        _on_if("1"),
    ),
    Setting(
        "SMT",
        f"{_CPU}/smt/active",
        ("off",),
        "Sibling threads share a core. Keep server and client apart with --server-cpus and "
        "--client-cpus.",
        _on_if("1"),
    ),
    Setting(
        "transparent huge pages",
        "sys/kernel/mm/transparent_hugepage/enabled",
        ("madvise", "never"),
        "Each server gets them by chance. Write madvise to "
        "/sys/kernel/mm/transparent_hugepage/enabled.",
        _selected,
    ),
    Setting(
        "CPU quota",
        "sys/fs/cgroup/cpu.max",
        ("none",),
        "The container is paused whenever its quota is spent. Give it whole cores instead.",
        lambda text: "none" if text.startswith("max") else text.replace(" ", " of "),
    ),
    Setting(
        "swap",
        "proc/swaps",
        ("off",),
        "A server's memory may be paged out. Run `sudo swapoff -a`.",
        lambda text: "on" if "\n" in text else "off",
    ),
    Setting(
        "virtual machine",
        "proc/cpuinfo",
        ("no",),
        "Other guests share the hardware. Compare variants within one run, not across runs.",
        lambda text: "yes" if "hypervisor" in text.split() else "no",
    ),
)


def survey(root: Path = Path("/")) -> list[Reading]:
    """The settings that this machine shows."""
    return [reading for setting in SETTINGS if (reading := setting.read(root))]
