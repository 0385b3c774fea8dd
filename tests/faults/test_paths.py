import pytest

from pipeline import servers
from tests.command import document, sqldyno
from tests.faults.small import small
from tests.projects import GitRepository, answer, cmake_project
from tests.runner.test_from_source import MAIN


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(("l'été à São Paulo " * 12)[:200], id="long, with spaces and accents"),
        # Only a path with nothing odd in it reaches the build tools as it is, and not as a link.
        pytest.param("long-" * 40, id="long", marks=pytest.mark.slow),
    ],
)
def test_every_path_may_be_awkward(name, tmp_path, monkeypatch):
    """From a source through a build and a run to a page, and a bundle that is read back."""

    def place(role):
        (folder := tmp_path / role / name).mkdir(parents=True)
        return folder

    for variable in ("SQLDYNO_HOME", "SQLDYNO_CACHE", "TMPDIR"):
        monkeypatch.setenv(variable, str(place(variable)))
    monkeypatch.chdir(place("work"))
    main = MAIN.replace("PACKAGED", str(servers.packaged().binary))
    source = GitRepository(place("source"), {**cmake_project(), "sql/main.c": main})
    source.commit(answer(2))
    (template := place("template") / f"{name}.cnf").write_text("[mysqld]\nsort_buffer_size = 1M\n")
    page = place("output") / f"{name}.html"

    words = ["--source", source.path, "--rev", 1, "--rev", 2, "--template", template]
    run = document("bench", *small(*words, "--schedule", "turns", "--rounds", 1, "--output", page))
    assert (run["status"], len(run["samples"])) == ("complete", 2)
    for number, variant in enumerate(run["variants"], 1):
        assert variant["variables"]["server_id"] == str(number)
        assert variant["variables"]["sort_buffer_size"] == "1048576"
    assert run["run"] in page.read_text()

    sqldyno("report", "--output", bundle := page.with_suffix(".tar.gz"))
    monkeypatch.setenv("SQLDYNO_HOME", str(place("colleague")))
    assert document("import", "--path", bundle)["comparisons"] == run["comparisons"]
    assert len(document("bench", "--experiment", bundle, "--plan")["builds"]) == 2
