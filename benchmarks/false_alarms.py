"""How often the verdicts are wrong, in seeded simulation with early stopping.

    python -m benchmarks.false_alarms [--experiments 1000] [--seed 1]

A false alarm is any `slower` or `faster`, of a cell, a case or the whole, after any round. The exit
status is 1 if a target is missed.
"""

import math
import sys

import numpy as np

from benchmarks import simulation
from benchmarks.command import judge, parser_for
from benchmarks.simulation import Noise
from pipeline.analysis.intervals import ALPHA

# The rounds that each number of comparisons may use: for one, those of the default budget; for a
# table, several times what that budget pays for.
ROUNDS = {1: 200, 56: 30, 700: 12}
SPREAD = 0.02


def false_alarms(noise: Noise, cells: int, experiments: int, seed: int) -> float:
    rng, shape = np.random.default_rng(seed), (cells, ROUNDS[cells])
    runs = (simulation.run(SPREAD * noise(rng, shape))[0] for _ in range(experiments))
    return sum(any(look.changed for look in looks) for looks in runs) / experiments


def with_fixed_rounds(noise: Noise, shape: tuple[int, int], experiments: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    tables = (SPREAD * noise(rng, shape) for _ in range(experiments))
    return sum(simulation.look(table, fixed=True).changed for table in tables) / experiments


def failed_gates(loss_pct: float, spread: float, experiments: int, seed: int) -> float:
    """The share of one-cell runs in which --fail-on-regression exits 3."""
    noise = np.random.default_rng(seed).normal(0, 1, (experiments, 1, ROUNDS[1]))
    runs = (
        simulation.run(spread * each + math.log1p(-loss_pct / 100), gate=True) for each in noise
    )
    ends = (looks[-1].cells.values() for looks, _ in runs)
    return sum(any(c.regression == "shown" for c in end) for end in ends) / experiments


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--experiments", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    trials, met = (asked.experiments, asked.seed), []

    def at_most_alpha(share: float, what: str) -> None:
        met.append(judge(share <= ALPHA, f"{what}: {share:.1%}", f"at most {ALPHA:.0%}"))

    for noise in simulation.NOISES:
        for cells in ROUNDS:
            at_most_alpha(false_alarms(noise, cells, *trials), f"{noise.__name__}, {cells} cells")
        shapes = [(cells, rounds) for cells in (7, 56) for rounds in (3, 8)]
        shares = (f"{with_fixed_rounds(noise, shape, *trials):.1%}" for shape in shapes)
        print(f"       with 7 and 56 cells, each at --rounds 3 and 8: {', '.join(shares)}")
    for spread in (0.01, 0.02):
        what = f"exit 3 at a spread of {spread:.0%}, on a loss of"
        at_most_alpha(failed_gates(0.5, spread, *trials), f"{what} 0.5%")
        print(f"       {what} 2%: {failed_gates(2, spread, *trials):.1%}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
