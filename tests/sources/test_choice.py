from pathlib import Path

import pytest

from pipeline import sources
from pipeline.model.errors import InputError
from tests.projects import write


def test_the_default_is_the_distribution_or_with_a_revision_upstream():
    source, said = sources.choose(None, rev_given=False)
    assert source.kind == "distro"
    assert "distribution" in said
    assert sources.choose(None, rev_given=True)[0].name == "mariadb"
    assert sources.choose("mysql", rev_given=True)[1] is None


def test_the_configured_default_beats_a_working_folder_that_is_a_source_tree(tmp_path):
    write(Path.cwd(), {"sql/mysqld.cc": ""})
    assert sources.choose(None, rev_given=False)[0].url == str(Path.cwd())
    write(tmp_path, {"old.tgz": ""})
    setting = f'default_source = "old"\n[sources.old]\nurl = "../old.tgz"\nsha256 = "{"A" * 64}"'
    write(Path.cwd(), {"sqldyno.toml": setting})
    source, said = sources.choose(None, rev_given=False)
    assert source == sources.Source("archive", str(tmp_path / "old.tgz"), "old", "a" * 64)
    assert "default_source" in said


@pytest.mark.parametrize(
    ("url", "kind", "name"),
    [
        ("https://example.org/a/server.git", "git", "server"),
        ("git@example.org:a/server", "git", "server"),
        ("lp:maria/5.2", "bazaar", "5.2"),
        ("bzr+ssh://example.org/trunk/", "bazaar", "trunk"),
        ("https://example.org/mysql-5.7.tar.xz?mirror=1", "archive", "mysql-5.7"),
        (f"https://example.org/latest#sha256={'0' * 64}", "archive", "latest"),
    ],
)
def test_a_url_shows_its_kind(url, kind, name):
    source, _ = sources.choose(url, rev_given=False)
    assert (source.kind, source.name) == (kind, name)


def test_a_password_in_a_url_is_not_shown():
    source, _ = sources.choose("https://me:secret@example.org/server", rev_given=False)
    assert str(source) == "https://example.org/server"


@pytest.mark.parametrize(
    ("text", "rev_given", "message"),
    [
        ("mariadbb", False, "Did you mean 'mariadb'"),
        ("", False, "no source named"),
        ("./nowhere", False, "does not exist"),
        ("~nobody-at-all/x", False, "does not exist"),
        ("x" * 5000, False, "no source named"),
        ("https://example.org/a.tgz#sha256=12", False, "64 hex digits"),
        (f".#sha256={'0' * 64}", False, "no tarball"),
        (".", True, "no revisions"),
        ("https://example.org/a.tgz", True, "no revisions"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_source_is_explained(text, rev_given, message):
    with pytest.raises(InputError, match=message):
        sources.choose(text, rev_given=rev_given)


@pytest.mark.parametrize(
    ("source", "rev"),
    [
        (None, "2742"),
        (None, "HEAD@{1}"),
        (None, "@"),
        (None, "feature@home"),
        (None, "revid:monty@example.org-2010-abc"),
        ("mysql", "8.0"),
        ("mariadb", "HEAD@{1}"),
        ("../server", "main"),
        ("git@example.org:a/server", "v1"),
        ("https://me@example.org/server.git", "v1"),
        ("lp:maria", "revid:monty@example.org-2010-abc"),
    ],
)
def test_an_at_sign_splits_only_after_a_source(source, rev):
    assert sources.split_rev(f"{source}@{rev}" if source else rev) == (source, rev)
