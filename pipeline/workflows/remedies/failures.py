"""Looks for a setting under which a failing statement gives the baseline's answer."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.analysis import halving
from pipeline.formats import sql_digest
from pipeline.measure.checks.connections import Connections
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.answers import Answer
from pipeline.model.errors import SqldynoError
from pipeline.model.remedy import Cure
from pipeline.model.sample import Purpose
from pipeline.runner import trials
from pipeline.runner.trials import Changes, Setting
from pipeline.servers import Server, tunables
from pipeline.suites.block import Block
from pipeline.suites.protocol import Action, Step
from pipeline.system import files
from pipeline.workflows.remedies import ideas, offers, survey
from pipeline.workflows.remedies.confirmation import Confirmation
from pipeline.workflows.remedies.ideas import Family, Idea
from pipeline.workflows.remedies.loss import Loss

_EXCERPTS, _IN_A_TRIAL = 300, 3
_NAME = "remedy"
Excerpt = dict[str, Block]


def answers(
    loss: Loss,
    variant: ReadyVariant,
    excerpts: Sequence[Excerpt],
    changes: Changes = (),
    purpose: Purpose = "trial",
) -> list[Answer]:
    """For each, that of its first statement that fails, or else of its last."""
    digest = sql_digest.Digester(files.decode).of

    def one(connections: Connections, block: Block) -> Answer:
        def steps(action: Action, texts: Sequence[str]) -> list[Step]:
            return [Step(action, 0, sql.encode(errors="surrogateescape")) for sql in texts]

        for step in steps(Action.SET_UP, (*block.session, *block.before)):
            connections.set_up(step)
        own = [connections.answer(s, digest(s.sql)) for s in steps(Action.SEND, block.filled)]
        for step in (*steps(Action.SET_UP, block.after), Step(Action.CLOSE, 0)):
            connections.set_up(step)
        return next((each for each in own if each.error), own[-1])

    def ask(server: Server) -> list[Answer]:
        with contextlib.closing(Connections(server)) as connections:
            return [one(connections, each[variant.name]) for each in excerpts]

    work = trials.of_excerpts(loss.work, excerpts[0], 0)
    return loss.trials.ask(loss.one(variant, work, changes), ask, purpose)


def failing(loss: Loss) -> list[tuple[Excerpt, Answer, Answer]]:
    """The executions that fail on the candidate alone, with the two variants' answers."""
    if not (excerpts := loss.excerpts(_EXCERPTS)):
        return []
    old, new = (answers(loss, each, excerpts) for each in (loss.baseline, loss.candidate))
    return [
        each for each in zip(excerpts, old, new, strict=True) if each[2].error and not each[1].error
    ]


def cure(loss: Loss, budget: float) -> Cure:
    ends = loss.trials.session.waited + budget
    if not (found := failing(loss)):
        note = (
            "No remedy was looked for, as no statement could be found that fails when sent alone."
        )
        return Cure(remedy_notes=(note,))
    (blocks, _, failed), session = found[0], loss.trials.session
    found = [each for each in found if each[2].code == failed.code]
    sql = loss.shown("; ".join(blocks[loss.candidate.name].statements))
    cure = Cure(cured_case=loss.comparison.case, cured_statement=sql, error=failed.error)

    @functools.cache
    def cured(changes: Changes, purpose: Purpose = "trial") -> float:
        own = found[: _IN_A_TRIAL if purpose == "trial" else None]
        try:
            now = answers(loss, loss.candidate, [each[0] for each in own], changes, purpose)
        except SqldynoError:
            return 0
        return sum(_is_alike(old, new) for (_, old, _), new in zip(own, now, strict=True)) / len(
            own
        )

    seen = survey.take(loss, trials.of_excerpts(loss.work, blocks, 0), {})
    families = list(_families(seen, failed))
    for number, family in enumerate(families):
        session.conditions.progress.status(f"Trying {family.title}")
        for idea in family.ideas:
            if session.waited > ends:
                return replace(cure, untried=tuple(each.title for each in families[number:]))
            if cured(idea.changes) == 1:
                few = halving.fewest(idea.changes, lambda some: cured((*some,)) == 1)
                if few and (share := cured((*few,), "measure")):
                    others = Confirmation(loss, {_NAME: (*few,)}, "", [_NAME], ends, budget)
                    writes = blocks[loss.candidate.name].writes
                    return _offered(cure, others, Idea((*few,), idea.why), share, writes=writes)
        cure = replace(cure, ruled_out=(*cure.ruled_out, family.title))
    return cure


def _is_alike(old: Answer, new: Answer) -> bool:
    """In any order, which may be left to the server."""
    return not new.error and old.rows[:2] == new.rows[:2]


def _families(seen: survey.Survey, failed: Answer) -> Iterator[Family]:
    variables, why = seen.variables[1], f"It is a known cause of error {failed.code}."
    own = [each for each in tunables.known().values() if failed.code in each.errors]
    own += [each for each in ideas.named_in(failed.error, variables) if each not in own]
    limits = [idea for each in own for idea in ideas.of_tunable(each, variables, why)]
    modes = variables.get("sql_mode", "").split(",")
    fewer = (",".join(mode for mode in modes if mode != lost) for lost in modes)
    without = [Idea((Setting("sql_mode", each),), "It has one mode less.") for each in fewer]
    flags = [Idea((flag,), "It changes the plan.") for flag in seen.flags]
    found = (
        Family(f"other values of {', '.join(each.name for each in own)}", limits),
        Family("sql_mode without each of its modes", without),
        ideas.differing(seen),
        Family(f"each of {len(flags)} optimizer_switch flags", flags),
    )
    return (family for family in found if family.ideas)


def _offered(cure: Cure, others: Confirmation, idea: Idea, share: float, *, writes: bool) -> Cure:
    """A setting that bears on answers is offered if all the answers stay as they were. But a write
    may then store something else, as it does outside the strict modes."""
    remedy, loss = offers.offer(idea, "", (share, share, share), 1), others.loss
    if (price := offers.price(idea.changes)) and (writes or price != "answers"):
        return replace(cure, causes=(replace(remedy, kind=price),))
    if _NAME in loss.trials.faults(others.group(loss.work.cell, [_NAME])):
        return replace(cure, causes=(replace(remedy, kind="answers"),))
    others.run(of_the_loss=False)
    remedy = replace(others.with_effects(_NAME, remedy), whole=None)
    return replace(cure, remedies=(remedy,), ruled_out=())
