import os
import shutil

import pytest
from hypothesis import settings

from pipeline.builds import cache

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    """Every test has its own state, settings, queue and working folder."""
    monkeypatch.setenv("SQLDYNO_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SQLDYNO_CACHE", raising=False)
    monkeypatch.setenv("SQLDYNO_QUEUE", str(tmp_path / "queue"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


@pytest.fixture
def shared_cache(private_state, tmp_path_factory, monkeypatch):
    """One cache of prepared data for all tests that ask for it, as making a datadir is slow."""
    monkeypatch.setenv("SQLDYNO_CACHE", str(tmp_path_factory.getbasetemp() / "shared-cache"))
    # An earlier test's build would otherwise be the server of every `bench` that names none.
    (cache.root() / "latest.json").unlink(missing_ok=True)


@pytest.fixture
def skylake(tmp_path, monkeypatch):
    """gcc takes this machine's processor for a Skylake, which has no 3DNow!, FMA4, SSE4A or XOP."""
    (gcc := tmp_path / "skylake/gcc").parent.mkdir()
    gcc.write_text(f'#!/bin/bash\nexec {shutil.which("gcc")} "${{@/-march=native/-march=skylake}}"')
    gcc.chmod(0o755)
    monkeypatch.setenv("PATH", str(gcc.parent), prepend=os.pathsep)
