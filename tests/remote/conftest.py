import subprocess
from pathlib import Path

import pytest

from tests.command import sqldyno
from tests.remote.lab import Lab, memory


@pytest.fixture(scope="session")
def machines():
    """`pitbull` lies behind the jump host `gate`; `terrier` is another account."""
    with Lab(memory()) as lab:
        lab.add("gate")
        lab.add("pitbull", jump="gate")
        lab.add("terrier", uid=64_999)
        yield lab


@pytest.fixture
def lab(machines, private_state):
    Path("sqldyno.toml").write_text(machines.setting("pitbull") + machines.setting("terrier"))
    return machines


@pytest.fixture
def terrier(lab):
    """With a copy of what pitbull has been sent, as the libraries take long to send again."""
    first, second = lab.machines["pitbull"], lab.machines["terrier"]
    if not second.state.exists():
        sqldyno("jobs", "--host", "pitbull")
        (second.state / "remote").mkdir(parents=True)
        subprocess.run(
            ["cp", "-a", first.state / "remote/trees", second.state / "remote"], check=True
        )
        if (first.home / ".cache").exists():  # prepared data
            subprocess.run(["cp", "-a", first.home / ".cache", second.home], check=True)
        subprocess.run(["chown", "-R", f"{second.uid}:{second.gid}", second.home], check=True)
    return second
