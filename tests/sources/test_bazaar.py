import sys
from pathlib import Path

import pytest

from pipeline.model.errors import InputError
from tests.projects import BazaarBranch, fingerprint, write
from tests.sources.fetched import contents, fetch
from tests.support import Said


def test_a_branch_gives_revnos_tags_and_its_working_folder_and_is_left_alone(tmp_path):
    branch = BazaarBranch(tmp_path / "maria", {"sql/a": "1", ".bzrignore": "*.log"})
    branch.brz("tag", "77")
    branch.commit({"sql/a": "2"}, "Second\n\nMore.")
    write(branch.path, {"sql/a": "edited", "new/b": "", "x.log": ""})
    before, said = fingerprint(branch.path), Said()
    assert contents(branch.path, "2", said=said)["sql/a"] == "2"
    assert "revno 2" in said.text
    assert said.text.endswith("Second")
    assert contents(branch.path, "77")["sql/a"] == "1"
    assert contents(branch.path) == {"sql/a": "edited", "new/b": "", ".bzrignore": "*.log"}
    with pytest.raises(InputError, match="no revision '3'"):
        fetch(branch.path, "3")
    assert fingerprint(branch.path) == before


def test_a_branch_by_url_is_mirrored_and_kept_up_to_date(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    branch = BazaarBranch(tmp_path / "maria", {"a": "1"})
    first = fetch(f"file://{branch.path}")
    branch.commit({"a": "2"})
    assert contents(f"file://{branch.path}") == {"a": "2"}
    assert fetch(branch.path, f"revid:{first.revision}").id == first.id
