"""Every flag, declared once. Values stay text here; the experiment's model checks them."""

from dataclasses import dataclass, field, fields
from typing import Any


def _flag(default: object, text: str) -> Any:
    return field(default=default, metadata={"help": text})


def one(text: str) -> Any:
    return _flag(None, text)


def many(text: str) -> Any:
    return _flag((), f"{text} Repeats.")


def switch(text: str) -> Any:
    return _flag(False, text)


def given(flags: object, *groups: type) -> dict[str, Any]:
    """Those flags of `groups` that were on the command line."""
    declared = (each for group in groups for each in fields(group))
    return {f.name: value for f in declared if (value := getattr(flags, f.name)) != f.default}


@dataclass(frozen=True)
class Json:
    json: bool = switch("Print one JSON document.")


@dataclass(frozen=True)
class Queued(Json):
    no_queue: bool = switch("Do not wait for other benchmarks and builds on this machine.")


@dataclass(frozen=True)
class Hosted:
    host: tuple[str, ...] = many(
        "Run there: a name from sqldyno.toml, an ssh config alias or user@host:port."
    )
    detach: bool = switch("With --host: return as soon as the job has started.")
    split: bool = switch("With several hosts or a Slurm lab: share the cells out.")


@dataclass(frozen=True)
class Report(Json):
    format: str | None = one(
        "table (the default), matrix, markdown, csv, json or html; for sql-bench also relative "
        "and sql-bench (RUN files); for super-smack, barrel."
    )
    output: str | None = one("Write the report to this file.")
    fail_on_regression: bool = switch(
        "Exit 3 if a cell is slower by the margin or more, and 4 if that is not ruled out."
    )


@dataclass(frozen=True)
class Tree:
    source: tuple[str, ...] = many(
        "A git or Bazaar URL or path, a tarball, a folder, a name from sqldyno.toml, or mariadb, "
        "mysql or distro."
    )
    rev: tuple[str, ...] = many("[SOURCE@]REV: a branch, tag, hash or revision number.")
    patch: tuple[str, ...] = many("A patch to apply on top. bench compares unpatched with patched.")


@dataclass(frozen=True)
class Build(Tree):
    profile: tuple[str, ...] = many("How to compile: a name or a TOML file (default: amd64-max).")
    jobs: str | None = one("Compiler processes at once (default: one for each core).")


@dataclass(frozen=True)
class Variant(Build):
    server: tuple[str, ...] = many("A mysqld binary, an install prefix, or `packaged`.")
    template: tuple[str, ...] = many("How to start mysqld: a name or any option file.")
    set: tuple[str, ...] = many("KEY=VALUE: a server option for every variant.")
    tcp: bool = switch("Connect over loopback TCP instead of a socket.")


@dataclass(frozen=True)
class Experiment(Variant):
    vary: tuple[str, ...] = many(
        r"KEY=V1,V2: a variant for each value of a server option or scenario variable; "
        r"\, is a comma."
    )
    suite: tuple[str, ...] = many(
        "sysbench (the default), sql-bench, a scenario's name, or a .lua, .toml or .smack file."
    )
    case: tuple[str, ...] = many("The suite's tests, such as oltp_read_write, or `all`.")
    engine: tuple[str, ...] = many("Storage engines (default: the template's).")
    threads: tuple[str, ...] = many("Client threads, such as 1,4,8 (default: 4).")
    time: str | None = one("Measured time of a variant in a round (default: turns 2s, whole 5s).")
    warmup: str | None = one("Unmeasured time before that (default: until the rate is level).")
    rows: str | None = one("Rows in each table (default: 50000).")
    tables: str | None = one("Number of tables (default: 1).")
    option: tuple[str, ...] = many("KEY=VALUE: an option of the suite, or a scenario's variable.")
    smack_rounds: str | None = one("How often each client fires its barrel: super-smack's $2.")
    part: str | None = one("K/N: measure only every Nth cell, from the Kth.")
    tune: bool = switch("Set the CPU governor, turbo and huge pages for the run, where permitted.")
    rounds: str | None = one("Measure exactly this many rounds, instead of until decided.")
    budget: str | None = one("The most time to spend measuring (default: 10m).")
    margin: str | None = one("Changes within this many percent are `same` (default: 1).")
    schedule: str | None = one("turns, whole, or auto (the default).")
    server_cpus: str | None = one("Pin the server to these CPUs, such as 0-3,6.")
    client_cpus: str | None = one("Pin the client to these CPUs.")
    cold_cache: bool = switch("Start each run with its data in no cache, and without warm-up.")
    seed: str | None = one("The seed of orders, layouts and queries (default: a new one).")


@dataclass(frozen=True)
class Fetch(Queued, Tree):
    pass


@dataclass(frozen=True)
class Compile(Hosted, Queued, Build):
    pass


@dataclass(frozen=True)
class Start(Queued, Variant):
    pass


@dataclass(frozen=True)
class Stop(Json):
    id: tuple[str, ...] = many("The server to stop (default: all that `start` left up).")


@dataclass(frozen=True)
class Bench(Hosted, Queued, Report, Experiment):
    experiment: str | None = one("An experiment's name or TOML file. Flags replace its keys.")
    full: bool = switch("Use the experiment file's [full] table.")
    plan: bool = switch("Print the builds, cells, time and disk needed, and do nothing.")


@dataclass(frozen=True)
class Show(Report):
    run: str | None = one("A run's id, a unique prefix of it, or `last` (the default).")


@dataclass(frozen=True)
class Resume(Hosted, Queued, Show):
    budget: str | None = one("Measure undecided cells for up to this much longer.")


@dataclass(frozen=True)
class Compare(Report):
    run: tuple[str, ...] = many(
        "A run's id, a unique prefix, or `last`. The first holds the baseline."
    )
    margin: str | None = one("Changes within this many percent are `same` (default: the run's).")


@dataclass(frozen=True)
class Doctor(Hosted, Json):
    pass


@dataclass(frozen=True)
class Runs(Json):
    limit: str | None = one("How many of the newest runs to list (default: 50).")


@dataclass(frozen=True)
class Clean(Hosted, Queued):
    sources: bool = switch("Free mirrors and downloads.")
    builds: bool = switch("Free builds, their workspaces and the compiler cache.")
    data: bool = switch("Free prepared data.")
    run: tuple[str, ...] = many("Delete this run's results for good.")
