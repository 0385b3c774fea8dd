"""The suite that docs/adding-a-suite.md gave at the release, entered as that page said."""

import shutil
import sys
from pathlib import Path

from pipeline import suites
from tests.released.user import FORMAT_1, HERE


def test_a_suite_written_for_the_release_runs(sqldyno, shared_cache, monkeypatch):
    folder = shutil.copytree(HERE / "example-suite", Path("suite").absolute())
    monkeypatch.setattr(suites, "__path__", [*suites.__path__, str(folder)])
    monkeypatch.setitem(suites.BY_SUFFIX, ".sql", "replay")
    # The manual's own test enters a module of this name, which is not the frozen one.
    sys.modules.pop("pipeline.suites.replay", None)
    try:
        run = sqldyno(
            *("bench", "--suite", "suite/orders.sql", "--vary", "innodb_doublewrite=1,0"),
            *("--server", "packaged", "--template", FORMAT_1 / "bench/small.cnf"),
            *("--rounds", 1, "--time", 0.1, "--schedule", "whole"),
        )
    finally:
        sys.modules.pop("pipeline.suites.replay", None)
    assert run["status"] == "complete"
    assert [(s["suite"], s["case"], s["threads"]) for s in run["samples"]] == [
        ("replay", "orders", 1)
    ] * 2
    assert all(sample["counters"]["Handler_write"] >= 20_000 for sample in run["samples"])
    assert run["comparisons"][0]["metric"] == "seconds"
