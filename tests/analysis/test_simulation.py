import math

import numpy as np
import pytest

from benchmarks import false_alarms as simulation
from pipeline.analysis import analyse
from tests.runs import run_of


@pytest.mark.parametrize("noise", simulation.NOISES)
@pytest.mark.parametrize("cells", [1, 56])
def test_false_alarms_stay_at_or_under_five_percent_with_early_stopping(noise, cells):
    assert simulation.false_alarms(noise, cells, 1.7, experiments=400, seed=1) <= 0.05


@pytest.mark.parametrize(("loss", "seconds", "target"), simulation.POWER_TARGETS)
def test_small_losses_are_called_in_time_at_the_largest_spread(loss, seconds, target):
    share, _ = simulation.power(simulation.normal, loss, seconds, 1.7, experiments=400, seed=1)
    assert share >= target


def test_the_simulation_stops_where_a_real_run_would():
    noise = simulation.normal(np.random.default_rng(2), (12, 40), 0.012)
    for ratios in (noise + np.linspace(-0.03, 0.01, 12)[:, None]).tolist():
        for count in range(1, len(ratios) + 1):
            new = [1000 * math.exp(ratio) for ratio in ratios[:count]]
            analysis = analyse(run_of({"base": [1000] * count, "new": new}))
            if not analysis.undecided:
                break
        assert simulation.stop(ratios, 0.05) == (analysis.comparisons[0].verdict, count)


def test_the_shortcut_of_the_simulation_passes_over_no_alarm():
    ratios = simulation.normal(np.random.default_rng(3), (300, 40), 0.017) + 0.004
    alarms = [r for r in ratios.tolist() if simulation.stop(r, 0.05)[0] in ("slower", "faster")]
    kept = simulation.suspects(ratios, 0.05).tolist()
    assert alarms
    assert all(alarm in kept for alarm in alarms)
