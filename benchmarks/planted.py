"""Revisions of the real server with a slowdown of known size, or an edit that does no work."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks import real_source

Edits = Mapping[str, Callable[[str], str]]

_PARSER = "sql/sql_parse.cc"
_DISPATCH = re.compile(r"^\w+ dispatch_command\([^;{]*\{\n", re.M)


def _in_dispatch(code: str) -> Edits:
    def edit(text: str) -> str:
        edited, count = _DISPATCH.subn(lambda start: f"{start[0]}  {code}\n", text)
        assert count == 1, "dispatch_command was not found"
        return edited

    return {_PARSER: edit}


def _appended(name: str, code: str) -> Edits:
    return {name: lambda text: f"{text}\n{code}\n"}


def loop(count: int) -> Edits:
    """Each multiplication waits for the last, so the cost is the same wherever the loop lies."""
    body = 'x= x * x + 1; asm volatile("" : "+r"(x));'
    return _in_dispatch(f"for (unsigned long i= 0, x= 3; i < {count}; i++) {{ {body} }}")


IDLE: dict[str, Edits] = {
    "dead-branch": _in_dispatch('if (unlikely(packet_length == 0xfffffff1U)) puts("never");'),
    "unused-function": _appended(
        "sql/sql_delete.cc", 'void planted() { asm volatile(".fill 3000, 1, 0x90"); }'
    ),
    "unused-data": _appended("sql/records.cc", "char planted[12345]= {1};"),
    "engine-function": _appended(
        "storage/innobase/row/row0sel.cc", 'void planted() { asm volatile(".fill 500, 1, 0x90"); }'
    ),
    "moved-code": {
        "strings/ctype-simple.c": lambda text: f'__asm__(".text; .fill 40, 1, 0x90");\n{text}'
    },
}


def revision(repository: Path, name: str, edits: Edits) -> str:
    """A branch of this name, one commit past the base. One that exists stays."""
    if not real_source.git(repository, "branch", "--list", name):
        real_source.git(repository, "checkout", "--quiet", "-b", name, real_source.BASE)
        real_source.commit(repository, f"Plant {name}", edits)
    return name
