"""The samples of a run that count, sorted by cell and variant."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from pipeline.analysis.intervals import spread
from pipeline.analysis.result import Failure, Figures
from pipeline.model.run import CellFacts, Run
from pipeline.model.sample import OPEN_ROUND, Caveat, Cell, Sample, Schedule

_SHOWN = ("qps", "tps", "latency_p95_ms", "server_cpu_us_per_query")
# One failure may be an accident. After this many in a row, further rounds are a waste.
_FAILURES_IN_A_ROW = 2


@dataclass
class Series:
    """One variant's rounds in one cell."""

    facts: CellFacts
    variant: str
    schedule: Schedule | None = None
    # By round, in order. Each has a usable value of the deciding metric.
    good: dict[int, Sample] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    skipped: str | None = None
    warnings: list[Caveat] = field(default_factory=list)
    # The rounds, good or not.
    attempted: set[int] = field(default_factory=set)
    failing: int = 0

    @property
    def given_up(self) -> bool:
        if not self.good:
            return bool(self.failures or self.skipped)
        return self.failing >= _FAILURES_IN_A_ROW or self.skipped is not None

    def logs(self, metric: str) -> dict[int, float]:
        """By round, for the rounds in which the metric has a logarithm."""
        return {
            number: math.log(value)
            for number, sample in self.good.items()
            if 0 < (value := sample.metrics.get(metric, 0)) < math.inf
        }

    def values(self, metric: str) -> list[float]:
        found = (sample.metrics.get(metric, math.nan) for sample in self.good.values())
        return list(filter(math.isfinite, found))

    def figures(self) -> Figures:
        logs = {name: list(self.logs(name).values()) for name in (self.facts.metric, *_SHOWN)}
        metrics = {name: math.exp(fmean(values)) for name, values in logs.items() if values}
        if errors := self.values("errors_per_second"):
            metrics["errors_per_second"] = fmean(errors)
        deviation = spread(logs[self.facts.metric])
        return Figures(
            **vars(self.facts.cell),
            metric=self.facts.metric,
            variant=self.variant,
            rounds=len(self.good),
            schedule=self.schedule if self.good else None,
            metrics=metrics,
            spread_pct=deviation and 100 * deviation,
            failures=tuple(self.failures),
            skipped=self.skipped,
            given_up=self.given_up,
        )


# For each cell, each variant's series. The baseline's comes first.
Table = dict[Cell, dict[str, Series]]


def log_ratios(baseline: Series, candidate: Series, metric: str) -> list[float]:
    """Candidate over baseline, for each round that both finished."""
    base = baseline.logs(metric)
    return [log - base[number] for number, log in candidate.logs(metric).items() if number in base]


def collect(run: Run) -> Table:
    by_cell: dict[Cell, list[Sample]] = defaultdict(list)
    for sample in run.samples:
        if sample.purpose == "measure" and OPEN_ROUND not in sample.marks:
            by_cell[sample.cell].append(sample)
    planned = {facts.cell: facts for facts in run.cells}
    for cell, samples in by_cell.items():
        if cell not in planned:
            has_rate = any("qps" in sample.metrics for sample in samples)
            planned[cell] = CellFacts(cell, "qps" if has_rate else "seconds")
    names = [variant.name for variant in run.variants]
    return {cell: _row(facts, names, by_cell[cell]) for cell, facts in planned.items()}


def _row(facts: CellFacts, names: list[str], samples: list[Sample]) -> dict[str, Series]:
    schedule = next((s.schedule for s in samples if s.status == "ok"), None)
    row = {name: Series(facts, name, schedule) for name in names}
    for sample in sorted(samples, key=lambda sample: sample.round):
        if (series := row.get(sample.variant)) is None:
            continue
        series.warnings += sample.warnings
        series.attempted.add(sample.round)
        if sample.status == "skipped":
            series.skipped = sample.reason or "no reason was recorded"
        elif reason := _fault(sample, facts.metric):
            series.failures.append(Failure(sample.variant, sample.round, reason))
            series.failing += 1
        else:
            series.good[sample.round] = sample
            series.failing = 0
    return row


def _fault(sample: Sample, metric: str) -> str | None:
    if sample.status == "failed":
        return sample.reason or "no reason was recorded"
    # Dropping a round in which the server stalled would flatter it, so that is a failure too.
    value = sample.metrics.get(metric)
    if value is None:
        return f"{metric} was not measured"
    return None if 0 < value < math.inf else f"{metric} was {value:g}"
