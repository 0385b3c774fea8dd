"""Runs sqldyno's tasks as a user does, and prints figures against their targets."""

import argparse
import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from pipeline.system import process

ROOT = Path(__file__).parents[1]
INVOKE = [sys.executable, "-m", "invoke", "--search-root", str(ROOT)]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def run_parts(
    parser: argparse.ArgumentParser, parts: Mapping[str, Callable[[], bool]], asked: Sequence[str]
) -> int:
    """Gives the exit status: 1 if one of those that were asked for misses a target."""
    if unknown := set(asked) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    met = [parts[name]() for name in asked]
    return 0 if all(met) else 1


@contextlib.contextmanager
def empty_home() -> Iterator[Path]:
    """Commands start with no runs and no cache."""
    with tempfile.TemporaryDirectory(prefix="sqldyno-benchmark-") as home:
        os.environ["SQLDYNO_HOME"] = home
        os.environ.pop("SQLDYNO_CACHE", None)
        yield Path(home)


def timed(*words: object, also: Sequence[int] = ()) -> tuple[dict[str, Any], float]:
    """A task's JSON document, and the wall time of the whole command. It must exit 0, or with a
    status that is `also` allowed."""
    began = time.monotonic()
    done = process.run([*INVOKE, *map(str, words), "--json"], timeout=None, check=False)
    if done.status not in (0, *also):
        raise RuntimeError(f"{words} exited {done.status}: {done.stderr[-2000:]}")
    return json.loads(done.stdout), time.monotonic() - began


def own_processes(pid: int) -> list[psutil.Process]:
    """A task's process and its watchdog, without the servers and clients that it has started."""
    main = psutil.Process(pid)
    commands = {child: child.as_dict(["cmdline"])["cmdline"] or [""] for child in main.children()}
    return [main, *(each for each, words in commands.items() if words[-1].endswith("watchdog.py"))]


def judge(met: bool, figure: str, target: str) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {figure} (target: {target})", flush=True)
    return met
