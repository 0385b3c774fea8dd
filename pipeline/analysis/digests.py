"""The verdicts of a query log: its digests ranked by time, and those that cannot be compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, geometric_mean

from pipeline.analysis.estimates import Pair
from pipeline.analysis.findings import Finding
from pipeline.analysis.result import Comparison, DigestComparison, InCell
from pipeline.analysis.series import OWN_LATENCY, Series, Table
from pipeline.model.digest import WARMED_FROM, DigestFacts, Observed
from pipeline.model.run import Run
from pipeline.model.sample import DIFFERENT_WORK, Caveat, Cell
from pipeline.model.units import counted

# The whole gets no verdict if more than this share of it had to be left out.
_MOST_LEFT_OUT = 0.5
# A run whose whole is decided goes on, up to so many rounds, for a digest that seems this changed.
_MOST_ROUNDS, _WORTH_WAITING_PCT = 15, 10


def digest_of(series: Series | InCell) -> str:
    """Beside other cases, a part's name begins with its case's."""
    case = series.facts.cell.case if isinstance(series, Series) else series.case
    return case.rpartition("/")[2]


def shares(
    table: Table, cell: Cell, digests: Sequence[DigestFacts], variant: str
) -> dict[str, float]:
    """Each digest's percentage of the time that the whole log would take on the variant."""
    counts = {each.id: each.count for each in digests}
    parts = (row[variant] for row in table.values() if variant in row)
    times = {
        digest_of(part): counts.get(digest_of(part), 0) * fmean(part.values(OWN_LATENCY) or [0])
        for part in parts
        if part.within and part.execution == cell
    }
    # The digests that have no samples of their own are known only from the whole.
    mean = fmean(table[cell][variant].values(OWN_LATENCY) or [0])
    total = sum(d.count * mean if d.in_whole else times.get(d.id, 0) for d in digests)
    total = max(total, sum(times.values())) or 1
    return {name: 100 * time / total for name, time in times.items()}


