"""Makes the smallest file of SQL that shows a run's loss or failure, and verifies it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.analysis import Comparison
from pipeline.formats.withholder import Withholder
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.remedy import Cure
from pipeline.model.reproduction import Outcome, Reproduction
from pipeline.model.run import Run
from pipeline.reports import phrases
from pipeline.results import folder as runs
from pipeline.runner import trials
from pipeline.runner.manifest import reopened
from pipeline.runner.trials import Trials
from pipeline.servers import Server
from pipeline.suites.block import Block
from pipeline.system.queue import reserve_machine
from pipeline.workflows import remedies
from pipeline.workflows.explain import CellChoice, choose
from pipeline.workflows.remedies import failures
from pipeline.workflows.remedies.loss import Loss, fails, main_part
from pipeline.workflows.repro import original, plain_client
from pipeline.workflows.repro.original import Original
from pipeline.workflows.repro.script import Script
from pipeline.workflows.repro.shrinking import HALF, Shown, Shrinker
from pipeline.workflows.repro.verification import Verification, Verifier, with_options

BUDGET_SECONDS = 180.0
# Of the budget: when the search for the statement ends, the shrinking, and that of the options.
_FOR_EXCERPTS, _FOR_SHRINKING, _FOR_OPTIONS = 0.1, 0.75, 0.9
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

    def _is_past(self, share: float) -> bool:
        return self.loss.trials.session.waited > self.began + share * self.budget

    def make(self) -> Verification:
        loss, session = self.loss, self.loss.trials.session
        blocks, self._code = self._excerpt()
        self._work = trials.of_excerpts(loss.work, blocks, 0)
        self._block = block = blocks[loss.baseline.name]
        if blocks[loss.candidate.name] != block or loss.baseline.dumps != loss.candidate.dumps:
            raise InputError(
                "The two variants differ in their SQL or their data, so one file cannot show both.",
                "A reproduction is for two servers, or for one with two sets of options.",
            )
        session.conditions.progress.status("Reading how the data is spread")
        other = loss.trials.ask(loss.one(loss.candidate, self._work), self._schema)

        def read(server: Server) -> Original:
            with original.reading(server, block) as client:
                return Original(client, block, other, hides=self.hides)

        found = loss.trials.ask(loss.one(loss.baseline, self._work), read)
        verifier = Verifier(session, (loss.baseline, loss.candidate), loss.factor, self._code)
        steps = self._shrunk(found, verifier)
        self._length = len(steps[0].script.statement)
        script, options = steps[-1].script, verifier.options
        if steps[-1].share >= HALF:
            options = verifier.fewest_options(script, lambda: self._is_past(_FOR_OPTIONS))
        verified = verifier.verify(script, options)
        # A try that was lucky leaves a script that is too small.
        roomy = [each for each in steps if each.share >= 0.9 * min(steps[0].share, 1)]
        for step in (
            dict.fromkeys([steps[-1], *roomy[-1:], steps[0]]) if steps[0].share >= HALF else ()
        ):
            if not verified.holds:
                verified = verifier.verify(step.script, verifier.options)
        return verified

    def _schema(self, server: Server) -> original.Schema:
        with original.reading(server, self._block) as client:
            return original.schema(client, self._block)

    def _excerpt(self) -> tuple[dict[str, Block], int]:
        """Also the error's code, if it fails."""
        loss = self.loss
        loss.trials.session.conditions.progress.status("Looking for the statement")
        if fails(loss.run, loss.comparison):
            for blocks, _, answer in failures.failing(loss)[:1]:
                return blocks, answer.code
        elif worst := loss.worst(loss.some_excerpts(), _FOR_EXCERPTS * self.budget):
            return dict(worst.blocks), 0
        raise SqldynoError(
            f"No statement of {loss.comparison.case} shows that when it is sent alone.",
            "`sqldyno report --format bundle` writes all of the run for others to repeat.",
        )

    def _shrunk(self, found: Original, verifier: Verifier) -> Sequence[Shown]:
        loss, session = self.loss, self.loss.trials.session
        session.pool.stop()
        pair = [with_options(variant, verifier.options) for variant in verifier.pair]
        with plain_client.on_new_servers(session, pair) as clients:
            shrinker = Shrinker(
                clients,
                factor=loss.factor,
                code=self._code,
                is_late=lambda: self._is_past(_FOR_SHRINKING),
                progress=session.conditions.progress,
            )
            first = shrinker.grow(_growing(found))
            if first.share < 1.2 * HALF and not self.hides and found.most_rows:
                steps, real = shrinker.steps, self._with_real_rows(found)
                if shrinker.grow([real]).share < first.share:
                    shrinker.steps = steps
            if shrinker.steps[0].share >= HALF:
                shrinker.shrink()
        return shrinker.steps

    def _with_real_rows(self, found: Original) -> Script:
        def read(server: Server) -> Script:
            with original.reading(server, self._block) as client:
                return found.real(client)

        return self.loss.trials.ask(self.loss.one(self.loss.baseline, self._work), read, "profile")

    def described(self, verified: Verification, cure: Cure | None) -> Reproduction:
        loss, run, withholder = self.loss, self.loss.run, Withholder()
        baseline, candidate = (
            Outcome(
                next(facts for facts in run.variants if facts.name == variant.name),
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
            has_real_data=any(not isinstance(each.values, str) for each in fields),
            could_try_real_data=self.hides,
            machine=phrases.joined(run.machine.get("cpu"), f"{run.machine.get('cores')} cores"),
            culprit=run.history.verdict if run.history else "",
            cure=cure,
        )


def _growing(found: Original) -> Iterator[Script]:
    """The real size is among them."""
    rows = found.most_rows or 1
    scales = (_GROWTH**power for power in itertools.count(-20))
    possible = itertools.takewhile(lambda s: s <= _MOST_SCALE and s * rows <= _MOST_ROWS, scales)
    earlier = None
    for scale in (each for each in possible if each * rows >= min(_FIRST_ROWS, 0.99 * rows)):
        if earlier != (earlier := found.made_up(round(scale, 6))):
            yield earlier
