"""All that measuring a plan needs, for a new run or for a stored one."""

import contextlib
import copy
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from pipeline.experiment.cells import cells_of, in_cell
from pipeline.experiment.plan import Plan
from pipeline.measure.conditions import CellWork, ClientHost, Conditions, ReadyVariant
from pipeline.measure.data.store import DataStore
from pipeline.measure.deployments.pool import Pool
from pipeline.measure.probes import USUAL
from pipeline.measure.rounds import counting, phases
from pipeline.measure.rounds.round import Round, Samples, Script
from pipeline.model.progress import Progress
from pipeline.model.run import CellFacts, Pace
from pipeline.model.sample import Cell, Purpose, Sample
from pipeline.runner import adapting, client_host
from pipeline.runner.client_agent import tool_versions, workloads_by_variant
from pipeline.servers import Limits
from pipeline.system import files, process, tuner
from pipeline.system.scratch import scratch

_UNTIMED = Pace("whole", "", 0, 0, 0)


class Session:
    def __init__(
        self,
        plan: Plan,
        variants: Sequence[ReadyVariant],
        work: Mapping[Cell, CellWork],
        pool: Pool,
        folder: Path,
        tuning: Mapping[str, object] | None = None,
    ) -> None:
        """`folder` is scratch space. `tuning` is what --tune set, and what it could not."""
        self.plan, self.variants, self.work, self.tuning = plan, variants, dict(work), tuning
        self.pool, self.conditions, self.store = pool, pool.conditions, pool.store
        self._folders = (folder / f"logs-{number}" for number in itertools.count())
        self._began = self.conditions.clock() - self.store.loading_seconds

    def measure(
        self,
        variants: Sequence[ReadyVariant],
        work: CellWork,
        pace: Pace | None,
        probes: Sequence[str] = USUAL,
        *,
        script: Script | None = None,
        purpose: Purpose = "measure",
        number: int = 1,
        logs: Callable[[str], Path] | None = None,
        record: Callable[[Sample], None] = lambda sample: None,
        new_warmup: float = 0,
    ) -> Samples:
        """One round. Neither the variants nor the work need be the plan's. A variant that fails
        gets a sample that says why, and the others go on.

        A `script` takes the place of the timed load, and is given the variants in this order. It
        needs no `pace` unless it starts a client. The round's `number` decides the queries, the
        order and the links. `logs` makes a folder for a variant's raw output, which is otherwise
        scratch. `record` is given each sample as soon as it is finished. On servers that no
        earlier measurement has warmed, the warm-up is at least `new_warmup`.
        """
        logs = logs or self._scratch_logs
        this = Round(self.pool, work, pace or _UNTIMED, probes, number, purpose, logs, record)
        if work.phase and not script:
            script, variants = phases.time, this.ordered(variants)
        if not script:
            if work.counts_instructions:
                counting.count(this, variants)
            else:
                this.time(variants, new_warmup)
            return this.samples
        this.follow(script, this.stand_by(variants) if pace else variants)
        return this.samples

    def among(self, variants: Sequence[ReadyVariant]) -> "Session":
        """The same session, with other variants. The first is its baseline."""
        other = copy.copy(self)
        other.variants = variants
        return other

    def _scratch_logs(self, variant: str) -> Path:
        (folder := next(self._folders)).mkdir()
        return folder

    def sweep(self, cells: int) -> contextlib.AbstractContextManager[None]:
        """Round a series of so many cells, which may then share servers. None outlasts it."""
        return self.pool.sweep(cells)

    @property
    def free_memory(self) -> int:
        """Once the servers that wait have been stopped."""
        return int(psutil.virtual_memory().available) + self.pool.memory_bytes

    @property
    def waited(self) -> float:
        """The time since it was opened, apart from loading data."""
        return self.conditions.clock() - self.store.loading_seconds - self._began

    def cells(self) -> tuple[CellFacts, ...]:
        shared = {name: str(value) for name, value in self.plan.experiment.conditions.items()}
        dumps = [[dump.checksum for dump in variant.dumps] for variant in self.variants]
        if any(dumps):
            shared["dumps"] = "/".join(dict.fromkeys(files.key_of(own)[:8] for own in dumps))
        return tuple(
            CellFacts(w.cell, w.metric, _facts(w) | shared, w.workload.group)
            for w in self.work.values()
        )

    def tool_versions(self) -> dict[str, str]:
        return tool_versions(work.workload for work in self.work.values())


def _facts(work: CellWork) -> dict[str, str]:
    """Where a fact differs between the variants, each of its values."""
    facts = [workload.facts for workload in work.workloads.values()]
    return {key: "/".join(dict.fromkeys(each.get(key, "") for each in facts)) for key in facts[0]}


def default_engines(variants: Sequence[ReadyVariant]) -> list[str]:
    return list(dict.fromkeys(variant.default_engine for variant in variants))


def work_of(
    plan: Plan, variants: Sequence[ReadyVariant], progress: Progress
) -> dict[Cell, CellWork]:
    """The plan's cells, now that the servers can tell their default engine and bring a suite."""
    prefixes = tuple(each.build.prefix for each in variants if each.build)
    own = workloads_by_variant(plan.experiment, variants, prefixes=prefixes, progress=progress)
    first, engines = list(own[variants[0].name].values()), default_engines(variants)
    cases = Counter(workload.suite for workload in first)
    return {
        cell: CellWork(
            cell,
            {name: in_cell(each[cell.case], cell) for name, each in own.items()},
            cases[cell.suite] > 1,
            backlog=plan.experiment.backlog,
            counts_instructions=plan.experiment.counts_instructions,
        )
        for cell in cells_of(plan.experiment, first, engines if len(engines) == 1 else ())
    }


@contextlib.contextmanager
def opened(
    plan: Plan,
    variants: Sequence[ReadyVariant],
    progress: Progress,
    work: Mapping[Cell, CellWork] | None = None,
    origin: Path = Path(),
) -> Iterator[Session]:
    """The caller has reserved the machine. The plan's names count from the folder `origin`."""
    work = work or work_of(plan, variants, progress)
    process.allow_many_files()
    # One set of limits for all cells, so that the recorded variables hold for each of them.
    needs = [each.limits(cell.threads) for cell in work for each in work[cell].workloads.values()]
    limits = Limits(max(n.connections for n in needs), max(n.prepared_statements for n in needs))
    logs = [log for each in work.values() if (log := each.workload.as_log)]
    logged = tuple(name for log in logs for name in log.databases) if logs else None
    tuned = tuner.tuned(progress) if plan.experiment.tune else contextlib.nullcontext()
    with contextlib.ExitStack() as stack:
        host = ClientHost(plan.experiment.client_cpus)
        if plan.experiment.client_host:
            with contextlib.chdir(origin):
                host = stack.enter_context(client_host.connected(plan, work, progress))
        # A start spends about half of its time waiting. A client host takes one call at a time.
        at_once = 2 * len(os.sched_getaffinity(0)) if host.is_here else 1
        conditions = Conditions(
            plan.experiment, limits, progress, logged=logged, client_host=host, at_once=at_once
        )
        settings, folder = stack.enter_context(tuned), stack.enter_context(scratch("data"))
        pool = Pool(conditions, DataStore(conditions, folder))
        stack.callback(pool.stop, at_once=True)
        if plan.experiment.adapt:
            variants = adapting.adapted(pool.store, variants, next(iter(work.values())))
        yield Session(plan, variants, work, pool, folder, settings)
