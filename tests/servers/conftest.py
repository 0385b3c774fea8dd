import contextlib
import itertools
import shutil
from pathlib import Path

import pytest

from pipeline import servers


@pytest.fixture(scope="session")
def mariadb():
    return servers.packaged()


@pytest.fixture
def cnf():
    """Writes a file in the working folder, and gives its name."""

    def write(text, name="my.cnf"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        return name

    return write


@pytest.fixture
def running(mariadb, tmp_path):
    """Starts a server on new data."""
    numbers = itertools.count()

    @contextlib.contextmanager
    def run(template="default", settings=(), installation=mariadb, **options):
        config = servers.configure(installation, template, settings)
        datadir, log = tmp_path / f"data{next(numbers)}", tmp_path / "server.log"
        servers.initialise(installation, config, datadir, log)
        with servers.start(installation, config, datadir, log, **options) as server:
            yield server
        shutil.rmtree(datadir)

    return run
