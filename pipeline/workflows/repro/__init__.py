"""Makes the smallest file of SQL that shows a run's loss or failure, and verifies it."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from pipeline.analysis import Comparison
from pipeline.formats.withholder import Withholder
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.remedy import Cure
from pipeline.model.reproduction import Outcome, Reproduction
from pipeline.model.run import Run
from pipeline.model.server_names import ServerNames
from pipeline.reports import phrases
from pipeline.results import folder as runs
from pipeline.runner import trials
from pipeline.runner.manifest import reopened
from pipeline.runner.trials import Trials
from pipeline.servers import Server
from pipeline.servers.connection import Client
from pipeline.suites.block import Block
from pipeline.system.queue import reserve_machine
from pipeline.workflows import remedies
from pipeline.workflows.explain import CellChoice, choose
from pipeline.workflows.remedies import failures
from pipeline.workflows.remedies.loss import Loss, fails, main_part
from pipeline.workflows.repro import disguise, original, plain_client
from pipeline.workflows.repro.original import Original
from pipeline.workflows.repro.plain_client import PlainClient
from pipeline.workflows.repro.script import Script
from pipeline.workflows.repro.shrinking import HALF, Shown, Shrinker
from pipeline.workflows.repro.verification import Verification, Verifier, with_options

T = TypeVar("T")
BUDGET_SECONDS = 180.0
# Of the budget: when the search for the statement ends, its shrinking on the run's data, that of
# the script, and that of the options.
_FOR_EXCERPTS, _FOR_TRIMMING, _FOR_SHRINKING, _FOR_OPTIONS = 0.1, 0.35, 0.75, 0.9
# Made-up data begins with so many rows in its largest table, and grows by this factor, up to so
# many times the real size.
_FIRST_ROWS, _GROWTH, _MOST_SCALE, _MOST_ROWS = 300, 10**0.5, 4, 5_000_000


def reproduce(
    folder: Path,
    progress: Progress,
    choice: CellChoice,
    *,
    real_data: bool = False,
    budget: float = BUDGET_SECONDS,
    skip_queue: bool = False,
) -> Reproduction:
    """With `real_data`, the file may hold the user's own rows and literals."""
    runs.refuse_running(folder)
    run = runs.read(folder).run()
    (comparison,) = choose(run, replace(choice, losses=True), progress)
    if not fails(run, comparison):
        comparison = main_part(run, comparison)
    with (
        reserve_machine("a reproduction", progress, skip=skip_queue),
        reopened(folder, progress) as session,
    ):
        loss = Loss(Trials(session), run, comparison)
        with progress.stage() as stage:
            stage.expect(budget, at_most=True)
            maker = _Maker(loss, session.waited, budget, hides=not (real_data or loss.is_shipped))
            verified = maker.make()
        cure = _stored_cure(run, comparison) or remedies.find(
            session, run, comparison, remedies.BUDGET_SECONDS
        )
    return maker.described(verified, cure)


def _stored_cure(run: Run, c: Comparison) -> Cure | None:
    own = (e for e in run.explanations if (e.cured_case, e.candidate) == (c.case, c.candidate))
    return next((e for e in own if replace(e.cell, case=c.case) == c.cell), None)