class Logs:
    """The pairs of a table that replay a query log."""

    def __init__(self, pairs: Sequence[Pair], table: Table, origins: Mapping[str, Run]) -> None:
        self._table, self._origins = table, origins
        self._pairs = [pair for pair in pairs if self._digests(pair.baseline)]
        self._allowed = next(iter(origins.values())).stopping.allow_different_work
        self._facts = {
            cell: {each.id: each for each in replay.digests}
            for cell, replay in next(iter(origins.values())).replays.items()
        }
        self._faults = {
            pair: fault
            for pair in self._pairs
            if pair.baseline.within and (fault := self._fault(pair))
        }

    @property
    def checked(self) -> set[Pair]:
        """Those whose statements were compared one by one, which says more than their sums do."""
        return {pair for pair in self._pairs if pair.method != "welch"}

    def _digests(self, series: Series) -> Sequence[DigestFacts]:
        replay = self._origins[series.variant].replays.get(series.execution)
        return replay.digests if replay else ()

    def _of(self, part: Series) -> DigestFacts:
        name = digest_of(part)
        return self._facts[part.execution].get(name) or DigestFacts(name, "", 0, 0)

    def _observed(self, part: Series) -> Observed:
        run, name = self._origins[part.variant], digest_of(part)
        place = [variant.name for variant in run.variants].index(part.variant)
        own = next((each.observed for each in self._digests(part) if each.id == name), ())
        return (own[place] if own else None) or Observed()

    def _fault(self, pair: Pair) -> str:
        facts = self._of(pair.baseline)
        if facts.error:
            return f"fails on every variant: {facts.error}"
        if pair.method == "welch":
            return ""
        if fault := self._observed(pair.candidate).fault:
            return fault
        # The check may have cut a read short. A round sends every variant the same statements.
        exact = {"ignored_errors": "fails a different number of times"}
        if facts.repeatable and pair.baseline.facts.cell.threads == 1:
            exact["rows_sent_per_event"] = "gives another number of rows"
        for number, sample in pair.candidate.good.items():
            before = pair.baseline.good.get(number, sample).metrics
            for key in (key for key in exact if before.get(key) != sample.metrics.get(key)):
                return f"{exact[key]} in round {number}"
        return ""

    def _faulty(self, whole: Pair) -> list[Pair]:
        """Its digests that differ between the two, and not those that fail on both."""
        place = whole.baseline.execution, whole.candidate.variant
        return [
            pair
            for pair in self._faults
            if (pair.baseline.execution, pair.candidate.variant) == place
            and not self._of(pair.baseline).error
        ]

    def _left_out(self, whole: Series) -> list[DigestFacts]:
        return [each for each in self._digests(whole) if each.reported and not each.in_whole]

    def check_work(self) -> Iterator[Finding]:
        """Call it before the pairs are compared, as it marks a whole that can get no verdict."""
        for pair in (pair for pair in self._pairs if not pair.baseline.within):
            whole, cell, name = pair.baseline, pair.baseline.execution, pair.candidate.variant
            digests, left_out, said = self._digests(whole), self._left_out(whole), []
            if faulty := self._faulty(pair):
                first = f"{digest_of(faulty[0].baseline)} {self._faults[faulty[0]]}"
                said.append(
                    f"{counted(len(faulty), 'digest')} of {cell.case} did not give the same result "
                    f"on {name} as on {whole.variant}: {first}."
                )
            lost = sum(each.logged_pct for each in left_out)
            kept = sum(each.logged_pct for each in digests if each.in_whole)
            ids = [{d.id for d in self._digests(s) if d.in_whole} for s in (whole, pair.candidate)]
            if lost > _MOST_LEFT_OUT * (lost + kept) or ids[0] != ids[1]:
                said.append(
                    f"Too little of {cell.case} can be compared for a verdict on the whole."
                )
                pair.candidate.marks += [DIFFERENT_WORK] * (not self._allowed)
            elif whole.facts.metric != OWN_LATENCY:
                pair.candidate.marks += [DIFFERENT_WORK] * bool(faulty and not self._allowed)
                message = (
                    f"{whole.facts.metric} is that of the statements that a round sends. Only the "
                    f"mean latency, which decides by default, is weighted as in {cell.case}."
                )
                yield Finding(Caveat("log-not-weighted", message), frozenset({(cell, name)}))
            if said:
                yield Finding(Caveat("work-differs", " ".join(said)), frozenset({(cell, name)}))

    def judged(self, compared: dict[Pair, Comparison]) -> dict[Pair, Comparison]:
        """The same, with what is known of each digest. None with a fault counts as a gain."""
        found, known = dict(compared), dict[Cell, dict[str, float]]()
        own = [pair for pair in self._pairs if pair in compared]
        for pair in (pair for pair in own if pair.baseline.within):
            part, cell = pair.baseline, pair.baseline.execution
            if cell not in known:
                known[cell] = shares(self._table, cell, self._digests(part), part.variant)
            found[pair] = self._digest(pair, compared[pair], known[cell].get(digest_of(part), 0))
        for pair in (pair for pair in own if not pair.baseline.within):
            found[pair] = self._whole(pair, found)
        return found

    def _digest(self, pair: Pair, c: Comparison, share: float) -> DigestComparison:
        facts, fault = self._of(pair.baseline), self._faults.get(pair, "")
        sides = (pair.baseline, pair.candidate)
        before, after = map(self._observed, sides)
        # Geometric means, so that their ratio is the change.
        each = (side.values(OWN_LATENCY) for side in sides)
        latencies = [geometric_mean(values) if values else None for values in each]
        if facts.error or after.fails:
            c = replace(c, change_pct=None, low_pct=None, high_pct=None, verdict="inconclusive")
            latencies = [None, None] if facts.error or not after.error else [latencies[0], None]
        if fault and (c.change_pct is None or not self._allowed):
            verdict, regression = c.verdict, c.regression
            c = replace(c, verdict="inconclusive", regression="open", withheld=DIFFERENT_WORK)
            if verdict == "slower":
                c = replace(c, verdict=verdict, regression=regression, withheld=None)
            c = replace(c, reason=fault, more_rounds=None)
        if c.changed and not (c.reason or facts.only_reads or facts.executions >= WARMED_FROM):
            c = replace(c, reason="it is too rare to be warmed up, so this is a first execution")
        is_timed = c.change_pct is not None and c.metric == OWN_LATENCY
        c = replace(c, plan_changed=None if pair.method == "welch" else after.plan_changed)
        return DigestComparison(
            **vars(c),
            statement=facts.statement,
            count=facts.count,
            share_pct=share,
            time_change_pct=share * (c.change_pct or 0) / 100 if is_timed else None,
            baseline_ms=latencies[0],
            candidate_ms=latencies[1],
            baseline_rows_examined=before.rows_examined,
            candidate_rows_examined=None if after.error else after.rows_examined,
            fault=fault or None,
        )

    def _whole(self, pair: Pair, found: Mapping[Pair, Comparison]) -> Comparison:
        c, left_out = found[pair], self._left_out(pair.baseline)
        if left_out and not c.withheld and c.change_pct is not None:
            share = f"{sum(each.logged_pct for each in left_out):.3g}% of the log"
            without = (
                f"without {counted(len(left_out), 'digest')} that cannot be compared ({share})"
            )
            c = replace(c, reason="; ".join(filter(None, (c.reason, without))))
        if self._allowed or not (faulty := self._faulty(pair)):
            return c
        # One that the check missed is in its time. One that is slower would have been a loss.
        hides = any(
            self._of(each.baseline).in_whole or (each in found and found[each].verdict == "slower")
            for each in faulty
        )
        if hides and c.verdict in ("faster", "same"):
            reason = "digests with different results forbid a verdict"
            c = replace(c, verdict="inconclusive", reason=reason)
        return c if c.regression == "shown" else replace(c, regression="open")


def wanting_rounds(comparisons: Sequence[Comparison]) -> set[Cell]:
    return {
        c.execution
        for c in comparisons
        if isinstance(c, DigestComparison)
        and abs(c.change_pct or 0) >= _WORTH_WAITING_PCT
        and c.rounds + (c.more_rounds or _MOST_ROUNDS) <= _MOST_ROUNDS
        and not c.withheld
    }


def ranked(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Each log's digests: those with a fault, then the changed, then the rest, each by time."""
    firsts: dict[object, int] = {}

    def rank(place: int, c: Comparison) -> tuple[float, ...]:
        if not isinstance(c, DigestComparison):
            return (place,)
        first = firsts.setdefault((c.execution, c.candidate), place)
        is_unmeasured = c.baseline_ms is None
        return (
            first,
            not c.fault,
            is_unmeasured,
            not c.changed,
            -abs(c.time_change_pct or 0),
            -c.share_pct,
        )

    return [c for _, c in sorted(enumerate(comparisons), key=lambda each: rank(*each))]
