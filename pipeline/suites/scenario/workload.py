"""One step of a scenario as a case: its data, limits and commands."""

import itertools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pipeline.formats import sql_kinds
from pipeline.model.metrics import AT_A_RATE
from pipeline.servers import Limits
from pipeline.suites import protocol
from pipeline.suites.protocol import (
    LIKE_EVENTS,
    MIXED_EVENTS,
    Action,
    Client,
    Command,
    Counting,
    Example,
    Target,
)
from pipeline.suites.scenario import identity, lua, statements
from pipeline.suites.scenario.model import Load, Preparation, Query, Rows, Step
from pipeline.suites.sysbench.driver import Rated
from pipeline.suites.sysbench.meter import SysbenchClient
from pipeline.system import files, packed, paths

# So many sets of values are tried for the plans, and when the variants' answers are compared.
_EXAMPLES, _QUESTIONS = 5, 50
# In that comparison, NOW() and RAND() are the same on every variant.
_SAME_CHANCE, _STARTED = "SET timestamp = %d, rand_seed1 = %d, rand_seed2 = 1", int(time.time())
_BYTES_PER_EVENT = 200
_EVENTS_PER_SECOND = 20_000
# Of finite work with more events, only the instructions of the first ones are counted.
_COUNTED_WHOLE = 256


class WithVariables(protocol.Usual):
    """The workload of a file whose variables are its options."""

    values: dict[str, str]

    @property
    def known_options(self) -> frozenset[str]:
        return frozenset(self.values)

    @property
    def variables(self) -> frozenset[str]:
        return self.known_options