@dataclass
class _Maker:
    loss: Loss
    # By the session's clock.
    began: float
    budget: float
    hides: bool
    _block: Block = field(init=False)

    def _is_past(self, share: float) -> bool:
        return self.loss.trials.session.waited > self.began + share * self.budget

    def make(self) -> Verification:
        loss, session = self.loss, self.loss.trials.session
        self._find_block()
        self._length = len(statement := disguise.tidied("; ".join(self._block.filled), ()))
        if not self._block.writes:
            self._block = replace(self._block, statements=(self._trimmed(statement),), values=())
        session.conditions.progress.status("Reading how the data is spread")
        other = self._read(loss.candidate, lambda client: original.schema(client, self._block))
        found = self._read(
            loss.baseline, lambda c: Original(c, self._block, other, hides=self.hides)
        )
        verifier = Verifier(session, (loss.baseline, loss.candidate), loss.factor, self._code)
        steps = self._shrunk(found, verifier)
        if steps[0].share < HALF:
            return verifier.verify(steps[0].script, verifier.options)
        options = verifier.fewest_options(steps[-1].script, lambda: self._is_past(_FOR_OPTIONS))
        verified = verifier.verify(steps[-1].script, options)
        # A try that was lucky leaves a script that is too small.
        roomy = [each for each in steps if each.share >= 0.9 * min(steps[0].share, 1)]
        for step in dict.fromkeys([steps[-1], roomy[-1], steps[0]]):
            if not verified.holds:
                verified = verifier.verify(step.script, verifier.options)
        return verified

    def _find_block(self) -> None:
        """With the error's code if it fails, and else with the candidate's time."""
        loss, self._code, self._milliseconds, self._lost_ms = self.loss, 0, 1.0, 0.0
        loss.trials.session.conditions.progress.status("Looking for the statement")
        blocks: Mapping[str, Block] = {}
        if fails(loss.run, loss.comparison):
            for own, _, answer in failures.failing(loss)[:1]:
                blocks, self._code = own, answer.code
        elif worst := loss.worst(loss.some_excerpts(), _FOR_EXCERPTS * self.budget):
            blocks, self._milliseconds = worst.blocks, worst.candidate
            self._lost_ms = worst.candidate - worst.baseline
        if not blocks:
            raise SqldynoError(
                f"No statement of {loss.comparison.case} was found to show it when sent alone.",
                "`sqldyno report --format bundle` writes all of the run for others to repeat.",
            )
        if len({*blocks.values()}) > 1 or loss.baseline.dumps != loss.candidate.dumps:
            raise InputError(
                "The two variants differ in their SQL or their data, so one file cannot show both.",
                "A reproduction is for two servers, or for one with two sets of options.",
            )
        self._block, self._work = (
            blocks[loss.baseline.name],
            trials.of_excerpts(loss.work, blocks, 0),
        )

    def _read(self, variant: ReadyVariant, read: Callable[[Client], T]) -> T:
        """From the run's data."""

        def ask(server: Server) -> T:
            with original.reading(server, self._block) as client:
                return read(client)

        return self.loss.trials.ask(self.loss.one(variant, self._work), ask)

    def _shrinker(self, clients: Sequence[PlainClient], share: float) -> Shrinker:
        progress, is_late = (
            self.loss.trials.session.conditions.progress,
            partial(self._is_past, share),
        )
        return Shrinker(clients, self.loss.factor, self._lost_ms, self._code, is_late, progress)

    def _trimmed(self, statement: str) -> str:
        """On the run's data. The less is left of it, the less the made-up data has to match."""
        loss, pair = self.loss, (self.loss.baseline, self.loss.candidate)
        script = Script((), (), self._block.session, statement, milliseconds=self._milliseconds)

        def on(*servers: Server) -> str:
            if len(servers) < len(pair):
                return loss.trials.ask(
                    loss.one(pair[len(servers)], self._work), partial(on, *servers)
                )
            clients = [
                PlainClient(*each, has_data=True) for each in zip(servers, pair, strict=True)
            ]
            shrinker = self._shrinker(clients, _FOR_TRIMMING)
            if shrinker.grow([script]).share >= HALF:
                shrinker.shrink_statement()
            return shrinker.steps[-1].script.statement

        return on()

    def _shrunk(self, found: Original, verifier: Verifier) -> Sequence[Shown]:
        (session := self.loss.trials.session).pool.stop()
        pair = [with_options(variant, verifier.options) for variant in verifier.pair]
        with plain_client.on_new_servers(session, pair) as clients:
            shrinker, best = self._shrinker(clients, _FOR_SHRINKING), None
            for scripts in self._sources(found):
                first = shrinker.grow(scripts)
                best = max(best or first, first, key=lambda each: each.share)
                if best.share >= 1.2 * HALF:
                    break
            assert best
            shrinker.steps = [best]
            if best.share >= HALF:
                shrinker.shrink()
        return shrinker.steps

    def _sources(self, found: Original) -> Iterator[Iterable[Script]]:
        """Of data. Each is tried only if those before it have not shown the loss."""
        is_failure = bool(self._code)
        yield _growing(found, outliers=is_failure)
        if found.made_up(1, outliers=True) != found.made_up(1, outliers=False):
            yield _growing(found, outliers=not is_failure)
        if found.most_rows and not self.hides:
            yield [self._read(self.loss.baseline, found.real)]

    def described(self, verified: Verification, cure: Cure | None) -> Reproduction:
        loss, run, withholder = self.loss, self.loss.run, Withholder()
        baseline, candidate = (
            Outcome(
                run.variant(variant.name),
                tuple(map(withholder.argument, variant.config.options)),
                time,
                reply.error,
                plan,
            )
            for variant, time, reply, plan in zip(
                verified.pair, verified.times, verified.replies, verified.plans, strict=True
            )
        )
        fields = (each for table in verified.script.tables for each in table.fields)
        return Reproduction(
            run.id,
            loss.comparison.case,
            phrases.outcome(loss.comparison),
            verified.script.text(),
            verified.script.statement,
            baseline,
            candidate,
            verified.holds,
            None if self._code else loss.factor,
            verified.factor,
            self._length,
            has_real_data=any(isinstance(each.values, tuple) for each in fields),
            could_try_real_data=self.hides,
            machine=phrases.joined(run.machine.get("cpu"), f"{run.machine.get('cores')} cores"),
            culprit=ServerNames(run).text(run.history.verdict) if run.history else "",
            cure=cure,
        )


def _growing(found: Original, *, outliers: bool) -> Iterator[Script]:
    """The real size is among them."""
    rows = found.most_rows or 1
    scales = (_GROWTH**power for power in itertools.count(-20))
    possible = itertools.takewhile(lambda s: s <= _MOST_SCALE and s * rows <= _MOST_ROWS, scales)
    earlier = None
    for scale in (each for each in possible if each * rows >= min(_FIRST_ROWS, 0.99 * rows)):
        if earlier != (earlier := found.made_up(round(scale, 6), outliers=outliers)):
            yield earlier
