"""Copies a workload's file together with the files that it names."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pipeline.system import packed, paths

_QUOTED = re.compile(r"""(?<=")[^"\n\0]{1,1000}(?=")|(?<=')[^'\n\0]{1,1000}(?=')""")
# These describe the machine that runs the script, so a copy would be wrong.
_LIVE = ("/proc/", "/sys/", "/dev/", "/etc/")


def is_script(file: Path) -> bool:
    return file.suffix.lower() == ".lua"


def copy(suite: Path, declared: Collection[Path], root: Path) -> Path:
    """`declared` is what the workloads say they read. A script can also open files unannounced."""
    for file in declared:
        packed.copy(file, root)
    waiting, done = [suite], set()
    while waiting:
        if (target := packed.place(file := waiting.pop(), root)) in done:
            continue
        done.add(target)
        packed.copy(file, root)
        if file == suite or is_script(file):
            text = os.fsdecode(file.read_bytes())
            for name in dict.fromkeys(_QUOTED.findall(text)):
                found = list(_opened(name, suite) if is_script(suite) else [])
                found = found or [*_declared(name, suite, declared)]
                waiting += found
                if found and (local := _local(name, found[0], suite)) != name:
                    text = text.replace(f'"{name}"', f'"{local}"')
                    text = text.replace(f"'{name}'", f"'{local}'")
            target.write_bytes(os.fsencode(text))
    return packed.place(suite, root)


def option(value: str, script: Path, root: Path) -> str:
    """The value of a script's option, which may name a data file."""
    if _is_data(file := script.parent / value):
        packed.copy(file, root)
        return _local(value, file, script)
    return value


def _is_data(file: Path) -> bool:
    return os.path.isfile(file) and not str(file).startswith(_LIVE)  # noqa: PTH113 - never raises


def _opened(name: str, script: Path) -> Iterator[Path]:
    """A script runs in its own folder. A string may be a file, a module, or a package.path."""
    if _is_data(file := script.parent / name):
        yield file
    elif re.fullmatch(r"[\w./-]+", name):
        module = script.parent / name.replace(".", "/").lstrip("/")
        yield from filter(_is_data, (Path(f"{module}.lua"), module / "init.lua"))
    else:
        for entry in name.split(";"):
            if entry.endswith("/?.lua") and not entry.startswith("/"):
                yield from filter(_is_data, (script.parent / entry).parent.glob("*.lua"))


def _declared(name: str, suite: Path, declared: Collection[Path]) -> list[Path]:
    """The declared file that a name means: where it points, or else the one of that file name."""
    beside = suite.parent / paths.expand(name)
    if os.path.isfile(beside):  # noqa: PTH113
        return [beside] if any(map(beside.samefile, declared)) else []
    others = [] if is_script(suite) else declared
    return [file for file in others if file.name == Path(name).name and file != suite][:1]


def _local(name: str, file: Path, suite: Path) -> str:
    """The name that leads from the suite's copy to the file's."""
    if not name.startswith(("/", "~")) and (is_script(suite) or file == suite.parent / name):
        return name
    if is_script(suite) and file != Path(name):
        return name  # the name of a module
    return os.path.relpath(packed.original(file), packed.original(suite).parent)
