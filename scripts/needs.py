"""Prints the purposes in packages.txt that a command line has, for scripts/run to install."""

import sys
from collections.abc import Sequence
from typing import Any

from invoke.exceptions import ParseError
from invoke.parser.parser import Parser

from pipeline.builds import load_profile
from pipeline.model.errors import SqldynoError
from pipeline.tasks.measuring import experiment_of
from pipeline.tasks.program import namespace

BUILD = {"build", "old-trees"}
OF_TASK = {
    "fetch": BUILD,
    "build": BUILD,
    "start": {"bench", "connect"},
    "bench": {"bench"},
    "resume": {"bench"},
    "explain": {"bench", "explain"},
    "history": {"bench", *BUILD},
    "bisect": {"bench", "explain", *BUILD},
}


def purposes(words: Sequence[str]) -> set[str]:
    """None for `--help` or a mistake, which the task itself answers."""
    try:
        (parsed,) = Parser(namespace.to_contexts()).parse_argv(list(words))
        typed = {k: tuple(v) if isinstance(v, list) else v for k, v in parsed.as_kwargs.items()}
        asked = namespace[parsed.name].flags(**typed)
        if getattr(asked, "host", None):
            return {"remote", "bench"}
        return _here(str(parsed.name), asked)
    except (ParseError, SqldynoError, OSError, ValueError):
        return set()


def _here(task: str, asked: Any) -> set[str]:
    found = set(OF_TASK.get(task, ()))
    chosen = experiment_of(asked) if getattr(asked, "experiment", None) else asked
    for each in (chosen, *getattr(chosen, "variant", ())):
        if any(getattr(each, key, None) for key in ("source", "rev", "patch", "profile")):
            found |= BUILD
    if task == "build" and any(load_profile(name).guided for name in asked.profile):
        found.add("bench")  # for its training
    if "sql-bench" in getattr(chosen, "suite", ()):
        found |= {"sql-bench", "build"}  # its scripts come from a source tree
    return found & {"bench", "sql-bench"} if getattr(asked, "plan", False) else found


if __name__ == "__main__":
    print(*purposes(sys.argv[1:]))
