"""The output of `perf script -F period,ip,sym,dso`, as call stacks with names that compare."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pipeline.model.explanation import KERNEL, UNKNOWN, Calls

# A file's name may hold brackets and spaces, and so may a symbol's; a path starts with a slash.
_FRAME = re.compile(r"\s*([0-9a-f]+) (.*?) \(([/\[].*)\)\s*")
_OPERATOR = re.compile(r"\boperator(\(\)|\[\]|[-+*/%^&|~!=<>,]+| (new|delete)(\[\])?| \w+)")
_INNERMOST = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")
# What the compiler and the linker add: clones, symbol versions and stubs.
_SUFFIX = re.compile(r"(\.(isra|part|constprop|cold|lto_priv|llvm|localalias|__uniq)\b|@).*")
_KERNEL_ADDRESSES = 1 << 63


def parse(lines: Iterable[str]) -> tuple[Counter[Calls], float]:
    """The number of samples in each stack, outermost call first, and the microseconds of one."""
    stacks: Counter[Calls] = Counter()
    nanoseconds = 0
    frame = functools.cache(_frame)
    for period, frames in _samples(lines):
        nanoseconds += period
        stacks[_stack(map(frame, frames))] += 1
    return stacks, nanoseconds / 1000 / max(stacks.total(), 1)


def _samples(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    period, frames = 0, list[str]()
    for line in lines:
        if line.startswith("\t"):
            frames.append(line)
        elif (word := line.strip()).isdecimal():
            if period:
                yield period, frames
            period, frames = int(word), []
    if period:
        yield period, frames


def _stack(innermost_first: Iterable[str]) -> Calls:
    calls: list[str] = []
    for name in innermost_first:
        # Without frame pointers the walk goes on into memory that holds no code.
        if name == UNKNOWN and calls:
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
