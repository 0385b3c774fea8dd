import shutil
import signal
from pathlib import Path

import pytest

from pipeline.model.errors import InputError
from pipeline.servers import find_installation


def test_flavour_and_version_come_from_the_binary_and_not_its_name(mariadb, tmp_path):
    binary = tmp_path / "mysql-8.0-debug" / "bin" / "mysqld"
    binary.parent.mkdir(parents=True)
    shutil.copy(mariadb.binary, binary)
    found = find_installation(binary.parents[1])
    assert (found.flavour, found.assertions, found.binary) == ("mariadb", False, binary)
    assert found.version.startswith(".".join(map(str, mariadb.version_info)))


def test_a_prefix_and_its_binary_are_one_installation(mariadb):
    assert find_installation(mariadb.basedir) == find_installation(mariadb.binary)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent", "no server at"),
        ("~nobody-by-this-name/x", "no server at"),
        (".", "holds no bin/mariadbd"),
        (__file__, "not a Linux executable"),
        (shutil.which("true"), "not a MariaDB or MySQL server"),
        (shutil.which("my_print_defaults"), "not a MariaDB or MySQL server"),
    ],
)
def test_what_is_no_server_is_bad_input(path, cause):
    with pytest.raises(InputError, match=cause):
        find_installation(Path(path))


def test_a_server_with_instructions_that_this_processor_lacks_is_explained():
    Path("server").write_text("#!/bin/sh\nulimit -c 0\nkill -ILL $$\n")
    Path("server").chmod(0o755)
    with pytest.raises(InputError, match="built for another processor"):
        find_installation(Path("server"))


def test_so_is_one_that_meets_them_while_it_serves(running):
    with running() as server:
        server.child.send(signal.SIGILL)
        server.child.wait(60)
        assert "built for another processor" in server.failure()
