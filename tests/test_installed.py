"""sqldyno as pip installs it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import manual
from tests.command import QUICK, ROOT
from tests.projects import GitRepository

SHIPPED = ("build_profiles", "server_templates", "experiments", "scenarios")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def check(site, program, env):
    """It has every file of the checkout's, and uses its own."""
    expected = contents(ROOT / "pipeline")
    for kind in SHIPPED:
        expected |= {f"shipped/{kind}/{name}": data for name, data in contents(ROOT / kind).items()}
    assert contents(site / "pipeline") == expected
    (record,) = site.glob("sqldyno-*.dist-info")
    assert "License-Expression: MIT" in (record / "METADATA").read_text()
    assert (record / "licenses/LICENSE").is_file()

    def installed(*words):
        return json.loads(subprocess.check_output([program, *words, "--json"], env=env))

    run = installed("bench", *QUICK, "--rounds", "1", "--template", "myisam")
    assert (run["status"], run["samples"][0]["engine"]) == ("complete", "myisam")
    assert run["samples"][0]["commands"]["client"][1].startswith(str(site))
    planned = installed("bench", "--plan", "--experiment", "buffer-pool", "--profile", "m64")
    assert planned["variants"][0]["template"].startswith(str(site))
    assert "m64" in planned["builds"][0]
    return installed


def test_the_wheel_benchmarks_with_its_shipped_templates_and_profiles(tmp_path, shared_cache):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, ROOT], check=True)
    check(site, site / "bin/sqldyno", {**os.environ, "PYTHONPATH": str(site)})


@pytest.mark.slow
@pytest.mark.parametrize("way", ["git+", "dist"])
def test_the_manuals_commands_install_it_into_an_empty_environment(way, tmp_path, shared_cache):
    clone = GitRepository(tmp_path / "clone")
    shutil.copytree(ROOT, clone.path, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    shutil.copy(ROOT / ".gitignore", clone.path)
    clone.commit({})
    lines = [line for line in manual.lines("getting-started.md") if "venv" in line or way in line]
    script = "\n".join(lines).replace("REPOSITORY_URL", clone.url).replace("~", str(tmp_path))
    env = {**os.environ, "PYTHONPATH": "", "PIP_COMPILE": "0"}
    subprocess.run(["bash", "-ec", script], cwd=clone.path, env=env, check=True)
    shutil.rmtree(clone.path)

    (site,) = tmp_path.glob("sqldyno-env/lib/*/site-packages")
    installed = check(site, tmp_path / "sqldyno-env/bin/sqldyno", env)
    assert "<svg" in Path(installed("report")["path"]).read_text()
    # A library that only the developers' tools bring along would be missing here.
    modules = "pkgutil.walk_packages(pipeline.__path__, 'pipeline.')"
    script = f"import pkgutil, pipeline; [__import__(each.name) for each in {modules}]"
    subprocess.run([tmp_path / "sqldyno-env/bin/python", "-c", script], env=env, check=True)
