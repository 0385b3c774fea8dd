import shutil

from pipeline.results import folder as runs
from pipeline.results import index, records
from pipeline.system import paths
from pipeline.workflows import run_list
from tests.results.test_folder import new_run, whole_round


def listed():
    return [(row["status"], row.get("samples")) for row in run_list.newest(10)[0]]


def test_a_finished_run_is_listed_without_being_read(monkeypatch):
    with runs.recording(new_run()) as recorder:
        for record in (*whole_round(1), records.Ended()):
            recorder.add(record)
    monkeypatch.delattr(runs, "read")
    assert listed() == [("complete", 2)]


def test_the_listing_follows_the_folders_whatever_the_cache_holds():
    folder = new_run()
    assert listed() == [("partial", 0)]
    with runs.recording(folder) as recorder:
        for record in whole_round(1):
            recorder.add(record)
        assert listed() == [("running", 2)]
    assert listed() == [("partial", 2)]
    next(paths.cache().glob("summaries/*")).write_text('{"stamp": ')
    assert listed() == [("partial", 2)]
    shutil.rmtree(paths.cache())
    shutil.copytree(folder, folder.with_name("20200101-000000-0000"))
    (index.root() / "not a run").mkdir()
    (folder / runs.MANIFEST).write_text("{")
    assert listed() == [("partial", 2), ("unreadable", None)]
    assert runs.find("last") == folder
