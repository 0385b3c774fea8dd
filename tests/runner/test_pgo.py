"""Guided builds through the command line, on the project that hands over to the packaged server."""

import os
import tomllib
from pathlib import Path

import pytest

from tests.command import bench, document, lua, sqldyno
from tests.projects import write
from tests.runner.test_from_source import repository  # noqa: F401

pytestmark = pytest.mark.usefixtures("shared_cache", "repository")


def profile(train):
    write(Path.cwd(), {"profiles/mine.toml": f'extends = "pgo"\n[train]\n{train}'})
    return "profiles/mine.toml"


def test_a_guided_build_is_trained_on_its_workload_once_and_can_be_repeated():
    Path("profiles").mkdir()
    log = Path("trained.log").absolute()
    lua(f'con:query("DO 1"); io.open("{log}", "a"):close()', "profiles/work.lua")
    mine = profile('suite = "work.lua"\nthreads = 1\ntime = 0.2')

    said = sqldyno("build", "--profile", mine).stderr
    assert [f"Step {n} of 3" in said for n in (1, 2, 3)] == [True] * 3
    log.unlink()

    run = bench("--profile", mine, "--rounds", 1)
    assert run["status"] == "complete"
    assert any(f.startswith("-fprofile-use=") for f in run["variants"][0]["build"]["flags"]["c"])
    assert not log.exists()
    (kept,) = Path(os.environ["SQLDYNO_HOME"]).glob("runs/*/**/mine.toml")
    (workload,) = tomllib.loads(kept.read_text())["train"]["suite"]
    assert (kept.parent / workload).read_text() == Path("profiles/work.lua").read_text()
    assert (kept.parent / workload).is_relative_to(kept.parent)

    lua('con:query("SELECT nothing")', "profiles/work.lua")
    error = document("build", "--profile", mine, status=1)["error"]
    assert "Training failed" in error
    assert "nothing" in error


@pytest.mark.xdist_group("shapes")
@pytest.mark.slow
def test_a_training_on_shapes_names_the_cases_that_the_server_lacks():
    mine = profile('suite = "shapes"\ncase = ["join-star", "derived-lateral", "write-delete"]')
    said = " ".join(sqldyno("build", "--profile", mine).stderr.split())
    assert "Not trained on derived-lateral, innodb, 1 thread (the server lacks LATERAL)." in said


@pytest.mark.parametrize(
    ("train", "said"),
    [
        ('case = "oltp_read_onyl"', "oltp_read_only"),
        ('time = "soon"', "soon"),
        ("rounds = 3", "'rounds' is no key"),
    ],
)
def test_a_wrong_training_is_refused_before_anything_is_built(train, said):
    done = sqldyno("build", "--profile", profile(train), status=2)
    assert said in done.stderr
    assert "Building" not in done.stderr


def test_a_march_that_cannot_run_here_is_refused_by_the_plan_already(skylake):
    write(Path.cwd(), {"old.toml": 'march = "bdver1"'})
    done = sqldyno("bench", "--profile", "amd64-max", "--profile", "old.toml", "--plan", status=2)
    assert "-march=bdver1 uses FMA4, SSE4A, XOP, which it lacks" in done.stderr
