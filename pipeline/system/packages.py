"""Which system packages are present, from the table in packages.txt."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    purpose: str
    name: str
    checks: tuple[str, ...]

    @property
    def present(self) -> bool:
        return any(Path(c).exists() if c.startswith("/") else which(c) for c in self.checks)


def which(program: str) -> Path | None:
    """Find a program. Servers live in sbin, which is not on an ordinary user's PATH."""
    folders = [os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/usr/libexec"]
    found = shutil.which(program, path=os.pathsep.join(folders))
    return Path(found) if found else None


def table() -> list[Package]:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return [Package(purpose, name, tuple(checks.split("|"))) for purpose, name, checks in rows]


def install_command(*names: str) -> str:
    return f"sudo apt-get install --no-install-recommends {' '.join(names)}"


def remedy(program: str) -> str:
    """How to get a missing program."""
    for package in table():
        if program in package.checks:
            return f"Install it. On Debian or Ubuntu: {install_command(package.name)}"
    return "Check that it is installed and executable."
