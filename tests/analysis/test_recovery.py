import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.analysis import halving, recovery
from pipeline.analysis.recovery import Costs, Ratios


@given(st.sets(st.integers(0, 39), max_size=3))
def test_halving_finds_just_those_that_are_needed_in_few_tries(needed):
    tries = []

    def holds(some):
        tries.append(some)
        return needed <= {*some}

    assert halving.fewest(range(40), holds) == sorted(needed)
    assert len(tries) <= 1 + 12 * len(needed)


def test_of_two_that_would_each_do_the_later_is_kept():
    assert halving.fewest("abcd", lambda some: "a" in some or "c" in some) == ["c"]


@pytest.mark.parametrize(("factor", "share"), [(30, 1), (30, 0.5), (1.25, 0), (1.25, 0.8)])
def test_the_interval_of_three_rounds_holds_the_true_share(factor, share):
    draw, changed = random.Random(1), factor - share * (factor - 1)

    def one():
        machine = draw.lognormvariate(0, 0.2)
        return Costs(*(machine * n * draw.lognormvariate(0, 0.02) for n in (1, factor, changed)))

    found = [recovery.confirming([one(), one(), one()], "turns").interval for _ in range(200)]
    assert sum(low <= share <= high for _, low, high in found) >= 190
    assert sum(high - low for _, low, high in found) / 200 < 3 * factor / (factor - 1) / 10


def test_a_trial_decides_only_what_is_beyond_the_noise_of_all_trials():
    ratios = Ratios()
    ratios.add("cure", 0.7)
    assert (ratios.is_below("cure", 0.9), ratios.is_below("cure", 0.5)) == (True, False)
    assert ratios.is_below("cure", 0.72) is ratios.is_below("untried", 1) is None
    for number in range(10):
        ratios.add("noisy", math.exp(0.4 * (-1) ** number))
    assert ratios.is_below("cure", 0.9) is None
