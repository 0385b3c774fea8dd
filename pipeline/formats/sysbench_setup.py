"""The set-up of a sysbench 0.5 benchmark, as a script or a report spells it out."""

import re
from dataclasses import dataclass, field

from pipeline.formats import old_sysbench

_OPTION = re.compile(r"(?<![\w-])--([A-Za-z][\w-]{0,60})(?:=[\"']?([^\s\"'\\]*))?")
_THREADS = re.compile(r"(?:Number of threads|NUM_THREADS=\")\s*((?:\d{1,4}[ \t]+){0,40}\d{1,4})")
_SYSBENCH = re.compile(r"(oltp|mysql|rand)_.*|max_(time|requests)|num_threads|test")


@dataclass
class Setup:
    tests: list[str] = field(default_factory=list)
    threads: list[int] = field(default_factory=list)
    build_script: str = ""
    options: dict[str, str] = field(default_factory=dict)
    server_options: dict[str, str | None] = field(default_factory=dict)
    left_out: list[tuple[int, str]] = field(default_factory=list)


def parse(text: str) -> Setup | None:
    """None unless the text gives sysbench an option by its old name."""
    if (
        "sysbench" not in text.lower()
        or not old_sysbench.options_in(text).keys() & old_sysbench.KEYS
    ):
        return None
    found = Setup()
    # The options of one command are on one line, or on lines that backslashes join.
    command: list[tuple[int, str, str | None]] = []
    for number, line in enumerate(f"{text}\n".split("\n"), 1):
        code = re.split(r"(?<!\S)#", line, maxsplit=1)[0].strip()
        command += [(number, match[1], match[2]) for match in _OPTION.finditer(code)]
        if not code.endswith("\\"):
            _take(found, command)
            command = []
        row = re.match(r"(\w+) {2,}\S", code)
        names = [*re.findall(r"\b(\w+)\.lua", code), *(row.groups() if row else ())]
        known = (*old_sysbench.TESTS, *old_sysbench.KEPT_TESTS)
        found.tests += [name for name in names if name in known and name not in found.tests]
    if threads := _THREADS.search(text):
        found.threads = [int(count) for count in threads[1].split()]
    if script := re.search(r"\bBUILD/compile-[\w-]+", text):
        found.build_script = script[0]
    return found


def _take(found: Setup, command: list[tuple[int, str, str | None]]) -> None:
    names = [name.replace("-", "_") for _, name, _ in command]
    for_sysbench = any(map(_SYSBENCH.fullmatch, names))
    for_server = bool({"no_defaults", "datadir"} & set(names))
    for name, (line, spelling, value) in zip(names, command, strict=True):
        if "$" in (value or ""):
            found.left_out.append((line, f"--{spelling}={value} needs a script's variable"))
        elif for_sysbench:
            found.options[name] = "on" if value is None else value
        elif for_server:
            found.server_options[name] = value
        else:
            found.left_out.append((line, f"--{spelling} is not seen to be sysbench's or mysqld's"))
