import subprocess
import sys

import pytest

from pipeline.model.experiment import Experiment
from pipeline.tasks.program import namespace, screen
from tests.command import document, sqldyno


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bnch"], "Did you mean 'bench'?"),
        (["bench", "--rounds", "abc"], "--rounds: 'abc' is not a whole number"),
        (["bench", "--format", "markdwn"], "Did you mean 'markdown'?"),
        (["bench", "--output", "absent/report.md"], "cannot write absent/report.md"),
        (
            ["bench", "--set", "innodb_additional_mem_pool_size=2M"],
            "innodb_additional_mem_pool_size",
        ),
        (["--dry", "bench"], "--plan"),
        (["show"], "There are no runs"),
        (["stop", "--id", "x"], "left no server 'x' up"),
    ],
)
def test_bad_input_exits_2_with_its_cause(words, message):
    done = sqldyno(*words, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bench", "--thread", "4"], "Did you mean '--threads'?"),
        (["bench", "--fail_on_regression=1"], "Did you mean '--fail-on-regression'?"),
        (["bench", "--rev"], "--rev needs a value"),
        (["bench", "--rev", "--tcp"], "--rev needs a value"),
        (["bench", "--time", "1", "--time", "2"], "--time is given twice"),
        (["bench", "--time=1", "--time=2"], "--time is given twice"),
        (["bench", "--thread=4"], "bench has no flag --thread."),
        (["--bogus", "bench"], "sqldyno has no flag --bogus"),
        (["bench", "--rev", "a", "--rev"], "--rev needs a value"),
        (["bench", "--tcp", "yes"], "'yes' belongs to no flag"),
        (["bench", "--set", "a=1", "b=2"], "'b=2' belongs to no flag"),
        (["bench", "--tcp=no"], "--tcp takes no value"),
        (["bench", "--threads", "1", "4"], "'4' belongs to no flag"),
    ],
)
def test_a_mistake_in_the_words_is_named_before_any_task_starts(words, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        screen(words)
    said = capsys.readouterr()
    assert message in said.err and said.out == ""


def test_a_failure_under_json_is_still_one_document():
    assert document("show", status=2)["status"] == "failed"
    assert "--bogus" in document("bench", "--bogus", status=2)["error"]


def test_an_unusable_home_is_an_error_and_no_traceback(monkeypatch):
    monkeypatch.setenv("SQLDYNO_HOME", "/dev/null/home")
    assert "SQLDYNO_HOME" in sqldyno("bench", status=1).stderr


@pytest.mark.parametrize("task", ["bench", "bisect", "history"])
def test_every_setting_is_a_flag_and_a_key_of_the_manifest(task):
    flags = {argument.name for argument in namespace[task].get_arguments()}
    in_files_only = {"description", "variant", "file", "names", "notes", "unread_bundle"}
    assert Experiment().to_dict().keys() - flags == in_files_only


def test_listing_the_tasks_imports_nothing_heavy():
    script = "import sys, pipeline.tasks.program; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"pydantic", "jinja2", "pymysql", "psutil", "numpy", "scipy", "rich"}


def test_doctor_names_a_missing_package_and_fails(monkeypatch):
    assert document("doctor")["ready"]
    monkeypatch.setenv("PATH", "/nowhere")
    assert "apt-get install --no-install-recommends sysbench" in sqldyno("doctor", status=1).stdout
