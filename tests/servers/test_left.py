import dataclasses
import shlex
import sys
from pathlib import Path

import pytest

import pipeline
from pipeline.model.errors import InputError
from pipeline.servers import configure, leave_up, left_up
from pipeline.system import paths, process, scratch

LEAVE = """
from pipeline.servers import *
server = packaged()
leave_up(server, configure(server, "default"), name="mine", tcp=%r, facts={"rev": "abc"})
"""


@pytest.mark.parametrize("tcp", [False, True])
def test_a_server_left_up_outlives_its_pipeline_and_a_sweep_until_it_is_stopped(tcp):
    root = str(Path(pipeline.__file__).parents[1])
    process.run([sys.executable, "-c", LEAVE % tcp], env={"PYTHONPATH": root})
    [left] = left_up()
    try:
        scratch.sweep()
        assert (left.name, left.facts, left.alive) == ("mine", {"rev": "abc"}, True)
        client = [*shlex.split(left.connect_command), "-Ne", "SELECT CURRENT_USER()"]
        assert process.run(client).stdout.startswith(f"{left.address.user}@")
    finally:
        left.stop()
    assert not (left.alive or left.folder.exists() or left.address.socket.parent.exists())
    assert left_up() == []


def test_a_pid_that_now_belongs_to_another_process_is_not_signalled(mariadb, tmp_path):
    left = leave_up(mariadb, configure(mariadb, "default"), name="mine", tcp=False)
    left.stop()
    with process.spawn(["sleep", "600"], log=tmp_path / "log") as stranger:
        dataclasses.replace(left, pid=stranger.pid).stop()
        assert stranger.wait(0.1) is None


def test_a_start_that_fails_leaves_nothing_after_the_next_command(mariadb):
    with pytest.raises(InputError, match="SELEC"):
        leave_up(mariadb, configure(mariadb, "default", [("init_sql", "SELEC")]), name="bad")
    assert left_up() == []
    assert list((paths.home() / "servers").iterdir()) == []
