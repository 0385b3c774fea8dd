"""Changes to a variant or to its SQL, and all that a search measures or asks of them."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar

from pipeline.formats import sql_digest
from pipeline.formats.sql_hints import Hint, hinted
from pipeline.measure.checks.answers import Asking
from pipeline.measure.conditions import CellWork, ReadyVariant
from pipeline.measure.probes import statements
from pipeline.measure.rounds.round import Round, Samples, Script
from pipeline.model.answers import Check, Fault, FaultKind
from pipeline.model.errors import SqldynoError
from pipeline.model.run import Pace
from pipeline.model.sample import Purpose
from pipeline.runner import answers, variants
from pipeline.runner.session import Session
from pipeline.servers import Config, Server
from pipeline.suites.block import Block
from pipeline.suites.sql_cases.repeating import Excerpt
from pipeline.system import files, suspension
from pipeline.system.suspension import Suspended

T = TypeVar("T")
_TRIAL_SECONDS, _CHECK_SECONDS = 0.25, 5.0


class OutOfTime(Exception):
    """Ends a search, which keeps what it has found."""


class Setting(NamedTuple):
    """Of optimizer_switch, each flag is one."""

    name: str
    value: str
    needs_restart: bool = False


class Alteration(NamedTuple):
    kind: Literal["statistics", "index"]
    sql: str


Change = Setting | Alteration | Hint
Changes = tuple[Change, ...]


class Group(NamedTuple):
    """Variants that are measured together, and their work."""

    variants: list[ReadyVariant]
    work: CellWork


def values_of(settings: Sequence[Setting]) -> dict[str, str]:
    values = {each.name: each.value for each in settings}
    flags = [each.value for each in settings if each.name == "optimizer_switch"]
    return values | ({"optimizer_switch": ",".join(flags)} if flags else {})


def quick(pace: Pace) -> Pace:
    """That of a trial, from that of a round."""
    seconds = (
        pace.seconds if pace.repeats else min(pace.seconds, max(_TRIAL_SECONDS, 8 * pace.turn))
    )
    return replace(pace, seconds=seconds, warmup=min(pace.warmup, seconds / 4))


def of_excerpts(work: CellWork, blocks: Mapping[str, Block], time_limit: float) -> CellWork:
    """Each variant repeats its block, on the data of this work."""
    own = {
        name: Excerpt(block, work.workloads[name], work.cell.threads, time_limit)
        for name, block in blocks.items()
    }
    return CellWork(replace(work.cell.unpaced, threads=1), own)


class Trials:
    def __init__(self, session: Session) -> None:
        self.session = session
        # Numbered far from a run's own rounds, for layouts and values that those did not have.
        self._numbers = itertools.count(1_000_001)
        self._configs: dict[object, Config] = {}

    def group(
        self,
        work: CellWork,
        members: Mapping[str, tuple[ReadyVariant, Changes]],
        statement: str = "",
    ) -> Group:
        """By the name that each is to have. Hints go into the statements of that name."""
        found, workloads = [], dict(work.workloads)
        for name, (variant, changes) in members.items():
            found.append(self._changed(variant, name, changes, restarts=bool(work.phase)))
            workloads[name] = work.on(variant)
            if hints := [each for each in changes if isinstance(each, Hint)]:
                edited = workloads[name].edited(statement, functools.partial(hinted, hints=hints))
                workloads[name] = edited or workloads[name]
        return Group(found, replace(work, workloads=workloads))

    def _changed(
        self, variant: ReadyVariant, name: str, changes: Changes, *, restarts: bool
    ) -> ReadyVariant:
        settings = [each for each in changes if isinstance(each, Setting)]
        options = values_of([each for each in settings if each.needs_restart or restarts])
        key = variant.origin, *options.items()
        if options and key not in self._configs:
            planned = next(v for v in self.session.plan.variants if v.name == variant.origin)
            self._configs[key] = variants.reconfigured(planned, variant.installation, options)
        return variant.derived(
            name,
            config=self._configs.get(key, variant.config),
            settings=values_of([each for each in settings if each.name not in options]),
            alterations=tuple(each.sql for each in changes if isinstance(each, Alteration)),
        )

    def measure(
        self,
        group: Group,
        pace: Pace,
        probes: Sequence[str] = (),
        purpose: Purpose = "trial",
        new_warmup: float = 0,
    ) -> Samples:
        """One that a suspension of sqldyno has spoilt is measured again."""
        while True:
            check, number = suspension.watch(), next(self._numbers)
            samples = self.session.measure(
                *group, pace, probes, purpose=purpose, number=number, new_warmup=new_warmup
            )
            try:
                check()
            except Suspended:
                continue
            return samples

    def ask(self, group: Group, question: Callable[[Server], T], purpose: Purpose = "trial") -> T:
        """Of its one variant. In a trial, the question must leave the server as it was."""
        found: list[T] = []

        def script(this: Round, variant: ReadyVariant) -> None:
            with this.server(variant) as server, server.sending("a question"):
                found.append(question(server))

        if purpose != "trial":
            self.session.pool.stop()
        for failed in self.session.measure(*group, None, script=script, purpose=purpose):
            raise SqldynoError(failed.reason or "")
        return found[0]

    def statements_of(self, variant: ReadyVariant, work: CellWork, pace: Pace) -> dict[str, str]:
        """Of a client whose statements are not known: by its digest, the first that it sends."""
        logging = tuple(Setting(*each) for each in statements.SETTINGS.items())
        group = self.group(work, {variant.name: (variant, logging)})
        found = self.measure(group, pace, ["statements"], "profile").found.get(variant.name, {})
        digest, first = sql_digest.Digester(files.decode).of, dict[str, str]()
        for sql in found.get("statements", ()):
            first.setdefault(digest(sql).id, sql.decode(errors="surrogateescape"))
        return first

    def faults(self, group: Group) -> dict[str, Fault]:
        """By variant: how it answers otherwise than the first, on new servers."""
        (session := self.session.among(group.variants)).pool.stop()
        work, failed = group.work, dict[str, Fault]()

        def follow(some: Sequence[ReadyVariant], script: Script) -> None:
            for each in session.measure(some, work, None, script=script):
                failed[each.variant] = Fault(FaultKind.ERROR, "", each.reason or "", each.variant)

        def replay(name: str, asking: Asking) -> Check:
            log = work.workloads[name].as_log
            assert log and log.replay
            return asking.run(list(log.steps(log.replay, 1, bool(asking.others))))

        checker = answers.Checker(session, work, group.variants, follow)
        if work.workload.as_log:
            checker.run(_CHECK_SECONDS, replay)
        else:
            answers.of_examples(checker)
        own = (fault for name in checker.checks for fault in checker.faults(name).values())
        first = group.variants[0].name
        return failed | {
            f.variant: f for f in own if f.kind != FaultKind.ORDER and f.variant != first
        }
