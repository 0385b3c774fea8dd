"""Which cells get their next round, and in what order. A sweep is one round of each of them."""

from collections.abc import Sequence
from statistics import median

from pipeline.analysis import Analysis, Group
from pipeline.measure.deployment import data_of
from pipeline.model.sample import Cell
from pipeline.results.run_state import RunState
from pipeline.runner.session import Session

# In this last share of the budget, the cells that are close to a verdict come first.
_LAST_SHARE = 0.25


def choose(cells: Sequence[Cell], found: Analysis, state: RunState) -> list[Cell]:
    """Of the undecided cells, those with the fewest rounds, so that a slow spell of the machine
    hits all alike. Towards the end, those that the time left can still decide."""
    left = state.stopping.budget - state.spent
    # A sweep of a large table can be longer than that share, and must not use it up.
    sweep = sum(median(state.round_seconds.get(cell) or [0]) for cell in cells)
    if not state.stopping.rounds and left - sweep < _LAST_SHARE * state.stopping.budget:
        cells = _decidable(cells, found, left) or cells
    fewest = min(state.last_round[cell] for cell in cells)
    return [cell for cell in cells if state.last_round[cell] == fewest]


def _decidable(cells: Sequence[Cell], found: Analysis, left: float) -> list[Cell]:
    # A verdict that is further off than twice the rounds so far is mostly a guess from noise.
    close = [
        c
        for c in (*found.comparisons, *found.groups)
        if c.more_seconds and not c.within and (c.more_rounds or 0) <= 2 * c.rounds
    ]
    chosen: set[Cell] = set()
    for c in sorted(close, key=lambda c: c.more_seconds or 0):
        if (left := left - (c.more_seconds or 0)) >= 0:
            chosen.update(c.cells if isinstance(c, Group) else [c.cell])
    return [cell for cell in cells if cell in chosen]


def in_order(cells: Sequence[Cell], session: Session) -> list[Cell]:
    """So that one start of the servers serves as many of them as the data allows."""
    data = {cell: data_of(session.work[cell], session.variants[0]) for cell in cells}
    first = list(dict.fromkeys(data.values()))

    def place(cell: Cell) -> tuple[int, str, int, bool]:
        workload = session.work[cell].workload
        # MyISAM's tables are put back between cells. Others go on only within a steady case.
        apart = cell.case if workload.steady and data[cell][1] != "myisam" else ""
        return first.index(data[cell]), apart, cell.threads, workload.writes

    return sorted(cells, key=place)
