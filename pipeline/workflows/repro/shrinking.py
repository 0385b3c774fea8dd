"""Takes from a script all that its loss does not need."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

from pipeline.analysis import halving
from pipeline.formats import sql_shrinking, sql_text
from pipeline.model.progress import Progress
from pipeline.runner.trials import OutOfTime
from pipeline.workflows.repro import plain_client
from pipeline.workflows.repro.plain_client import PlainClient
from pipeline.workflows.repro.script import MadeTable, Script

# Shares of the run's loss. A script must show the first when it is verified. It is shrunk only as
# long as it shows the second, which leaves room for noise, and grown until it shows the third.
HALF, _WHILE_SHRINKING, _WHILE_GROWING = 0.5, 0.7, 0.9
# A loss within this factor of what is asked is measured three times.
_NEAR = 1.5
# A smaller statement that takes so many times as long on the baseline shows some other loss.
_SLOWER = 3
# So may one that loses less than this and than half of the original's time, as any statement at all
# takes a little longer on some servers.
_BEYOND_OVERHEADS_MS = 1.0


class Shown(NamedTuple):
    script: Script
    # Of the run's loss. A failure is all or nothing.
    share: float
    baseline_ms: float = 0


class Shrinker:
    def __init__(
        self,
        clients: Sequence[PlainClient],
        factor: float,
        lost_ms: float,
        code: int,
        is_late: Callable[[], bool],
        progress: Progress,
    ) -> None:
        """The run's candidate took `factor` times as long, which is `lost_ms` more for this
        statement, or else failed with this `code`."""
        self._least_ms = min(lost_ms / 2, _BEYOND_OVERHEADS_MS)
        self._clients, self._factor, self._code = clients, factor, code
        self._is_late, self._progress = is_late, progress
        # Each is smaller than the one before it.
        self.steps: list[Shown] = []

    def grow(self, scripts: Iterable[Script]) -> Shown:
        """Begins with the first that shows all of the loss, or else with the best."""
        tried: list[Shown] = []
        for script in scripts:
            rows = max((table.rows for table in script.tables), default=0)
            self._progress.status(f"Trying it on {rows:,} rows")
            slowest = max([script.milliseconds, *(each.script.milliseconds for each in tried)])
            script = replace(script, milliseconds=slowest)
            tried.append(self._measured(script, _WHILE_GROWING, plain_client.LOADING_SECONDS))
            if tried[-1].share >= _WHILE_GROWING or self._is_late():
                break
        # A larger one must be worth its size.
        most = max(each.share for each in tried)
        self.steps = [each for each in tried if each.share >= min(0.9 * most, most)][:1]
        return self.steps[0]

    def shrink_statement(self) -> None:
        """For as long as it keeps nearly all of its loss, as the data is yet to be made up."""
        self._enough = _WHILE_GROWING * min(self.steps[0].share, 1)
        with contextlib.suppress(OutOfTime):
            self._statement()

    def shrink(self) -> None:
        self._enough = min(_WHILE_SHRINKING, max(0.9 * self.steps[0].share, 1.1 * HALF))
        with contextlib.suppress(OutOfTime):
            self._statement()
            self._fewest("session statements", "session")
            self._fewest("stored programs", "programs")
            self._fewest("tables", "tables")
            for name in [table.name for table in self._script.tables]:
                self._table(name)
            self._statement()

    @property
    def _script(self) -> Script:
        return self.steps[-1].script

    def _holds(self, script: Script) -> bool:
        if self._is_late():
            raise OutOfTime
        last = self.steps[-1]
        # A join that has lost its condition may never end.
        shown = self._measured(script, self._enough, 1 + 30 * last.script.milliseconds / 1000)
        is_alike = shown.baseline_ms <= _SLOWER * last.baseline_ms
        if shown.share >= self._enough and is_alike:
            self.steps.append(shown)
        return self.steps[-1] is shown

    def _measured(self, script: Script, wanted: float, seconds: float) -> Shown:
        script = replace(script, milliseconds=script.milliseconds * (not self._code))
        if plain_client.load(self._clients, script):
            return Shown(script, 0)
        baseline, candidate = self._clients
        if self._code:
            seconds = max(seconds, plain_client.LOADING_SECONDS / 10)
            fails = candidate.time(script, seconds).code == self._code
            return Shown(script, fails and not baseline.time(script, seconds).error)
        pairs: list[tuple[float, float]] = []
        while len(pairs) < 3:
            new = candidate.time(script, seconds).milliseconds
            if not (new and (old := baseline.time(script, seconds).milliseconds)):
                return Shown(script, 0)
            pairs.append((old, new))
            script = replace(script, milliseconds=new)
            share = median(share_of(b / a, self._factor) for a, b in pairs)
            if 0 < (lost := median(b - a for a, b in pairs)) < self._least_ms:
                share = min(share, HALF * lost / self._least_ms)
            if share < wanted / _NEAR or (share > wanted * _NEAR and pairs[1:]):
                break
        return Shown(script, share, median(old for old, _ in pairs))

    def _statement(self) -> None:
        """What one edit allows may have failed before it, so all are tried until none holds."""
        length = 0
        while length != (length := len(self._script.statement)):
            tried: set[bytes] = set()
            while self._first_edit(tried):
                pass

    def _first_edit(self, tried: set[bytes]) -> bool:
        sql = self._script.statement.encode(errors="surrogateescape")
        self._progress.status(f"Shrinking the statement, which has {len(sql):,} characters")
        for new, lost in sql_shrinking.smaller(sql):
            if lost not in tried:
                if self._holds(
                    replace(self._script, statement=new.decode(errors="surrogateescape"))
                ):
                    return True
                tried.add(lost)
        return False

    def _fewest(self, what: str, field: str, table: str = "") -> None:
        """Of the script's, or of one table's."""

        def having(script: Script, some: Sequence[Any]) -> Script:
            own: dict[str, Any] = {field: tuple(some)}
            return (
                script.with_table(replace(script.table(table), **own))
                if table
                else replace(script, **own)
            )

        self._progress.status(f"Leaving out {what}")
        items = getattr(self._script.table(table) if table else self._script, field)
        halving.fewest(items, lambda some: self._holds(having(self._script, some)))

    def _table(self, name: str) -> None:
        def holds(change: Callable[[MadeTable], MadeTable]) -> bool:
            return self._holds(self._script.with_table(change(self._script.table(name))))

        self._fewest(f"indexes of {name}", "expression_indexes", name)
        self._fewest(f"options of {name}", "options", name)
        table = self._script.table(name)
        named = sql_text.names(";".join([self._script.statement, *self._script.programs]))
        needed = [each.name for each in table.fields if each.name.lower() in named]
        needed = needed or [table.fields[0].name]
        self._progress.status(f"Leaving out columns of {name}")
        halving.fewest(
            [each.name for each in reversed(table.fields) if each.name not in needed],
            lambda some: holds(functools.partial(MadeTable.with_only, names={*needed, *some})),
        )
        self._fewest(f"indexes of {name}", "indexes", name)
        self._progress.status(f"Leaving out rows of {name}")
        if table.rows and not holds(functools.partial(replace, rows=0)):
            while self._script.table(name).rows > 1 and holds(
                lambda t: replace(t, rows=t.rows // 2)
            ):
                pass


def share_of(factor: float, run_factor: float) -> float:
    """Of the time that the run's candidate took beyond its baseline's."""
    return (factor - 1) / (run_factor - 1)
