"""The flags that several tasks share. Those of an experiment are in model/experiment.py."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment, GateSettings
from pipeline.model.flags import many, one, switch

if TYPE_CHECKING:
    from pipeline.experiment.plan import Plan


@dataclass_transform(frozen_default=True)
class Flags:
    """Each subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class JsonFlags(Flags):
    topic = "Output"
    json: bool = switch("Print one JSON document on stdout.")


class QueueFlags(JsonFlags):
    topic = "Where and when"
    no_queue: bool = switch("Do not wait for other benchmarks and builds on this machine.")


class HostFlags(Flags):
    topic = "Where and when"
    host: tuple[str, ...] = many(
        "Run on another machine: a name from sqldyno.toml, an ssh config alias or user@host:port."
    )
    detach: bool = switch("With --host: return as soon as the job has started.")
    split: bool = switch("With several hosts or a Slurm lab: share a benchmark's cells out.")

    @property
    def measures_run(self) -> str | None:
        """The stored run whose servers the task needs. It goes where that was measured."""
        return (self.run or "last") if isinstance(self, RunFlags) else None


class OutputFlags(GateSettings, JsonFlags):
    topic = "Output"
    format: str | None = one(
        "table (the default), cells, matrix, markdown, csv, json or html; for sql-bench also "
        "relative and sql-bench (RUN files); for super-smack, barrel."
    )
    output: str | None = one(
        "Write the report to this file. Without --format, its suffix chooses the format.", "FILE"
    )


class RunFlags(Flags):
    run: str | None = one("A run's id, a unique prefix of it, or `last` (the default).")


class CellFlags(Flags):
    """They choose one of a stored run's comparisons."""

    NAMES = ("case", "engine", "threads", "rate", "speed", "candidate")
    case: str | None = one(
        "Only this case, or digest of a query log (default: a failure, or the clearest loss)."
    )
    engine: str | None = one("Only this engine.")
    threads: str | None = one("Only this thread count.", "N")
    rate: str | None = one("Only this rate.", "N")
    speed: str | None = one("Only this speed.", "N")
    candidate: str | None = one("Only this variant, by its name, against the baseline.", "NAME")


class JobFlags(JsonFlags):
    host: tuple[str, ...] = many("Ask this host, also for jobs from other machines.")
    run: str | None = one("The job's run: an id, a unique prefix, or `last` (the default).")


class PlanFlags(Flags):
    """For a task that has a flag for each setting of the class that it `takes`."""

    takes: ClassVar[type] = Experiment
    # Those that were given, as typed.
    settings: dict[str, Any] = field(default_factory=dict)
    # On a host: the plan that was made where the job was submitted.
    submitted: dict[str, Any] | None = None

    def to_plan(self) -> "Plan":
        """It is not yet checked against this machine."""
        from pipeline.experiment.plan import Plan

        return Plan.from_dict(self.submitted) if self.submitted else self.expand(self.load())

    def load(self) -> Experiment:
        from pipeline.experiment import loader

        return loader.load(self.settings)

    def expand(self, experiment: Experiment) -> "Plan":
        from pipeline.experiment import plan

        return plan.of_builds(experiment)


class BenchFlags(HostFlags, QueueFlags, OutputFlags, PlanFlags):
    experiment: str | None = one(
        "A name from experiments/, a TOML file or a bundle. Other flags replace its keys."
    )
    full: bool = switch("Run the experiment at full size: use its file's [full] table.")
    plan: bool = switch("Print the builds, cells, time and disk needed, and do nothing.")

    def load(self) -> Experiment:
        from pipeline.experiment import loader

        return loader.load(self.settings, self.experiment, self.full)

    def expand(self, experiment: Experiment) -> "Plan":
        from pipeline.experiment import plan

        return plan.expand(experiment)


class SeriesFlags(BenchFlags):
    rev: tuple[str, ...] = many("Not for this task, which chooses the revisions itself.")
    server: tuple[str, ...] = many(
        "In place of commits: installed servers or releases, the oldest first."
    )
    patch: tuple[str, ...] = many("A patch to apply to every commit, such as a build fix.", "FILE")

    def revs(self) -> tuple[str, ...]:
        """The revisions that the task's own flags name."""
        raise NotImplementedError

    def expand(self, experiment: Experiment) -> "Plan":
        from pipeline.workflows.commits import series

        if self.rev or (self.server and not series.names_servers(experiment, self.revs())):
            raise InputError(
                f"{'--rev' if self.rev else '--server'} has no place here: commits are compared.",
                "Leave it out; --source names their repository. To compare servers, leave out the "
                "revisions.",
            )
        return series.plan_of(experiment, self.revs())
