import math

import numpy as np
import pytest

from benchmarks import false_alarms, simulation
from pipeline.analysis import analyse
from tests.runs import MANY_CELLS, run_of, run_with, sample


@pytest.mark.parametrize("noise", [simulation.wild_cells, simulation.both_correlated])
def test_false_alarms_in_a_table_stay_at_or_under_five_percent(noise):
    # So few experiments need two standard errors of room. The benchmark allows none.
    assert false_alarms.false_alarms(noise, 56, experiments=60, seed=1) <= 0.05 + 0.056
    assert false_alarms.with_fixed_rounds(noise, (56, 3), experiments=400, seed=1) <= 0.05


def test_the_gate_passes_a_loss_of_half_the_margin_and_fails_one_of_twice_the_margin():
    assert false_alarms.failed_gates(0.5, 0.01, experiments=60, seed=1) <= 0.05
    assert false_alarms.failed_gates(2, 0.01, experiments=30, seed=1) == 1


def test_the_simulation_stops_one_cell_where_a_real_run_would():
    noise = 0.012 * simulation.normal(np.random.default_rng(2), (12, 40))
    for ratios in noise + np.linspace(-0.03, 0.01, 12)[:, None]:
        for count in range(1, len(ratios) + 1):
            new = [1000 * math.exp(ratio) for ratio in ratios[:count]]
            analysis = analyse(run_of({"base": [1000] * count, "new": new}))
            if not analysis.undecided:
                break
        looks, rounds = simulation.run(ratios[None, :])
        verdict = looks[-1].cells[0].verdict if looks[-1].cells else "inconclusive"
        assert (verdict, rounds) == (analysis.comparisons[0].verdict, count)


@pytest.mark.parametrize("seed", range(4))
def test_the_simulation_judges_a_table_as_the_analysis_does(seed):
    rng = np.random.default_rng(seed)
    changes = np.repeat(np.linspace(-0.04, 0.02, 8), 7) + rng.normal(0, 0.02, 56)
    ratios = 0.02 * simulation.unequal_spreads(rng, (56, 7)) + changes[:, None]
    samples = [
        sample(name, number, qps, cell)
        for cell, row in zip(MANY_CELLS, ratios, strict=True)
        for number, ratio in enumerate(row, 1)
        for name, qps in (("base", 1000), ("new", 1000 * math.exp(ratio)))
    ]
    found, look = analyse(run_with(samples, cells=MANY_CELLS)), simulation.look(ratios)
    for real, simulated in (
        (found.comparisons, look.cells),
        ((*found.groups, *found.summaries), look.groups),
    ):
        changed = {
            row: c.verdict for row, c in enumerate(real) if c.verdict in ("slower", "faster")
        }
        assert changed == {row: c.verdict for row, c in simulated.items() if c.changed}
    assert look.changed
