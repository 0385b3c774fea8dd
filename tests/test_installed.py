"""The wheel, away from the checkout."""

import json
import os
import subprocess
import sys

from tests.command import QUICK, ROOT


def test_the_wheel_benchmarks_with_its_shipped_templates_and_profiles(tmp_path, shared_cache):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, ROOT], check=True)

    def installed(*words):
        env = {**os.environ, "PYTHONPATH": str(site)}
        return json.loads(
            subprocess.check_output([site / "bin/sqldyno", *words, "--json"], env=env)
        )

    run = installed("bench", *QUICK, "--rounds", "1", "--template", "myisam")
    assert (run["status"], run["samples"][0]["engine"]) == ("complete", "myisam")
    assert run["samples"][0]["commands"]["client"][1].startswith(str(site))
    planned = installed("bench", "--plan", "--experiment", "buffer-pool", "--profile", "m64")
    assert planned["variants"][0]["template"].startswith(str(site))
    assert "m64" in planned["builds"][0]
