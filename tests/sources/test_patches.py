import pytest

from pipeline import sources
from pipeline.model.errors import InputError
from tests.projects import write
from tests.sources.fetched import contents, fetch


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "server", {"sql/a": "1\n"})


def patch_file(folder, text):
    return write(folder.parent, {"faster.patch": text}) / "faster.patch"


def change(old, new, before="1", after="2"):
    return f"--- {old}\n+++ {new}\n@@ -1 +1 @@\n-{before}\n+{after}\n"


@pytest.mark.parametrize(
    "text",
    [
        "diff --git a/sql/a b/sql/a\n" + change("a/sql/a", "b/sql/a"),
        "=== modified file 'sql/a'\n" + change("sql/a\t2010-01-01", "sql/a\t2010-01-02"),
        change("5.2.orig/sql/a", "5.2/sql/a"),
        change("./sql/a", "./sql/a"),
        change("a/sql/a", "b/sql/a").replace("\n", "\r\n"),
        change("a/sql/a", "b/sql/a").removesuffix("\n"),
    ],
    ids=["git", "bazaar", "two folders", "dot", "saved on Windows", "pasted"],
)
def test_a_patch_applies_on_top_and_leaves_the_source_alone(folder, text):
    patch = patch_file(folder, text)
    assert contents(folder, patch=patch) == {"sql/a": "2\n"}
    assert contents(folder) == {"sql/a": "1\n"}
    assert fetch(folder, patch=patch).label == "server+faster"


@pytest.mark.parametrize("prefix", ["", "b/"])
def test_a_new_file_lands_in_its_folder(folder, prefix):
    patch = patch_file(folder, f"--- /dev/null\n+++ {prefix}sql/b\n@@ -0,0 +1 @@\n+new\n")
    assert contents(folder, patch=patch)["sql/b"] == "new\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (change("a/sql/a", "b/sql/a", "7"), "(?s)does not apply.*sql/a"),
        (change("a/sql/a", "b/sql/a", "0", "1"), "already part"),
        ("A letter.\n", "not a patch"),
    ],
)
def test_a_patch_that_does_not_fit_is_explained(folder, text, message):
    with pytest.raises(InputError, match=message):
        fetch(folder, patch=patch_file(folder, text))


def test_a_missing_patch_is_found_before_any_fetch(tmp_path):
    with pytest.raises(InputError, match="Cannot read the patch"):
        sources.check_patch(tmp_path / "none.patch")
