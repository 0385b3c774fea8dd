"""One case of a folder of SQL, which is executed again and again with its answer checked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pipeline.model.run import CHARSET
from pipeline.servers.dialect import FEATURES
from pipeline.suites.block import Block
from pipeline.suites.protocol import SAME_EVENTS, Command, Counting, Example, Target
from pipeline.suites.scenario.workload import loading
from pipeline.suites.sql_cases.client import Answer
from pipeline.suites.sql_cases.repeating import Repeating
from pipeline.system import files

# What the answers depend on, whatever the server's defaults are.
SESSION = (
    "SET NAMES utf8mb4 COLLATE utf8mb4_general_ci",
    "SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
    "time_zone = '+00:00', div_precision_increment = 4, group_concat_max_len = 1000000",
)
_COLLATIONS = {"latin1": "latin1_swedish_ci", "utf8mb4": "utf8mb4_general_ci"}
OPTIONS = frozenset({"scale", "time_limit"})


def lacking(needs: Iterable[str], target: Target) -> str | None:
    """What of these the server or its engine does not have, in words."""
    for need in needs:
        if need == "innodb" and target.engine != need:
            return "it needs InnoDB"
        if need == "transactions" and not target.transactional:
            return f"it needs transactions, and {target.engine} has none"
        if need in FEATURES and target.dialect and (reason := target.dialect.lacks(need)):
            return reason
    return None


@dataclass(frozen=True)
class Data:
    """The tables that all cases of a suite share."""

    blocks: tuple[Block, ...]
    rough_bytes: int
    # Of the tables that name none.
    charset: str
    # Writes files of INSERT statements into a folder. They are sent after the first block.
    rows: Callable[[Path], Sequence[Path]] = lambda folder: ()
    # The versions of the programs that it needs.
    tools: Callable[[], dict[str, str]] = dict

    @cached_property
    def key(self) -> str:
        blocks = [(block.needs, block.statements) for block in self.blocks]
        return files.key_of(self.rough_bytes, self.charset, blocks)

    @property
    def _opening(self) -> tuple[str, ...]:
        collation = _COLLATIONS[self.charset]
        return (*SESSION, f"ALTER DATABASE CHARACTER SET {self.charset} COLLATE {collation}")

    def command(self, target: Target, folder: Path) -> Command:
        first, *rest = (b.statements for b in self.blocks if not lacking(b.needs, target))
        later = (statement for statements in rest for statement in statements)
        return loading(target, (*self._opening, *first, *self.rows(folder), *later), folder)

    def statements(self, needs: Sequence[str]) -> list[str]:
        """For a server that has these features."""
        first, *rest = (
            b.statements for b in self.blocks if {*b.needs} <= {*needs, "innodb", "transactions"}
        )
        rows = [f"-- The rows come from {name}." for name in self.tools()]
        return [*self._opening, *first, *rows, *(sql for statements in rest for sql in statements)]


@dataclass(frozen=True)
class SqlCase(Repeating):
    suite: str
    block: Block
    data: Data
    options: dict[str, str]
    scale: float
    # Of one execution.
    time_limit: float
    # For which it is repeated in a round, unless --time says otherwise.
    min_seconds: float = 0
    group: str = ""
    # None where only the variants' answers can be compared with each other.
    expected: Answer | None = None
    own_defaults: Mapping[str, object] = field(default_factory=dict)
    known_options = OPTIONS
    counting = Counting(SAME_EVENTS)

    @property
    def threads(self) -> tuple[int, ...]:
        """Two clients would write the same rows."""
        return (1,) if self.writes else ()

    @property
    def defaults(self) -> Mapping[str, object]:
        return {"threads": 1, **self.own_defaults}

    @property
    def data_bytes(self) -> int:
        return self.data.rough_bytes

    @cached_property
    def facts(self) -> dict[str, str]:
        sizes = {"scale": f"{self.scale:g}", "time_limit": f"{self.time_limit:g}s"}
        work = files.key_of(astuple(self.block)[2:], self.data.key, sizes)
        return {**sizes, CHARSET: self.data.charset, "work": work[:8]}

    def tool_versions(self) -> dict[str, str]:
        return super().tool_versions() | self.data.tools()

    def skip_reason(self, target: Target) -> str | None:
        return lacking(self.block.needs, target)

    def examples(self) -> Sequence[Example]:
        """None is marked as a read to compare, as its client keeps the rows in every round."""
        if self.writes or self.block.values:
            return ()
        return [Example(self.case, sql, False, self.session) for sql in self.block.statements]

    @property
    def session(self) -> tuple[str, ...]:
        return (*SESSION, *self.block.session)

    @property
    def set_up(self) -> Sequence[str]:
        return self.data.statements(self.block.needs)

    def excerpts(self, part: str, most: int) -> Sequence[Block]:
        return [replace(self.block, session=self.session)]

    def data_key(self, threads: int) -> object:
        return self.data.key

    def prepare(self, target: Target, folder: Path) -> Command:
        return self.data.command(target, folder)
