import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from pipeline.analysis import intervals

# These alternate, so no allowance for correlation widens their interval.
RATIOS = [-0.031, -0.008, -0.027, -0.012, -0.024, -0.015, -0.02]


def test_a_fixed_number_of_rounds_gives_the_t_interval_of_scipy():
    estimate = intervals.paired(RATIOS, 0.01, fixed=True)
    low, high = stats.ttest_1samp(RATIOS, 0).confidence_interval(0.99)
    assert estimate.bounds_pct == pytest.approx((100 * math.expm1(low), 100 * math.expm1(high)))


def test_separate_series_give_the_ratio_of_averages_and_the_welch_width_of_scipy():
    other = [0.1, 0.16, 0.02]
    estimate = intervals.welch(RATIOS, other, 0.05)
    expected = stats.ttest_ind(other, RATIOS, equal_var=False).confidence_interval()
    assert 2 * estimate.radius == pytest.approx(expected.high - expected.low)
    after, before = (sum(map(math.exp, logs)) / len(logs) for logs in (other, RATIOS))
    assert math.exp(estimate.mean) == pytest.approx(after / before)


def test_the_evidence_is_the_published_martingale_in_its_own_terms():
    # Theorem 4.9 of Wang and Ramdas, from the sum S, the sum of squares V and a precision c.
    n, s, v = len(RATIOS), sum(RATIOS), sum(ratio**2 for ratio in RATIOS)
    expected = 0
    for weight, size in intervals.MIXTURE:
        c2 = size**-2
        expected += (
            weight * (c2 / (n + c2)) ** 0.5 * ((n + c2) * v / ((n + c2) * v - s**2)) ** (n / 2)
        )
    t = stats.ttest_1samp(RATIOS, 0).statistic
    assert intervals.evidence(t, n) == pytest.approx(expected)


@pytest.mark.parametrize("count", [3, 8, 40])
def test_the_evidence_has_a_mean_of_one_when_nothing_changed(count):
    def weighted(log_t):
        t = math.exp(log_t)
        return 2 * t * intervals.evidence(t, count) * stats.t.pdf(t, count - 1)

    assert integrate.quad(weighted, -15, 15, limit=200)[0] == pytest.approx(1, abs=1e-4)


@given(st.integers(6, 5000), st.sampled_from([0.05, 0.05 / 168]))
def test_the_sequence_ends_where_the_evidence_is_enough_and_is_wider_than_t(count, alpha):
    critical = intervals.sequence_critical(count, alpha)
    assert intervals.evidence(critical, count) == pytest.approx(1 / alpha)
    assert critical > intervals.t_critical(count - 1, alpha)


@pytest.mark.parametrize("ratios", [[0.3], [0.3] * 20, [0.0] * 20, [0.1 + 0.2, 0.3] * 10])
@pytest.mark.parametrize("fixed", [False, True])
def test_one_round_or_rounds_that_never_vary_give_no_interval(ratios, fixed):
    assert intervals.paired(ratios, 0.05, fixed=fixed).bounds_pct is None
    assert intervals.welch(ratios, RATIOS, 0.05).bounds_pct is None


def test_rounds_that_resemble_their_neighbours_widen_the_interval():
    assert intervals.paired(sorted(RATIOS), 0.05).radius > intervals.paired(RATIOS, 0.05).radius


def test_the_spread_and_the_correlation_agree_with_numpy():
    rng = random.Random(1)
    values = [rng.gauss(9, 0.01) for _ in range(30)]
    centred = np.array(values) - np.mean(values)
    assert intervals.spread(values) == pytest.approx(np.std(values, ddof=1))
    assert intervals.lag_one(values) == pytest.approx(
        centred[1:] @ centred[:-1] / (centred @ centred)
    )
