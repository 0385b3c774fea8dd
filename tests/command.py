"""Runs sqldyno as its users do, and watches the processes that it starts."""

import atexit
import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support import eventually

ROOT = Path(__file__).resolve().parents[1]
INVOKE = [str(Path(sys.executable).with_name("invoke")), "--search-root", str(ROOT)]
# A small redo log makes the datadir, which every round copies, a fifth of its usual size.
SMALL_LOG = ["--set", "innodb_log_file_size=4M"]
# A short run. With its warm-up and its schedule given, it needs no pilot.
QUICK = ["--rows", "2000", "--time", "0.3", "--warmup", "0.1", "--threads", "2"]
QUICK += ["--schedule", "whole", *SMALL_LOG]
TURNS = ["--vary", "sort_buffer_size=1M,2M", "--schedule", "turns", "--time", "0.5", "--json"]


# Taken before any test has changed it.
_ENVIRONMENT = dict(os.environ)


@functools.cache
def _forker():
    argv, pipe = [sys.executable, "-m", "tests.forker"], subprocess.PIPE
    started = subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True, cwd=ROOT, env=_ENVIRONMENT)
    atexit.register(started.communicate)
    return started


def _forked(argv):
    """Like `subprocess.run`, but the process begins with its modules imported."""
    os.umask(umask := os.umask(0o077))
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        request = {"argv": argv, "environment": dict(os.environ), "cwd": str(Path.cwd())}
        request |= {"umask": umask, "streams": [os.devnull, out.name, err.name]}
        print(json.dumps(request), file=_forker().stdin, flush=True)
        status = int(_forker().stdout.readline())
        return subprocess.CompletedProcess(argv, status, out.read(), err.read())


def sqldyno(*words, status=0):
    argv = [*INVOKE, *map(str, words)]
    if Path(argv[0]).name == "invoke":
        done = _forked(argv)
    else:  # a test has put another program before it, which enters a namespace
        done = subprocess.run(argv, capture_output=True, text=True, timeout=3600)
    assert "Traceback" not in done.stderr
    allowed = status if isinstance(status, tuple) else (status,)
    assert done.returncode in allowed, done.stderr + done.stdout
    return done


def document(*words, status=0):
    return json.loads(sqldyno(*words, "--json", status=status).stdout)


def bench(*words, status=0):
    """A quick run. A flag among `words` takes the place of QUICK's, but --set adds to it."""
    return document("bench", *quick(*words), status=status)


def quick(*words):
    own = ({*words, "--rows"} if "--suite" in words else {*words}) - {"--set"}
    pairs = zip(QUICK[::2], QUICK[1::2], strict=True)
    return [*(word for pair in pairs if pair[0] not in own for word in pair), *words]


@contextlib.contextmanager
def background(*words):
    """Gives the process, with its output in the files `.out` and `.err`."""
    name = f"job-{len(list(Path().glob('job-*.out')))}"
    out, err = Path(f"{name}.out"), Path(f"{name}.err")
    with out.open("w") as stdout, err.open("w") as stderr:
        job = subprocess.Popen([*INVOKE, *map(str, words)], stdout=stdout, stderr=stderr)
    job.out, job.err = out, err
    try:
        yield job
    finally:
        job.kill()
        job.wait()


def family(pid):
    """The live descendants of a process, by name."""
    found = {}
    for child in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if alive(child):
                found.setdefault(child.name(), []).append(child)
    return found


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def journal():
    """The whole records of the only run."""
    paths = list(Path(os.environ["SQLDYNO_HOME"]).glob("runs/*/journal.jsonl"))
    lines = paths[0].read_text().splitlines(keepends=True) if paths else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def closed_rounds():
    return [record["round"] for record in journal() if record["kind"] == "close"]


def mid_round(job):
    """Waits until one round is closed and both sides of the next are up."""

    def both_sides():
        members = family(job.pid) if closed_rounds() else {}
        return members if len(members.get("sysbench", ())) == 2 else None

    return eventually(both_sides, 90)


def lua(body, name="own.lua", prepare=""):
    """A sysbench script whose event is `body`, with a connection in `con`."""
    Path(name).write_text(f"""
        sysbench.cmdline.options = {{pause = {{"Seconds", 0}}}}
        function prepare() local con = sysbench.sql.driver():connect(); {prepare} end
        function thread_init() con = sysbench.sql.driver():connect() end
        function event() {body} end
    """)
    return name
