"""Where on a line of commits the speed changed, given all that has been measured on it.

Commits are numbered from the good end, 0. The model is one jump of unknown size at one commit.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pipeline.analysis.result import Verdict

Role = Literal["ends", "step", "confirm"]
Floats = NDArray[np.float64]

# The chance that a whole run misleads. No run outweighs it, so later ones can undo a wrong step.
MISLEADS = 0.003
# A round's noise is taken as Student's t, so that one wild round does not decide a step.
_FREEDOM = 6
# Other commits move the speed a little too. Less than this share of the jump counts as noise.
_SLACK = 0.1


@dataclass(frozen=True)
class Trial:
    """One run of two commits."""

    role: Role
    old: int
    new: int
    # For each round, the logarithm of the new commit's speed over the old one's.
    ratios: tuple[float, ...] = ()
    verdict: Verdict = "inconclusive"


def noise(series: Sequence[Sequence[float]]) -> float:
    """The spread of one round, pooled over several runs."""
    runs = [np.array(ratios) for ratios in series if len(ratios) > 1]
    squares = sum(float(run.var()) * len(run) for run in runs)
    return math.sqrt(squares / max(sum(len(run) - 1 for run in runs), 1))


def chances(length: int, trials: Sequence[Trial]) -> Floats:
    """For each commit, the chance that the jump is at it or before it."""
    ends = [ratio for trial in trials if trial.role == "ends" for ratio in trial.ratios]
    scale = max(noise([trial.ratios for trial in trials]), _SLACK * abs(fmean(ends)))
    sizes = fmean(ends) * np.linspace(0.25, 1.75, 31)
    commits = np.arange(1, length + 1)[:, np.newaxis]

    def fit(ratios: Sequence[float], means: Floats) -> Floats:
        off = (np.array(ratios)[:, np.newaxis] - means) / scale
        total: Floats = -(_FREEDOM + 1) / 2 * np.log1p(off**2 / _FREEDOM).sum(axis=0)
        return total

    score = np.zeros((length, len(sizes)))
    for trial in trials:
        jump, level = fit(trial.ratios, sizes), fit(trial.ratios, np.zeros(1))
        if trial.role != "ends":
            floor = np.maximum(jump, level) + math.log(MISLEADS)
            jump, level = np.logaddexp(jump, floor), np.logaddexp(level, floor)
        score += np.where((trial.old < commits) & (commits <= trial.new), jump, level)
    each = np.exp(score - score.max()).sum(axis=1)
    return np.concatenate([[0.0], np.cumsum(each) / each.sum()])


def likeliest_gap(reached: Floats, broken: Collection[int]) -> tuple[int, int, float]:
    """Two neighbours among the commits that work, and the chance that the jump is between them."""
    working = [index for index in range(len(reached)) if index not in broken]
    old, new = max(pairwise(working), key=lambda gap: reached[gap[1]] - reached[gap[0]])
    return old, new, float(reached[new] - reached[old])


def most_telling(reached: Floats, broken: Collection[int]) -> int | None:
    """The commit whose side is most in doubt. Breakage comes in stretches, so it is kept clear."""

    def worth(index: int) -> float:
        distance = min((abs(index - other) for other in broken), default=1)
        return (
            float(reached[index] * (1 - reached[index])) * distance / (distance + len(broken) / 2)
        )

    return max((i for i in range(1, len(reached) - 1) if i not in broken), key=worth, default=None)


def likely_range(reached: Floats) -> tuple[int, int]:
    """The commits just before, and at the end of, the stretch that holds 95% of the chance."""
    return int(np.searchsorted(reached, 0.025)) - 1, int(np.searchsorted(reached, 0.975))
