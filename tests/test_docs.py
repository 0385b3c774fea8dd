"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

from tests.command import ROOT, bench, document


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def test_the_example_experiment_runs(shared_cache):
    Path("e.toml").write_text(example("experiments.md", "toml"))
    run = bench("--experiment", "e.toml", "--rounds", 1, "--schedule", "whole")
    assert [v["variables"]["key_cache_segments"] for v in run["variants"]] == ["0", "8"]
    assert len(document("bench", "--experiment", "e.toml", "--full", "--plan")["cells"]) == 14


def test_the_example_script_runs(shared_cache):
    Path("lookups.lua").write_text(example("sysbench.md", "lua"))
    run = bench("--suite", "lookups.lua", "--option", "keys=10", "--rounds", 1)
    assert run["samples"][0]["metrics"]["qps"] > 0


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w/.-]+)(?:#([\w-]+))?\)", page.read_text()):
            text = (page.parent / target).read_text(errors="replace")
            headings = re.findall(r"^#+ (.*)", text, re.M)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in slugs, f"{page.name}: {target}#{anchor}"
