"""Families of workloads, behind one protocol."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.model.errors import InputError, suggest
from pipeline.suites import sysbench
from pipeline.suites.protocol import Request, Workload
from pipeline.system import paths

DEFAULT_SUITE = "sysbench"
BUILT_IN: dict[str, Callable[[Request], list[Workload]]] = {"sysbench": sysbench.stock}
BY_SUFFIX: dict[str, Callable[[Path, Request], list[Workload]]] = {".lua": sysbench.script}


def load(suites: Sequence[str], request: Request) -> list[Workload]:
    """The validated workloads of built-in suites and files. No option is left unused."""
    workloads = [workload for suite in suites for workload in _load(suite, request)]
    names = [workload.case for workload in workloads]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"The case '{name}' is named twice.", "Name or rename it once.")
    for case in request.cases:
        if case not in (*names, "all"):
            known = [*sysbench.STOCK, *names] if DEFAULT_SUITE in suites else names
            raise InputError(f"There is no case '{case}'.", suggest(case, set(known)))
    # Files run beside the chosen built-in cases, unless --case picks among them.
    files = {workload.case for workload in workloads if workload.case not in sysbench.STOCK}
    if files & set(request.cases):
        workloads = [w for w in workloads if w.case not in files or w.case in request.cases]
    for option in request.options:
        if not any(option in workload.options for workload in workloads):
            known = [name for workload in workloads for name in workload.known_options]
            raise InputError(
                f"No chosen case has the option '{option}'.", suggest(option, set(known))
            )
    return workloads


def _load(suite: str, request: Request) -> list[Workload]:
    if suite in BUILT_IN:
        return BUILT_IN[suite](request)
    path = paths.expand(suite).absolute()
    if load_file := BY_SUFFIX.get(path.suffix.lower()):
        return load_file(path, request)
    if suite in sysbench.STOCK:
        raise InputError(f"'{suite}' is a case, not a suite.", f"Use --case {suite}.")
    raise InputError(
        f"There is no suite '{suite}'.",
        f"{suggest(suite, BUILT_IN)} A suite can also be a {' or '.join(BY_SUFFIX)} file.",
    )
