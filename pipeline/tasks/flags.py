"""Every flag, declared once. Values stay text here; the experiment's model checks them.

In `--help`, a group's own flags stand under its `topic`, and `value` stands for what a flag takes.
"""

from dataclasses import dataclass, field, fields
from typing import Any


def _flag(default: object, text: str, value: str | None = None) -> Any:
    return field(default=default, metadata={"help": text, "value": value})


def one(text: str, value: str | None = None) -> Any:
    return _flag(None, text, value)


def many(text: str, value: str | None = None) -> Any:
    return _flag((), f"{text} Can be repeated.", value)


def switch(text: str) -> Any:
    return _flag(False, text)


def given(flags: object, *groups: type) -> dict[str, Any]:
    """Those flags of `groups` that were on the command line."""
    declared = (each for group in groups for each in fields(group))
    return {f.name: value for f in declared if (value := getattr(flags, f.name)) != f.default}


@dataclass(frozen=True)
class Json:
    topic = "Output"
    json: bool = switch("Print one JSON document on stdout.")


@dataclass(frozen=True)
class Queued(Json):
    topic = "Where and when"
    no_queue: bool = switch("Do not wait for other benchmarks and builds on this machine.")


@dataclass(frozen=True)
class Hosted:
    topic = "Where and when"
    host: tuple[str, ...] = many(
        "Run on another machine: a name from sqldyno.toml, an ssh config alias or user@host:port."
    )
    detach: bool = switch("With --host: return as soon as the job has started.")
    split: bool = switch("With several hosts or a Slurm lab: share a benchmark's cells out.")


@dataclass(frozen=True)
class Report(Json):
    topic = "Output"
    format: str | None = one(
        "table (the default), matrix, markdown, csv, json or html; for sql-bench also relative "
        "and sql-bench (RUN files); for super-smack, barrel."
    )
    output: str | None = one(
        "Write the report to this file. Without --format, its suffix chooses the format.", "FILE"
    )
    fail_on_regression: bool = switch(
        "Exit 3 if a cell is slower by the margin or more, and 4 if that is not ruled out."
    )


@dataclass(frozen=True)
class Tree:
    topic = "Building from source"
    source: tuple[str, ...] = many(
        "Where the code comes from: a git or Bazaar URL or path, a tarball, a folder, a name from "
        "sqldyno.toml, `mariadb` or `mysql` for upstream, or `distro` for the distribution's "
        "source package."
    )
    rev: tuple[str, ...] = many("A branch, tag, hash or revision number.", "[SOURCE@]REV")
    patch: tuple[str, ...] = many(
        "A patch to apply on top. bench compares unpatched with patched.", "FILE"
    )


@dataclass(frozen=True)
class Build(Tree):
    topic = "Building from source"
    profile: tuple[str, ...] = many(
        "How to compile: a name from build_profiles/, or a TOML file (default: amd64-max)."
    )
    jobs: str | None = one("Compiler processes at once (default: one for each core).", "N")


@dataclass(frozen=True)
class Variant(Build):
    topic = "The server"
    server: tuple[str, ...] = many(
        "One that needs no build: a mysqld binary, an install prefix, `packaged` for the "
        "distribution's, or a conda-forge release such as conda:mysql=5.7. If nothing names a "
        "server: the latest build, or else `packaged`."
    )
    template: tuple[str, ...] = many(
        "How to start mysqld: a name from server_templates/, or any option file."
    )
    set: tuple[str, ...] = many("A server option, on top of the template.", "KEY=VALUE")
    tcp: bool = switch("Connect over loopback TCP instead of a socket.")


@dataclass(frozen=True)
class Variants(Variant):
    topic = "The server"
    vary: tuple[str, ...] = many(
        r"Compare these values of a server option or a scenario's variable. \, is a comma.",
        "KEY=V1,V2",
    )


