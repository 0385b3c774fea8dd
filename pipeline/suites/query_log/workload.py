"""A log as a case: a set amount of work, whose parts are its digests."""

import functools
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pipeline.formats import sql_text
from pipeline.formats.dump import SYSTEM_DATABASES
from pipeline.model.catalogue import Catalogue
from pipeline.model.digest import WARMED_FROM, DigestFacts, Kind, Replay
from pipeline.model.sample import Caveat
from pipeline.model.units import counted
from pipeline.servers import Limits
from pipeline.suites.block import Block, alone
from pipeline.suites.protocol import LIKE_EVENTS, Action, Client, Counting, Step, Target
from pipeline.suites.query_log import steps
from pipeline.suites.query_log.client import LogClient
from pipeline.suites.query_log.inner import INNER
from pipeline.suites.query_log.reading import Reading
from pipeline.suites.query_log.rewriting import Rewrites, RewritingSender, rewrites_of
from pipeline.suites.query_log.spool import Spool, Tally, Transaction
from pipeline.suites.query_log.steps import Sender
from pipeline.suites.query_log.summary import Summary
from pipeline.suites.sysbench.driver import Driven

if TYPE_CHECKING:
    from pipeline.suites.query_log.draw import Draw

OPTIONS = frozenset({"charset", "reads_only", "statements"})
# What of a log shows that a replay lacks writes, by a warning's code or a reason to skip an entry.
_GAPS = {
    "log-sampled": "the log is sampled (log_slow_rate_limit)",
    "log-biased": "the log lacks the quick writes (long_query_time)",
    "placeholders": "writes were logged with bare ? marks, and cannot be replayed",
    "execute": "the log does not show the text of some prepared statements",
    "file": "LOAD DATA is not replayed",
}
# A server that is kept from one trial to the next must not know the answers.
_FORGET = (Step(Action.SET_UP, 0, b"RESET QUERY CACHE"), Step(Action.CLOSE, 0))
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class QueryLog(Driven):
    case: str
    reading: Reading
    summary: Summary
    spool: Spool
    options: dict[str, str]
    facts: dict[str, str]
    # The one digest that is measured, if the case is named after it.
    only: str = ""
    # Known once the log has been checked on the servers.
    replay: Replay | None = None
    catalogue: Catalogue = field(default_factory=Catalogue)
    rewrites: Rewrites | None = None
    suite = "query-log"
    known_options = OPTIONS
    finite = True
    has_own_data = False

    @property
    def metric(self) -> str:
        return "latency_avg_ms"

    @property
    def known_sql(self) -> str:
        return ";".join(digest.statement for digest in self.digests)

    @property
    def defaults(self) -> Mapping[str, object]:
        return {"threads": 1}

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.summary.path,)

    @property
    def warnings(self) -> Sequence[Caveat]:
        message = (
            f"The log also has {counted(self.summary.skipped[INNER], 'statement')} of triggers or "
            "stored routines. Those are not sent, as they run again by themselves."
        )
        return [
            *self.summary.warnings,
            *[Caveat("log-inner-statements", message)] * bool(self.inner),
        ]

    @property
    def databases(self) -> list[bytes]:
        named = self.summary.databases.most_common()
        return [name for name, _ in named if name and name not in SYSTEM_DATABASES]

    @cached_property
    def _tallies(self) -> dict[str, Tally]:
        return {d.id: t for d, t in zip(self.spool.digests, self.spool.tallies, strict=True)}

    @cached_property
    def digests(self) -> tuple[DigestFacts, ...]:
        if self.replay:
            return self.replay.digests
        found = []
        for totals, share in self.summary.ranked():
            digest, tally = totals.digest, self._tallies.get(totals.digest.id)
            reads, measured = digest.kind == Kind.READ, self.only in ("", digest.id)
            if tally and (measured or not reads):
                count = tally.count
                facts = DigestFacts(digest.id, digest.statement, count, share, reads, count)
                facts = replace(facts, writing=tally.writing)
                has_work = digest.kind not in (Kind.SESSION, Kind.TRANSACTION)
                has_work |= digest.kind == Kind.SESSION and "select" in digest.statement.lower()
                found.append(
                    replace(facts, in_whole=measured, reported=measured, has_work=has_work)
                )
        return tuple(found)

    @property
    def writes(self) -> bool:
        """Until it has been checked, a read may turn out to call a function that writes."""
        return not self.replay or any(d.has_work and not d.only_reads for d in self.digests)

    @property
    def counting(self) -> Counting:
        # If none can be compared, the whole gets no verdict, but its digests still get theirs.
        has_any = any(each.in_whole for each in self.digests)
        weights = [d.count * (d.in_whole if has_any else d.reported) for d in self.digests]
        return Counting(math.inf, [each.id for each in self.digests], weights)

    @property
    def skipped_pct(self) -> float:
        return 0 if self.only else 100 - self.summary.replayable_pct

    @property
    def reads_only(self) -> bool:
        return "reads_only" in self.facts

    @property
    def most_statements(self) -> int:
        return int(self.facts["statements"])

    @property
    def mean_bytes(self) -> dict[str, float]:
        return {name: each.size / each.count for name, each in self._tallies.items()}

    @property
    def gaps(self) -> list[str]:
        signs = {*self.summary.skipped, *(each.code for each in self.warnings)}
        left_out = ["reads_only leaves out the writes"] * self.reads_only
        return [*(why for sign, why in _GAPS.items() if sign in signs), *left_out]

    @property
    def has_races(self) -> bool:
        return self.spool.most_connections > 1

    def steps(self, replay: Replay, seed: int, chance: int = 0) -> Iterator[Step]:
        return self._steps(self._drawn(replay, seed).transactions(), seed + chance, replay.now)

    def every_step(self, seed: int, now: int = 0) -> Iterator[Step]:
        return self._steps(self.spool.transactions(), seed, now)

    def _steps(self, transactions: Iterable[Transaction], seed: int, now: int) -> Iterator[Step]:
        return steps.of(transactions, lambda number: self.sender(number, seed, now))

    def sender(self, connection: int, seed: int, now: int) -> Sender:
        own = connection, self.options.get("charset", "utf8mb4"), seed, now
        return RewritingSender(self.rewrites, *own) if self.rewrites else Sender(*own)

    def rewriting(self, rewrite: Mapping[str, str]) -> Self:
        return replace(self, rewrites=rewrites_of(self.spool, tuple(rewrite.items())))

    def edited(self, name: str, edit: Callable[[bytes], bytes]) -> Self:
        return replace(self, rewrites=(self.rewrites or Rewrites(self.spool, {})).then(name, edit))

    def excerpts(self, part: str, most: int) -> list[Block]:
        """Each comes with what its connection had set, but not with the writes before it."""
        replay = self.replay or Replay(self.digests)
        own = (replace(d, executions=min(most, d.count)) for d in replay.digests if d.id == part)
        drawn = self._drawn(replace(replay, digests=(*own,), all_writes=False, may_repeat=True), 1)
        setting = {each.id for each in self.spool.digests if each.kind == Kind.SESSION}
        found, sessions = dict[bytes, Block](), defaultdict[int, dict[bytes, str]](dict)
        for step in self._steps(drawn.transactions(), 1, replay.now):
            session, sql = sessions[step.connection], step.sql.decode(errors="surrogateescape")
            if step.digest == part and step.weight:
                found[step.sql] = alone(part, sql, session.values())
            elif step.digest in setting or not (step.digest or step.prepared or not sql):
                session[sql_text.without_literals(step.sql)] = sql
        return list(found.values())

    @property
    def rewritten(self) -> Mapping[str, str]:
        return self.rewrites.statements if self.rewrites else {}

    def _drawn(self, replay: Replay, seed: int, *, by_cost: bool = True) -> "Draw":
        with _DRAWING:
            return _drawn(self.spool, replay, seed, by_cost)

    def replaying(self, replay: Replay) -> Self:
        return replace(self._with(replay.catalogue), replay=replay)

    def knowing(self, catalogues: Sequence[Catalogue]) -> Self:
        return self._with(self.reading.bearing(catalogues))

    def _with(self, catalogue: Catalogue) -> Self:
        found, spool = self.reading.read(catalogue)
        return replace(self, summary=found, spool=spool, catalogue=catalogue)

    @property
    def inner(self) -> tuple[str, ...]:
        left = {name: each.count for name, each in self.summary.digests.items()}
        logged = self.reading.read(Catalogue())[0].digests if self.summary.skipped[INNER] else {}
        return tuple(name for name, each in logged.items() if each.count > left.get(name, 0))

    def rough_seconds(self, threads: int) -> float:
        return 4.0

    def limits(self, threads: int) -> Limits:
        # The server may be behind with closing them.
        return Limits(connections=2 * self.spool.most_connections + 4 * threads)

    def client(self, target: Target, folder: Path, seed: int) -> Client:
        replay = self.replay or Replay(self.digests)
        often = [d for d in replay.digests if d.executions >= WARMED_FROM and not target.cold]
        if target.stepped:  # a few of each digest are enough to count their instructions
            replay = replace(replay, digests=tuple(map(_with_few, replay.digests)))
        drawn = self._drawn(replay, seed, by_cost=not target.stepped)
        # A write cannot be sent once more, so its first execution is its warm-up.
        cold, costly = {each.id for each in often if not each.only_reads}, dict(replay.costly)
        own = _without_firsts(self._steps(drawn.transactions(), seed, replay.now), cold, costly)
        reads = tuple(replace(each, executions=2) for each in often if each.only_reads)
        warm_up: Iterable[Step] = () if replay.may_repeat else _FORGET
        if reads and replay.may_repeat:
            few = self._drawn(Replay(reads), seed + 1, by_cost=False)
            warm_up = self._steps(few.bare(), seed + 1, replay.now)
        return LogClient(target, folder, {each.id: each for each in replay.digests}, warm_up, own)


@functools.lru_cache(maxsize=2)
def _drawn(spool: Spool, replay: Replay, seed: int, by_cost: bool) -> "Draw":
    """Every variant of a round asks for the same."""
    from pipeline.suites.query_log.draw import Draw  # numpy is slow to load

    return Draw(spool, replay, seed, by_cost=by_cost)


def _with_few(facts: DigestFacts) -> DigestFacts:
    most = LIKE_EVENTS * (4 if facts.only_reads else 1)
    return replace(facts, executions=min(facts.executions, most))


def _without_firsts(own: Iterable[Step], cold: set[str], costly: Container[int]) -> Iterator[Step]:
    """The first of each `cold` digest is not timed, unless it is known to be costly."""
    for step in own:
        is_first = step.digest in cold
        cold.discard(step.digest)
        yield step._replace(weight=0) if is_first and step.number not in costly else step
