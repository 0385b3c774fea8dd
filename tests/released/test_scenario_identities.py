"""Runs and cached data store these keys, and `resume` and `compare` go by them."""

import shutil
import tomllib
from pathlib import Path

import pytest

from pipeline import suites
from pipeline.suites.protocol import Request

HERE = Path(__file__).parent
RELEASED = tomllib.loads((HERE / "scenario-identities.toml").read_text("utf-8"))["scenario"]


@pytest.mark.parametrize("released", RELEASED, ids=lambda released: released["file"])
def test_a_scenario_keeps_its_identities_wherever_it_lies(released):
    folder = shutil.copytree(HERE / "scenarios", Path("elsewhere"))
    workloads = suites.load(
        [str(folder / released["file"])], Request(**released.get("request", {}))
    )
    for threads in (1, 8):
        found = {each.case: [each.facts["work"], each.data_key(threads)] for each in workloads}
        assert found == released["cases"]
