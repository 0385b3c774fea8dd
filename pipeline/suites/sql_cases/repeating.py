"""Work that executes one block again and again: a suite's case, or an excerpt of any work."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from pipeline.formats import result_rows
from pipeline.servers import Limits
from pipeline.suites.block import Block
from pipeline.suites.protocol import Client, Command, Target, Workload
from pipeline.suites.sql_cases.client import Answer, CaseClient
from pipeline.suites.sysbench.driver import Driven

_NO_LIMIT = 10**9
_QUERY = re.compile(r"\(|(SELECT|WITH)\b")


class Repeating(Driven):
    block: Block
    # Of one execution.
    time_limit: float
    expected: Answer | None
    metric = "latency_avg_ms"
    finite = True
    self_paced = True

    @property
    def case(self) -> str:
        return self.block.name

    @property
    def writes(self) -> bool:
        return self.block.writes

    @property
    def starts_programs(self) -> bool:
        return self.block.parallel

    @property
    def waits(self) -> bool:
        return self.block.waits

    @property
    def session(self) -> tuple[str, ...]:
        return self.block.session

    def limits(self, threads: int) -> Limits:
        # The server may still be closing a client's last connection when its next one comes.
        return Limits(connections=3 * threads + 2, prepared_statements=threads)

    def edited(self, name: str, edit: Callable[[bytes], bytes]) -> Workload:
        own = (edit(sql.encode(errors="surrogateescape")) for sql in self.block.statements)
        statements = tuple(sql.decode(errors="surrogateescape") for sql in own)
        block = replace(self.block, statements=statements)
        return cast(Workload, replace(cast(Any, self), block=block))

    def client(self, target: Target, folder: Path, seed: int) -> Client:
        plan = self._plan | {"seconds": target.seconds or self.min_seconds}
        if target.stepped:
            plan |= {"seconds": 0, "time_limit": _NO_LIMIT}
        return CaseClient(target, folder, plan, self._rule, self.expected, writes=self.writes)

    @cached_property
    def _rule(self) -> result_rows.Rule:
        """Its author has seen to it that nothing in its rows is the server's own."""
        return replace(
            result_rows.rule(self.block.filled[0].encode(errors="replace")),
            count=True,
            content=True,
        )

    @cached_property
    def _plan(self) -> dict[str, object]:
        """What runner.lua carries out."""
        block, first = self.block, self.block.filled[0]
        is_query = bool(_QUERY.match(first))
        return {
            **{key: getattr(block, key) for key in ("other", "before", "statements", "after")},
            **{key: getattr(block, key) for key in ("protocol", "values", "counts_only")},
            "session": self.session,
            # sysbench cannot read the rows of a prepared statement, but only count them.
            "check": block.check or ((first,) if block.values else ()),
            "explain": f"EXPLAIN FORMAT=TRADITIONAL {first}" if is_query else None,
            "time_limit": self.time_limit,
        }


@dataclass(frozen=True)
class Excerpt(Repeating):
    """It has the data of the work that it is from, as that is with so many `threads`."""

    block: Block
    whole: Workload
    whole_threads: int
    time_limit: float
    expected = None

    @property
    def suite(self) -> str:
        return self.whole.suite

    @property
    def options(self) -> dict[str, str]:
        return self.whole.options

    @property
    def known_options(self) -> frozenset[str]:
        return self.whole.known_options

    @property
    def facts(self) -> dict[str, str]:
        return self.whole.facts

    @property
    def data_bytes(self) -> int:
        return self.whole.data_bytes

    @property
    def has_own_data(self) -> bool:
        return self.whole.has_own_data

    def data_key(self, threads: int) -> object:
        return self.whole.data_key(self.whole_threads)

    def prepare(self, target: Target, folder: Path) -> Command | None:
        return self.whole.prepare(replace(target, threads=self.whole_threads), folder)
