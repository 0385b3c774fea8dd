"""The output of `perf script -F period,ip,sym,dso[,uregs]`, as stacks with names that compare."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline.model.explanation import KERNEL, UNKNOWN, Calls

# A file's name may hold brackets and spaces, and so may a symbol's; a path starts with a slash.
_FRAME = re.compile(r"\s*([0-9a-f]+) (.*?) \(([/\[].*)\)\s*")
_OPERATOR = re.compile(r"\boperator(\(\)|\[\]|[-+*/%^&|~!=<>,]+| (new|delete)(\[\])?| \w+)")
_INNERMOST = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")
# What the compiler and the linker add: clones, symbol versions and stubs.
_SUFFIX = re.compile(r"(\.(isra|part|constprop|cold|lto_priv|llvm|localalias|__uniq)\b|@).*")
_KERNEL_ADDRESSES = 1 << 63
# Those of a Spot, on x86 and on Arm.
_REGISTERS = (("DI", "SP", "IP"), ("x0", "sp", "pc"))


class Spot(NamedTuple):
    """Where a thread is in a system call."""

    # The call's first argument, which for a lock is its futex.
    address: int
    stack_pointer: int
    instruction: int


class Sampled(NamedTuple):
    # Of a timer, in nanoseconds.
    period: int
    calls: Calls
    spot: Spot | None


def parse(lines: Iterable[str]) -> list[Sampled]:
    frame = functools.cache(_frame)
    return [
        Sampled(period, _stack(map(frame, frames)), spot)
        for period, frames, spot in _samples(lines)
        if period
    ]


def _samples(lines: Iterable[str]) -> Iterator[tuple[int, list[str], Spot | None]]:
    period, frames, spot = 0, list[str](), None
    for line in lines:
        if line.startswith("\t"):
            frames.append(line)
        elif (word := line.strip()).isdecimal():
            yield period, frames, spot
            period, frames, spot = int(word), [], None
        elif word.startswith("ABI:"):
            values = dict(re.findall(r"(\w+):(0x[0-9a-f]+)", word))
            for names in filter(set(values).issuperset, _REGISTERS):
                spot = Spot(*(int(values[name], 16) for name in names))
    yield period, frames, spot


def _stack(innermost_first: Iterable[str]) -> Calls:
    calls: list[str] = []
    for name in innermost_first:
        # Without frame pointers the walk goes on into memory that holds no code.
        if name == UNKNOWN and calls:
            break
        # perf ends a stack that it could not unwind with an address that looks like the kernel's.
        if name == KERNEL and calls and not calls[-1].endswith(KERNEL):
            break
        # A function's clones call each other, and nameless ones cannot be told apart.
        if name not in calls[-1:]:
            calls.append(name)
    return tuple(reversed(calls)) or (UNKNOWN,)


def _frame(line: str) -> str:
    if not (found := _FRAME.fullmatch(line)):
        return UNKNOWN
    address, symbol, file = found.groups()
    in_kernel = int(address, 16) >= _KERNEL_ADDRESSES or file.startswith("[kernel")
    if symbol != UNKNOWN:
        return f"{function_name(symbol)} {KERNEL}" if in_kernel else function_name(symbol)
    if in_kernel:
        return KERNEL
    # Each round's copy of the server has another folder.
    return f"[{file.removesuffix(' (deleted)').rpartition('/')[2].strip('[]')}]"


@functools.lru_cache(maxsize=20_000)
def function_name(symbol: str) -> str:
    """Without the parameters, template arguments and clone numbers that differ between builds."""
    name, operator = symbol, ""
    if found := _OPERATOR.search(name):
        name, operator = f"{name[: found.start()]}operator{name[found.end() :]}", found[0]
    name = name.replace("(anonymous namespace)::", "")
    while (shorter := _INNERMOST.sub("", name)) != name:
        name = shorter
    name = re.sub(r" (const|volatile)\b|&", "", _SUFFIX.sub("", name))
    # A template's name starts with its return type, and a thunk's with what it is.
    words = name.split()
    name = words[-1] if words else symbol
    return re.sub(r"\boperator\b", lambda _: operator, name, count=1) if operator else name
