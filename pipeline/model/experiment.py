"""The one model of an experiment. A key in a file and a flag have the same name and meaning."""

import os
import re
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from pipeline.model.sample import Schedule
from pipeline.model.values import Text, as_text, duration, filled, listed, whole
from pipeline.system.tomlfile import Strict

# Set while an experiment is checked here, but will run elsewhere.
FOR_A_HOST = ContextVar("for_a_host", default=False)
# The keys that name a server to build.
BUILT_BY = ("source", "rev", "patch", "profile")


def _split(value: Any) -> Any:
    """A list, from a list or one value, either of which may hold commas."""
    return [
        part.strip() if isinstance(part, str) else part
        for item in listed(value)
        for part in (item.split(",") if isinstance(item, str) else [item])
    ]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


def _percent(value: Any) -> float:
    match = re.fullmatch(r"(\d{1,2}\.?\d*|\.\d+) ?%?", str(value))
    if not match or not 0 < float(match[1]) < 100:
        raise ValueError(f"'{value}' is not a percentage above 0 and below 100, such as 1 or 0.5%")
    return float(match[1])


def _cpus(value: Any) -> list[int]:
    cpus: set[int] = set()
    for part in _split(value):
        match = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", str(part))
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"'{part}' is not a CPU or a range of CPUs; write a list like 0-3,6")
        cpus.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    usable = os.sched_getaffinity(0)
    if not FOR_A_HOST.get() and (missing := cpus - usable):
        raise ValueError(f"CPU {min(missing)} cannot be used here; choose from {sorted(usable)}")
    return sorted(cpus)


def _part(value: Any) -> str:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"'{value}' is not a part; write 2/3 for the second of three")
    return match[0]


def _engine(name: str) -> str:
    """Only the server knows its engines, but a slip in a common name need not wait for a build."""
    name = {"heap": "memory", "maria": "aria"}.get(name.lower(), name.lower())
    close = get_close_matches(name, ("innodb", "myisam", "aria", "memory"), n=1, cutoff=0.8)
    if close and close != [name]:
        raise ValueError(f"there is no engine '{name}'; write '{close[0]}'")
    return name


def _name(value: Any) -> Any:
    if isinstance(value, float):  # TOML reads the branch 10.10 as the number 10.1
        raise ValueError(f"write {value} in quotes, as it is a name and not a number")
    return as_text(value)


Value = Annotated[Text, AfterValidator(filled)]
Name = Annotated[str, BeforeValidator(_name), AfterValidator(filled)]
Names = Annotated[tuple[Name, ...], BeforeValidator(listed)]
Engine = Annotated[Name, AfterValidator(_engine)]
Threads = Annotated[int, BeforeValidator(whole(1, 10_000))]
Cpus = Annotated[tuple[int, ...], BeforeValidator(_cpus)]
# A value of None is a bare option, such as skip-log-bin.
Settings = dict[Name, Text | None]


class NamedVariant(Strict):
    """One entry of an explicit list of variants."""

    name: Name
    source: Name | None = None
    rev: Name | None = None
    patch: Name | None = None
    profile: Name | None = None
    server: Name | None = None
    template: Name | None = None
    set: Settings = Field(default_factory=dict)


class Experiment(Strict):
    description: str = ""
    # The file that it came from, for messages. Set by the loader.
    file: str | None = None
    # Set in a packed experiment, whose paths and pinned revisions would give other names.
    names: tuple[Name, ...] = ()
    # What a bundle could not pin, said before it is repeated.
    notes: tuple[str, ...] = ()

    source: Names = ()
    rev: Names = ()
    patch: Names = ()
    profile: Names = ()
    server: Names = ()
    template: Names = ()
    set: Settings = Field(default_factory=dict)
    vary: dict[Name, Annotated[tuple[Value, ...], BeforeValidator(listed), Field(min_length=1)]] = (
        Field(default_factory=dict)
    )
    variant: tuple[NamedVariant, ...] = ()
    jobs: Annotated[int, BeforeValidator(whole(1, 4096))] | None = None

    suite: Names = ()
    case: Annotated[tuple[Name, ...], BeforeValidator(_split), AfterValidator(_distinct)] = ()
    engine: Annotated[tuple[Engine, ...], BeforeValidator(_split), AfterValidator(_distinct)] = ()
    threads: Annotated[tuple[Threads, ...], BeforeValidator(_split), AfterValidator(_distinct)] = ()
    time: Annotated[float, BeforeValidator(duration(0.1))] | None = None
    warmup: Annotated[float, BeforeValidator(duration(0))] | None = None
    rows: Annotated[int, BeforeValidator(whole(1, 2**31 - 1))] | None = None
    tables: Annotated[int, BeforeValidator(whole(1, 100_000))] | None = None
    tcp: bool = False
    option: dict[Name, Text] = Field(default_factory=dict)
    smack_rounds: Annotated[int, BeforeValidator(whole(1, 10**12))] | None = None
    part: Annotated[str, BeforeValidator(_part)] | None = None

    rounds: Annotated[int, BeforeValidator(whole(1, 100_000))] | None = None
    budget: Annotated[float, BeforeValidator(duration(0.1))] | None = None
    margin: Annotated[float, BeforeValidator(_percent)] = 1.0
    schedule: Literal["auto", "turns", "whole"] = "auto"
    fail_on_regression: bool = False
    server_cpus: Cpus = ()
    client_cpus: Cpus = ()
    cold_cache: bool = False
    tune: bool = False
    seed: Annotated[int, BeforeValidator(whole(0, 2**63 - 1))] | None = None

    @property
    def share(self) -> tuple[int, int]:
        """Which part of the cells it measures, and of how many."""
        part, parts = (self.part or "1/1").split("/")
        return int(part), int(parts)

    @property
    def fixed_schedule(self) -> Schedule | None:
        """None leaves the choice to the pilot."""
        if self.cold_cache:
            return "whole"
        return None if self.schedule == "auto" else self.schedule
