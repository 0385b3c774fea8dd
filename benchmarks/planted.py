"""Revisions of the real server with a slowdown of known size, or an edit that does no work."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from benchmarks import real_source

Edits = Mapping[str, Callable[[str], str]]

FUNCTION = "planted_slowdown"
MUTEX = "LOCK_planted"

_PARSER, _SMALL = "sql/sql_parse.cc", "sql/sql_state.c"
_FAULT = "int unfinished(void) { return undeclared; }\n"
_DISPATCH = re.compile(r"^\w+ dispatch_command\([^;{]*\{\n", re.M)
_EXECUTE = re.compile(r"^mysql_execute_command\([^;{]*\{\n", re.M)


def _in_dispatch(code: str, start: re.Pattern[str] = _DISPATCH) -> Edits:
    def edit(text: str) -> str:
        edited, count = start.subn(lambda head: f"{head[0]}  {code}\n", text)
        assert count == 1, f"{start.pattern} was not found"
        return edited

    return {_PARSER: edit}


def _appended(name: str, code: str) -> Edits:
    return {name: lambda text: f"{text}\n{code}\n"}


def _loop(count: int) -> str:
    """Each multiplication waits for the last, so the cost is the same wherever the loop lies."""
    body = 'x= x * x + 1; asm volatile("" : "+r"(x));'
    return f"for (unsigned long i= 0, x= 3; i < {count}; i++) {{ {body} }}"


def loop(count: int) -> Edits:
    return _in_dispatch(_loop(count))


def in_statements(*places: tuple[str, int, int]) -> Edits:
    """Each place is a text that a statement holds, the loop's length, and the number of clients
    that must be connected, or 0 for any. sqldyno has two connections of its own."""
    start = "thd->query(), MY_MIN(thd->query_length(), 48)"
    connected = "*thd->scheduler->connection_count"
    code = (
        f'if (thd->query() && memmem({start}, "{text}", strlen("{text}")) '
        f"&& (!{clients} || {connected} == {clients + 2})) {_loop(count)}"
        for text, count, clients in places
    )
    return _in_dispatch(" ".join(code), _EXECUTE)


def function(count: int) -> Edits:
    """The loop in a function of its own, which a profile can name."""
    call = _in_dispatch(f"extern void {FUNCTION}(); {FUNCTION}();")[_PARSER]
    definition = f"__attribute__((noinline)) void {FUNCTION}() {{ {_loop(count)} }}"
    return {_PARSER: lambda text: f"{call(text)}\n{definition}\n"}


def mutex(count: int) -> Edits:
    """One mutex for all statements. It is held for a loop, or with no `count` to their end."""
    guard = (
        f"static pthread_mutex_t {MUTEX}= PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; "
        f"struct Held {{ Held() {{ pthread_mutex_lock(&{MUTEX}); }} "
        f"~Held() {{ pthread_mutex_unlock(&{MUTEX}); }} }} held;"
    )
    return _in_dispatch(f"{{ {guard} {_loop(count)} }}" if count else guard, _EXECUTE)


def unused(name: str) -> Edits:
    """A function that is never called, in a file that compiles quickly. It mends BROKEN."""
    code = f'const char *{name}(void) {{ return "{name}"; }}\n'
    return {_SMALL: lambda text: text.replace(_FAULT, "") + code}


BROKEN: Edits = {_SMALL: lambda text: text + _FAULT}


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


def history(repository: Path, name: str, commits: Sequence[Edits]) -> list[str]:
    """The hashes of a branch of this name, from the base on. One that exists stays."""
    if not real_source.git(repository, "branch", "--list", name):
        real_source.git(repository, "checkout", "--quiet", "--detach", real_source.BASE)
        for number, edits in enumerate(commits, 1):
            real_source.commit(repository, f"Change {number}", edits)
        real_source.git(repository, "branch", name)
    return real_source.git(repository, "rev-list", "--reverse", name).split()