@dataclass(frozen=True)
class Work:
    topic = "The work (a cell is one case, engine and thread count)"
    suite: tuple[str, ...] = many(
        "sysbench (the default), sql-bench, a name from scenarios/, or a .lua, .toml or .smack "
        "file."
    )
    case: tuple[str, ...] = many(
        "The suite's tests, such as oltp_read_write, or `all` (default: oltp_read_only, or all "
        "of another suite's)."
    )
    engine: tuple[str, ...] = many(
        "Storage engines, such as innodb,myisam (default: the scenario's or the template's)."
    )
    threads: tuple[str, ...] = many("Client threads, such as 1,4,8 (default: 4).", "N")
    rows: str | None = one("Rows in each table (default: 50000).", "N")
    tables: str | None = one("Number of tables (default: 1).", "N")
    option: tuple[str, ...] = many("An option of the suite, or a scenario's variable.", "KEY=VALUE")
    smack_rounds: str | None = one(
        "How often each client goes through its queries: super-smack's $2 (default: 1000).", "N"
    )
    part: str | None = one("Measure only every Nth cell, from the Kth.", "K/N")


@dataclass(frozen=True)
class Method:
    topic = "Measuring (a round runs a cell once on each variant; TIME: 0.5, 90s, 5m)"
    time: str | None = one("Measured time of a variant in a round (default: turns 2s, whole 5s).")
    warmup: str | None = one(
        "Unmeasured time at the start of a round (default: until the rate is level).", "TIME"
    )
    rounds: str | None = one(
        "Measure exactly this many rounds (default: until decided; 3 for one variant).", "N"
    )
    budget: str | None = one("The most time to spend measuring (default: 10m).", "TIME")
    margin: str | None = one("Changes within this many percent are `same` (default: 1).", "PERCENT")
    schedule: str | None = one(
        "turns: the variants alternate many times a second, which cancels noise. whole: one after "
        "the other, for work that waits. auto, the default, finds out which fits."
    )
    cold_cache: bool = switch("Start each round with its data in no cache, and without warm-up.")
    server_cpus: str | None = one("Pin the server to these CPUs, such as 0-3,6.", "CPUS")
    client_cpus: str | None = one("Pin the client to these CPUs.", "CPUS")
    tune: bool = switch("Set the CPU governor, turbo and huge pages for the run, where permitted.")
    seed: str | None = one("The seed of orders, layouts and queries (default: a new one).", "N")


@dataclass(frozen=True)
class Experiment(Method, Work, Variants):
    pass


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
    experiment: str | None = one(
        "A name from experiments/, a TOML file or a bundle. Other flags replace its keys."
    )
    full: bool = switch("Run the experiment at full size: use its file's [full] table.")
    plan: bool = switch("Print the builds, cells, time and disk needed, and do nothing.")


@dataclass(frozen=True)
class Show(Report):
    run: str | None = one("A run's id, a unique prefix of it, or `last` (the default).")


@dataclass(frozen=True)
class Resume(Hosted, Queued, Show):
    budget: str | None = one("Measure undecided cells for up to this much longer.", "TIME")


@dataclass(frozen=True)
class Compare(Report):
    run: tuple[str, ...] = many(
        "A run's id, a unique prefix, or `last`. The first holds the baseline."
    )
    margin: str | None = one(
        "Changes within this many percent are `same` (default: the run's).", "PERCENT"
    )


@dataclass(frozen=True)
class Doctor(Hosted, Json):
    pass


@dataclass(frozen=True)
class Runs(Json):
    limit: str | None = one("How many of the newest runs to list (default: 50).", "N")


@dataclass(frozen=True)
class Clean(Hosted, Queued):
    sources: bool = switch("Free mirrors and downloads.")
    builds: bool = switch("Free builds, their workspaces, the compiler cache and conda releases.")
    data: bool = switch("Free prepared data.")
    run: tuple[str, ...] = many("Delete this run's results for good.")
