"""A case with options of its own, written NAME:KEY=VALUE:KEY=VALUE. All of that is its name."""

import re
from dataclasses import dataclass
from typing import Any, cast

from pipeline.model.errors import InputError
from pipeline.suites.protocol import Workload


def split(case: str) -> tuple[str, dict[str, str]]:
    name, *pairs = re.split(r":\s*(?=[\w-]+\s*=)", case)
    options: dict[str, str] = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        if (key := key.strip().replace("-", "_")) in options:
            raise InputError(f"The case '{case}' has {key} twice.", "Write a case for each value.")
        options[key] = value.strip()
    return name.strip(), options


def renamed(workload: Workload, case: str) -> Workload:
    return cast(Workload, _Renamed(workload, case))


@dataclass(frozen=True)
class _Renamed:
    workload: Workload
    case: str

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.workload, name)
        return (lambda rate: renamed(found(rate), self.case)) if name == "at_rate" else found
