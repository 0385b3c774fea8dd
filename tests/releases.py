"""The MySQL releases of the slow tier, and the cache that it keeps between test runs."""

import os

import platformdirs
import pytest

from pipeline.model.progress import Progress
from pipeline.servers import releases

# Kept, as a cold build takes a quarter of an hour on two cores.
CACHE = os.environ.get("SQLDYNO_CACHE") or str(platformdirs.user_cache_path("sqldyno-tests"))
_NAMED = os.environ.get("SQLDYNO_TEST_MYSQL")
_USUAL = ["conda:mysql=5.7", *(f"conda:mysql-server={v}" for v in ("8.0.33", "8.4.2", "9.6.0"))]
MYSQL = _NAMED.split(":") if _NAMED else _USUAL


def prefix(server):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SQLDYNO_CACHE", CACHE)
        return releases.install(server, Progress()) if releases.is_release(server) else server


def server_flags():
    """The packaged MariaDB, then every MySQL."""
    return [word for each in ("packaged", *map(prefix, MYSQL)) for word in ("--server", each)]
