"""Follows the manual's examples as a reader would, but with little time and no network.

Commands run in this process: starting Python for each would take longer than most of them do.
"""

import gc
import json
import shutil
import signal
import sys
import tomllib
from pathlib import Path

from benchmarks import shop
from pipeline import api
from pipeline.api import bench
from pipeline.servers import releases
from pipeline.system import paths, settings
from pipeline.tasks import program
from pipeline.tasks.common import command_line
from tests import outputs
from tests.command import ROOT
from tests.projects import GitRepository, answer, cmake_project, write

HOSTED = ("--host", "--detach", "--split")
OF_JOBS = ("jobs", "logs", "pull", "cancel")
OF_RUNS = ("runs", "show", "compare", "report", "explain", "resume")
SHORT = {"--rounds": "1", "--time": "0.1", "--warmup": "0", "--schedule": "whole"}
# Most of a short round goes into copying and clearing these.
SMALL = ("innodb_log_file_size=4M", "aria_pagecache_buffer_size=8M")
PATCH = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+new\n"
SHOP = {
    "shop.sql.gz": ";".join(shop.SCHEMA),
    "slow.log": "".join(
        f"# Time: 2024-01-31T12:00:00.0{id}Z\n"
        f"# User@Host: {user}[{user}] @ localhost []  Id: {id}\n"
        f"# Query_time: 0.0001\n{shop.NEEDS_INDEX % id};\n"
        for id, user in enumerate(("shop", "backup"), 1)
    ),
}


def values(words, *flags):
    return [words[index + 1] for index, word in enumerate(words[:-1]) if word in flags]


def without(words, *flags):
    kept, dropping = [], False
    for word in words:
        dropping = word in flags if word.startswith("--") else dropping
        kept += [] if dropping else [word]
    return kept


def setting(words, flags):
    return [*without(words, *flags), *(word for pair in flags.items() for word in pair)]


