"""How often the verdicts are wrong, and how often they find a change, in seeded simulation.

    python -m benchmarks.false_alarms [--experiments 2000] [--seed 1]

Each cell is looked at after every round and stopped once decided, by the interval and the verdict
rule of `pipeline.analysis`. The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.analysis import Verdict
from pipeline.analysis.intervals import ALPHA, paired, sequence_critical
from pipeline.analysis.verdicts import MIN_ROUNDS, verdict_of
from pipeline.model.run import Stopping

Array = NDArray[np.float64]
# Gives log ratios with a true value of 0, cells x rounds, for one round's spread.
Noise = Callable[[np.random.Generator, tuple[int, int], float], Array]

ROUND_SECONDS = 5.5
SPREADS_PCT = (1.1, 1.7)
DEFAULTS = Stopping()
# (slowdown in percent, seconds allowed, share of runs that must call it)
POWER_TARGETS = ((2, 120, 0.9), (1, 300, 0.8))


def normal(rng: np.random.Generator, shape: tuple[int, int], spread: float) -> Array:
    return rng.normal(0, spread, shape)


def heavy_tailed(rng: np.random.Generator, shape: tuple[int, int], spread: float) -> Array:
    """Student's t with 3 degrees of freedom, and so a variance of 3, on each side."""
    return (rng.standard_t(3, shape) - rng.standard_t(3, shape)) * spread / math.sqrt(6)


def shared_drift(rng: np.random.Generator, shape: tuple[int, int], spread: float) -> Array:
    """The machine wanders and steadily slows; the sides meet it one after the other, in random
    order, so the drift does not simply cancel."""
    cells, rounds = shape
    machine = np.cumsum(rng.normal(-spread / 4, spread / 2, (cells, 2 * rounds)), axis=1)
    order = rng.choice([-1.0, 1.0], shape)
    gap: Array = order * (machine[:, 1::2] - machine[:, ::2])
    return gap + normal(rng, shape, spread)


def correlated(rng: np.random.Generator, shape: tuple[int, int], spread: float) -> Array:
    """A lag-1 correlation of 0.3 in the ratio itself, which the guarantee does not cover."""
    ratios = normal(rng, shape, spread)
    for index in range(1, shape[1]):
        ratios[:, index] = 0.3 * ratios[:, index - 1] + math.sqrt(1 - 0.3**2) * ratios[:, index]
    return ratios


NOISES: tuple[Noise, ...] = (normal, heavy_tailed, shared_drift)


def stop(log_ratios: Sequence[float], alpha: float) -> tuple[Verdict, int]:
    """The verdict at which a run would stop, and after how many rounds."""
    for count in range(MIN_ROUNDS, len(log_ratios) + 1):
        verdict = verdict_of(paired(log_ratios[:count], alpha), DEFAULTS.margin_pct)
        if verdict != "inconclusive":
            return verdict, count
    return "inconclusive", len(log_ratios)


def suspects(ratios: Array, alpha: float) -> Array:
    """The cells whose t statistic ever comes near the boundary. No other can raise an alarm, and
    following all of them round by round would take an hour."""
    counts = np.arange(2, ratios.shape[1] + 1)
    mean = np.cumsum(ratios, axis=1)[:, 1:] / counts
    variance = (np.cumsum(ratios**2, axis=1)[:, 1:] - counts * mean**2) / (counts - 1)
    near = 0.9 * np.array([sequence_critical(int(count), alpha) for count in counts])
    found: Array = ratios[(mean**2 * counts > near**2 * variance).any(axis=1)]
    return found


def false_alarms(noise: Noise, cells: int, spread_pct: float, experiments: int, seed: int) -> float:
    """The share of experiments with no true change in which any cell is called slower or faster.

    Every cell may use the whole default budget, which is more looks than a real table gets.
    """
    rng = np.random.default_rng(seed)
    shape, alpha = (cells, int(DEFAULTS.budget / ROUND_SECONDS)), ALPHA / cells
    alarms = sum(
        any(
            stop(cell, alpha)[0] in ("slower", "faster")
            for cell in suspects(noise(rng, shape, spread_pct / 100), alpha).tolist()
        )
        for _ in range(experiments)
    )
    return alarms / experiments


def power(
    noise: Noise, loss_pct: float, seconds: float, spread_pct: float, experiments: int, seed: int
) -> tuple[float, float]:
    """The share of one-cell experiments that call a loss in time, and the median time to stop."""
    shape = (experiments, int(seconds / ROUND_SECONDS))
    ratios = noise(np.random.default_rng(seed), shape, spread_pct / 100)
    ends = [stop(cell, ALPHA) for cell in (ratios + math.log1p(-loss_pct / 100)).tolist()]
    called = sum(verdict == "slower" for verdict, _ in ends)
    return called / experiments, float(np.median([count for _, count in ends])) * ROUND_SECONDS


@dataclass(frozen=True)
class Figure:
    text: str
    # None where there is no target.
    met: bool | None


def figures(experiments: int, seed: int) -> Iterator[Figure]:
    limit = ALPHA + 2 * math.sqrt(ALPHA * (1 - ALPHA) / experiments)
    for noise in (*NOISES, correlated):
        for cells in (1, 56):
            # The larger spread reaches `same` later, and so has more looks in which to go wrong.
            rate = false_alarms(noise, cells, max(SPREADS_PCT), experiments, seed)
            text = f"false alarms  {noise.__name__:13} cells {cells:<3} {rate:6.2%}"
            if noise in NOISES:
                yield Figure(f"{text}  target {ALPHA:.0%}", rate <= limit)
            else:
                yield Figure(text, None)
    for loss, seconds, target in POWER_TARGETS:
        for noise in (normal, heavy_tailed):
            for spread in SPREADS_PCT:
                share, typical = power(noise, loss, seconds, spread, experiments, seed)
                yield Figure(
                    f"{loss}% in {seconds} s   {noise.__name__:13} spread {spread}% {share:6.1%}"
                    f"  median {typical:3.0f} s  target {target:.0%}",
                    share >= target,
                )


def main() -> int:
    parser = argparse.ArgumentParser(description="Simulate false alarms and power.")
    parser.add_argument("--experiments", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    print(f"{flags.experiments} experiments a line, seed {flags.seed}, {ROUND_SECONDS} s a round")
    missed = False
    for figure in figures(flags.experiments, flags.seed):
        print(figure.text, {True: " met", False: " MISSED", None: " no target"}[figure.met])
        missed |= figure.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