@dataclass(frozen=True)
class Scenario(Rated, WithVariables):
    suite: str
    step: Step
    preparation: Preparation
    files: tuple[Path, ...] = ()
    # Every variable with its value, and those of them that the request gave.
    values: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    own_defaults: dict[str, object] = field(default_factory=dict)

    @property
    def defaults(self) -> dict[str, object]:
        return self.own_defaults

    @property
    def case(self) -> str:
        return self.step.name

    @property
    def metric(self) -> str:
        return AT_A_RATE if self.rate else "seconds" if self.step.count else "qps"

    @property
    def writes(self) -> bool:
        return self.step.writes or not all(
            sql_kinds.leaves_data(sql) for group in self.step.groups for sql in group.session
        )

    @property
    def finite(self) -> bool:
        return self.step.finite

    @property
    def min_seconds(self) -> float | None:
        return self.step.seconds

    @property
    def threads(self) -> tuple[int, ...]:
        return (self._clients(0),) if all(group.threads for group in self.step.groups) else ()

    @cached_property
    def facts(self) -> dict[str, str]:
        work = files.key_of(identity.text(self.step), identity.text(self.preparation))
        return {**self.values, "work": work[:8]}

    @property
    def data_bytes(self) -> int:
        loaded = sum(2 * part.rows.size for part in self.preparation if isinstance(part, Load))
        steps = [part for part in (*self.preparation, self.step) if isinstance(part, Step)]
        return loaded + sum((s.count or 0) * _BYTES_PER_EVENT for s in steps if s.writes)

    @property
    def counting(self) -> Counting:
        is_short = self.finite and self._events(1) <= _COUNTED_WHOLE
        least = MIXED_EVENTS if len(self.step.queries) > 1 else LIKE_EVENTS
        return Counting(math.inf if is_short else least, lua.part_names(self.step))

    @property
    def set_up(self) -> list[str]:
        def text(part: str | Load | Step) -> str:
            if isinstance(part, Load):
                return f"-- The scenario loads rows into {part.table}."
            return part if isinstance(part, str) else f"-- The scenario runs its step {part.name}."

        return list(map(text, self.preparation))

    def rough_seconds(self, threads: int) -> float:
        return self._events(threads) / (self.rate or _EVENTS_PER_SECOND)

    def _events(self, threads: int) -> float:
        """Of finite work."""
        in_rounds = sum(
            (group.rounds or 0) * (group.threads or threads) * query.weight
            for group in self.step.groups
            for query in group.queries
            if isinstance(query, Query)
        )
        return self.step.count or in_rounds

    def _clients(self, threads: int) -> int:
        return sum(group.threads or threads for group in self.step.groups)

    def limits(self, threads: int) -> Limits:
        clients = self._clients(threads)
        each = sum(len(query.statements) for query in self.step.queries)
        # The server may still be closing a client's last connection when its next one comes.
        return Limits(clients * (3 if self.step.reconnect else 1), clients * each)

    def skip_reason(self, target: Target) -> str | None:
        if self.step.transaction and not target.transactional:
            return f"the step asks for transactions, and {target.engine} has none"
        return None

    def examples(self) -> list[Example]:
        found = (
            Example(name, sql, False, (*group.session, *before))
            for group in self.step.groups
            for query in group.queries
            if isinstance(query, Query)
            for seed in range(_EXAMPLES if query.draws else 1)
            for name, sql, before in self._statements(query, seed)
        )
        return list(dict.fromkeys(found))

    def questions(self) -> protocol.Questions:
        """Each connection goes through the queries of its group once, with values of its own."""
        step, steps = self.step, []
        count = _QUESTIONS if any(query.draws for query in step.queries) else 2
        seeds = range(min(count, step.count or count))
        for number, (seed, group) in enumerate(itertools.product(seeds, step.groups)):
            sent = [("", _SAME_CHANCE % (_STARTED, seed)), *(("", sql) for sql in group.session)]
            for query in (each for each in group.queries if isinstance(each, Query)):
                # An empty step keeps the others in their places, if a variable sets `transaction`.
                sent += [("", "BEGIN" * step.transaction)]
                sent += [(name, sql) for name, sql, _ in self._statements(query, seed)]
                sent += [("", "COMMIT" * step.transaction)]
            for name, sql in (*sent, ("", "COMMIT")):
                action = Action.SEND if name else Action.SET_UP
                text = sql.encode(errors="surrogateescape")
                steps.append(protocol.Step(action, number, text, name))
            steps.append(protocol.Step(Action.CLOSE, number))
        return protocol.Questions(steps, step.generators)

    def edited(self, name: str, edit: Callable[[bytes], bytes]) -> "Scenario":
        def of(query: Query | float) -> Query | float:
            if not isinstance(query, Query):
                return query
            names = (own for own, _, _ in self._statements(query, 0))
            each = zip(names, query.statements, strict=True)
            own = (statements.edited(old, edit) if its == name else old for its, old in each)
            return replace(query, statements=tuple(own))

        groups = (replace(each, queries=(*map(of, each.queries),)) for each in self.step.groups)
        return replace(self, step=replace(self.step, groups=tuple(groups)))

    def _statements(self, query: Query, seed: int) -> Iterator[tuple[str, str, list[str]]]:
        """Each with its name, and with those that its event sends before it."""
        filled = self.step.filled(query, seed)
        for index, sql in enumerate(filled):
            which = f", statement {index + 1}" * (len(filled) > 1)
            yield (query.name or self.case) + which, sql, filled[:index]

    def data_key(self, threads: int) -> object:
        return files.key_of(identity.text(self.preparation))

    def prepare(self, target: Target, folder: Path) -> Command | None:
        return loading(target, self.preparation, folder) if self.preparation else None

    def client(self, target: Target, folder: Path, seed: int) -> Client:
        script = lua.Compiler(folder).measuring(self.step, target.threads)
        target = replace(target, threads=self._clients(target.threads))
        parts = lua.part_names(self.step)
        return SysbenchClient(
            script, target, folder, seed, parts, finite=self.finite, rate=self.rate
        )


def loading(
    target: Target, preparation: Sequence[str | Load | Step | Path], folder: Path
) -> Command:
    """A path is that of a file with a statement on each line."""
    return lua.Compiler(folder).preparing(preparation).against(target, "prepare", folder)


def data_file(name: str, folders: Sequence[Path]) -> Rows | None:
    """A file that is not at its path may lie in the first folder, as it does after travelling."""
    path = paths.expand(name)
    places = [
        *(packed.named_in(folder / "file", path) for folder in folders),
        folders[0] / path.name,
    ]
    found = next((place for place in places if os.path.isfile(place)), None)  # noqa: PTH113
    return Rows(found, files.sha256(found)) if found else None


def with_charset(step: Step) -> Step:
    """Clients differ in their default character set, so text beyond ASCII names its own."""
    if identity.text(step).isascii():
        return step
    groups = (
        replace(group, session=("SET NAMES utf8mb4", *group.session)) for group in step.groups
    )
    return replace(step, groups=tuple(groups))