class Reader:
    """`stock` is a folder that keeps one real run for all the pages that need any."""

    def __init__(self, monkeypatch, capfd, stock):
        self._monkeypatch, self._capfd, self._stock = monkeypatch, capfd, stock
        self._suite, self._run = "sysbench", None
        # What the page's Python examples have defined so far.
        self._names = {}
        monkeypatch.setenv("HOME", str(Path.cwd()))
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
        monkeypatch.setattr(releases, "_offered", lambda *_: [])
        # Invoke and the tasks set these for a process that is about to end.
        monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
        monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
        monkeypatch.setattr(gc, "disable", lambda: None)

    def call(self, *words):
        self._capfd.readouterr()
        self._monkeypatch.setattr(sys, "argv", ["sqldyno", *words])
        handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        try:
            program.main()
            status = 0
        except SystemExit as ended:
            status = ended.code
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        out, err = self._capfd.readouterr()
        assert not status, f"sqldyno {' '.join(words)}\n{err}{out}"
        return out

    def follow(self, words, *, really=True):
        command_line.parse(words, program.namespace)
        task = words[0]
        if task.startswith("-") or "--help" in words:
            self.call(*words)
        elif task in ("bench", "check", "bisect", "history", "fetch", "build"):
            self._measure(words, really and not {"--host", "--client-host"} & {*words})
        elif really and task in OF_RUNS:
            self._read_run(without(words, *HOSTED))
        elif really and task not in OF_JOBS:
            self.call(*self._provide(without(words, *HOSTED)))

    def _measure(self, words, really):
        task, *flags = self._provide(without(words, *HOSTED))
        if task in ("fetch", "build"):  # they have no --plan of their own
            task, really = "bench", False
        bare = without(flags, "--plan", "--json", "--format", "--output")
        plan = json.loads(self.call(task, *bare, "--plan", "--json"))
        suite = plan.get("cells", [{}])[0].get("suite")
        if "--plan" in flags:
            assert self.call(task, *flags)
            return
        # sql-bench's scripts come from a source tree.
        slow = task != "bench" or plan["builds"] or suite == "sql-bench"
        slow = slow or {"--full", "--slo"} & {*flags}
        if really:
            self._suite, self._run = suite, None
        # A release that is not there yet would be downloaded.
        if really and not slow and all(Path(v["server"]).exists() for v in plan["variants"]):
            self._shortly(flags, plan["cells"])

    def _shortly(self, flags, cells):
        short = {**SHORT, "--part": f"1/{len(cells)}"}
        if cells[0]["case"].startswith("oltp_"):
            short["--rows"] = "2000"
        flags = setting(without(flags, "--budget", "--fail-on-regression"), short)
        small = (each for each in SMALL if each.partition("=")[0] not in " ".join(flags))
        self.call("bench", *flags, *(f"--set={each}" for each in small))
        run = json.loads(self.call("show", "--json"))
        assert run["status"] == "complete"
        assert {sample["status"] for sample in run["samples"]} == {"ok"}
        self._run = run["run"]
        if run["comparisons"] and self._suite == "sysbench" and not any(self._stock.iterdir()):
            shutil.copytree(paths.home() / "runs" / self._run, self._stock / self._run)

    def _read_run(self, words):
        if not self._run:
            self._stand_in()
        for name in values(words, "--run"):
            if name.isupper():  # stands for some earlier run's id
                copy = paths.home() / "runs" / f"2000-{name}"
                shutil.copytree(copy.with_name(self._run), copy, dirs_exist_ok=True)
                words = [copy.name if word == name else word for word in words]
        if words[0] == "explain":  # the run may lack that cell; test_explain.py covers perf
            narrowing = ("--case", "--engine", "--threads", "--candidate")
            words = setting(without(words, *narrowing), {"--rounds": "0"})
        if "repro" not in words:  # the run may have no loss; test_remedies.py covers it
            assert self.call(*without(words, "--budget"))

    def _stand_in(self):
        """A stored run, in place of one that was only planned."""
        if kept := next(self._stock.iterdir(), None):
            self._run = kept.name
            shutil.copytree(kept, paths.home() / "runs" / kept.name, dirs_exist_ok=True)
        else:
            self.follow(["bench", "--vary", "sort_buffer_size=1M,2M"])

    def _provide(self, words):
        """Make what the reader is assumed to have: servers, repositories, patches and logs."""
        for server in values(words, "--server"):
            if not server.startswith("conda:"):
                words = ["packaged" if word == server else word for word in words]
        for patch in values(words, "--patch"):
            Path(patch).write_text(PATCH)
        for path in values(words, "--path") if words[0] == "import" else ():
            if not Path(path).exists():
                log = path.replace("*", "1") if "*" in path else f"{path}/oltp_read_write.log"
                write(Path(), {log: outputs.sysbench_log()})
        if "slow.log" in words:
            write(Path(), SHOP)
        ends = values(words, "--good", "--bad") or "".join(values(words, "--range")).split("..")
        of_commits = not any(word.startswith("conda:") for word in words)
        if words[0] in ("bisect", "history") and of_commits:  # never upstream's history
            words = setting(words, {"--source": f"history-{len(list(Path().glob('history-*')))}"})
            _repository(Path(words[-1]), *ends)
        for source in values(words, "--source"):
            if source.startswith("~") and not paths.expand(source).exists():
                _repository(paths.expand(source))
        return words

    def save(self, block):
        """Gives the commands that use the file, for when the page has none."""
        if block.language == "python":
            self._python(block)
            return []
        name = block.file or f"example.{block.language}"
        write(Path(), {name: block.text})
        match block.language, tomllib.loads(block.text) if block.language == "toml" else {}:
            case "toml", _ if name == "sqldyno.toml":
                assert settings.load() != settings.Settings()
                return []
            case "toml", _ if name.startswith("build_profiles/"):
                return [["build", "--profile", name]]
            case "sql", _ if name.endswith("-index.sql"):  # an experiment names it
                return []
            case "tcl", _:  # a [client] table names it
                return []
            case "toml", {"client": _}:  # its tool need not be installed
                return [["bench", "--suite", name, "--plan"]]
            case ("toml", {"step": _}) | ("lua" | "smack" | "sql", _):
                return [["bench", "--suite", name]]
            case "toml", keys:
                bench = ["bench", "--experiment", name]
                return [bench, [*bench, "--full"]] if "full" in keys else [bench]
            case "jinja" | "ini", _:
                return [["bench", "--template", name]]
            case "csv", _:
                return [["import", "--path", name]]
            case "perl", _:
                return [["convert", "--path", name]]
        raise AssertionError(f"Nothing checks a block of {block.language}; see tests/reader.py.")

    def _python(self, block):
        if block.file and (ROOT / block.file).exists():
            assert block.text.partition("\n")[2] in (ROOT / block.file).read_text()
        elif block.file:
            write(Path(), {block.file: block.text})
        else:
            with self._monkeypatch.context() as patch:
                patch.setattr(api, "bench", self._bench_shortly)
                exec(block.text, self._names)

    def _bench_shortly(self, experiment=None, *, progress=None, **settings):
        """Every call is planned. The page's first is measured, and its run answers the others."""
        api.plan(experiment, **settings)
        if not self._run:
            short = {flag.removeprefix("--"): value for flag, value in SHORT.items()}
            settings |= short | {"rows": 2000, "set": SMALL}
            run = bench(experiment, progress=progress or api.Progress(), **settings)
            assert run.status == "complete"
            assert {sample.status for sample in run.samples} == {"ok"}
            self._run = run.id
        return api.load(self._run)


def _repository(path, old=None, new=None):
    repository = GitRepository(path, cmake_project())
    repository.commit(answer(2))
    for name, commit in ((old, "HEAD~"), (new, "HEAD")):
        if name not in (None, "HEAD"):
            repository.git("tag", name, commit)
