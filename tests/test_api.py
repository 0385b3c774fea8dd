"""The Python interface, on the packaged server, from each kind of program that calls it."""

import asyncio
import errno
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pandas
import psutil
import pytest

from pipeline import api
from pipeline.analysis import Comparison
from pipeline.experiment.plan import Plan
from pipeline.model.sample import Sample
from tests.command import ROOT, SMALL_LOG, closed_rounds, document, family, lua
from tests.support import Said, eventually

pytestmark = pytest.mark.usefixtures("shared_cache")
TWO = {"vary": {"sort_buffer_size": ["1M", "2M"]}}
NAMES = ["sort_buffer_size=1M", "sort_buffer_size=2M"]

# It carries on after Ctrl-C, as a notebook's kernel does.
INTERRUPTED = """
import json, psutil, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
try:
    api.bench(**settings)
except api.Interrupted as stop:
    left = [child.cmdline() for child in psutil.Process().children(recursive=True)]
    print(json.dumps([type(stop.result).__name__, stop.result.to_dict(), left]))
"""


def small(**settings):
    usual = {"server": "packaged", "set": SMALL_LOG[1:], "threads": 1}
    pace = {"time": 0.1, "warmup": 0, "schedule": "whole", "rounds": 1}
    return {"suite": lua('con:query("SELECT 1")')} | usual | pace | settings


def script(body, settings):
    head = f"import sys; sys.path.insert(0, {str(ROOT)!r})\nfrom pipeline import api\n"
    return [sys.executable, "-c", f"{head}settings = {settings!r}\n{body}"]


def test_a_script_prints_nothing_and_its_run_reads_back_as_values():
    body = "open('run.json', 'w').write(api.bench(**settings).report('json'))"
    done = subprocess.run(script(body, small(**TWO, rounds=2)), capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

    returned = json.loads(Path("run.json").read_text())
    run = api.load(returned["run"])
    assert run.to_dict() == returned == document("show")
    assert [(each.id, each.status, each.samples) for each in api.runs()] == [
        (run.id, "complete", 4)
    ]
    assert [variant.name for variant in run.variants] == NAMES
    assert [type(sample) for sample in run.samples] == [Sample] * 4
    (comparison,) = run.comparisons
    assert (type(comparison), comparison.candidate, comparison.rounds) == (Comparison, NAMES[1], 2)

    frame = pandas.DataFrame(run.rows())
    assert frame[["variant", "round", "qps"]].to_numpy().tolist() == [
        [sample.variant, sample.round, sample.metrics["qps"]] for sample in run.samples
    ]


def test_a_stored_plan_runs_in_a_worker_thread_and_leaves_no_process(capfd):
    before, said = psutil.Process().children(), Said()
    plan = api.plan(**small(**TWO, schedule="turns"))
    restored = Plan.from_dict(json.loads(json.dumps(plan.to_dict())))
    assert restored == plan
    with ThreadPoolExecutor() as pool:
        run = pool.submit(api.bench, restored, progress=said).result()
    assert (run.status, run.record.seed) == ("complete", plan.experiment.seed)
    assert [(s.variant, s.schedule) for s in run.samples] == [(name, "turns") for name in NAMES]
    assert f"Run {run.id}, kept in" in said.text
    assert (psutil.Process().children(), capfd.readouterr()) == (before, ("", ""))


def test_a_notebook_calls_it_inside_a_running_event_loop_and_keeps_its_signal_handlers():
    async def cell():
        before = list(map(signal.getsignal, signal.valid_signals()))
        run = api.bench(**small())
        assert list(map(signal.getsignal, signal.valid_signals())) == before
        return run

    run = asyncio.run(cell())
    assert (type(run), run.status, run.gate_status) == (api.Result, "complete", 0)
    assert repr(run) == f"<Result {run.id}: complete, 1 samples>"


def test_ctrl_c_raises_with_the_result_so_far_and_leaves_no_child_not_even_the_watchdog():
    command = script(INTERRUPTED, small(rounds=1000, time=0.3))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        try:
            eventually(lambda: closed_rounds() and "sysbench" in family(job.pid), 90)
            job.send_signal(signal.SIGINT)
            out, err = job.communicate(timeout=90)
        finally:
            job.kill()
    assert (job.returncode, err) == (0, b"")
    kind, run, left = json.loads(out)
    assert (kind, run["status"], left) == ("Result", "partial", [])
    assert [s["round"] for s in run["samples"] if not s["marks"]] == closed_rounds()


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: api.bench(**small(), thread=4), "Did you mean 'threads'"),
        (lambda: api.bench(**small(rounds=0)), "rounds"),
        (lambda: api.plan(**small(time="soon")), "'soon'"),
        (lambda: api.bench("absent.toml"), "absent.toml"),
        (lambda: api.bench(api.plan(**small()), rounds=2), "A plan cannot be changed"),
        (lambda: Plan.from_dict({"experiment": {"rounds": "many"}, "variants": []}), "'many'"),
        (api.load, "There are no runs"),
        (lambda: api.runs(limit=0), "'0' is not a whole number above 0"),
        (lambda: api.explain(rounds=1), "one round cannot show the noise"),
    ],
)
def test_bad_input_raises_and_neither_prints_nor_exits(call, said, capfd):
    with pytest.raises(api.InputError, match=said):
        call()
    assert (api.runs(), capfd.readouterr()) == ([], ("", ""))


def test_every_public_name_exists():
    assert [name for name in api.__all__ if not hasattr(api, name)] == []


def test_a_write_that_finds_the_disk_full_names_a_folder_wherever_it_happens():
    full = OSError(errno.ENOSPC, "No space left on device")  # as from os.write, with no file name
    with (
        mock.patch("pipeline.results.folder.find", side_effect=full),
        pytest.raises(api.SqldynoError, match=r"^/.*: the disk is full"),
    ):
        api.resume()
