"""The search, on seeded simulations with the noise of the real server."""

import random
from collections import Counter

from benchmarks.simulated_bisection import planted, simulate, wild
from pipeline.analysis.bisection import Search
from pipeline.analysis.likelihood import Trial


def jump_at(place, size=-0.03, length=31):
    return [size * (index == place) for index in range(1, length + 1)]


def test_a_slowdown_of_three_percent_is_traced_at_every_place_within_minutes():
    found = {place: simulate(jump_at(place), random.Random(place)) for place in range(1, 32)}
    blamed = {place: o.new for place, (o, _) in found.items() if o.kind == "culprit"}
    assert len(blamed) >= 30
    assert all(place == commit for place, commit in blamed.items())
    assert sorted(seconds for _, seconds in found.values())[15] < 8 * 60


def test_a_gain_is_traced_through_wild_rounds():
    for seed in range(8):
        outcome, _ = simulate(jump_at(11, 0.04), random.Random(seed), noise=wild)
        assert (outcome.kind, outcome.new, outcome.shown_by.verdict) == ("culprit", 11, "faster")


def test_a_wrong_first_step_is_undone():
    ends = Trial("ends", 0, 31, (-0.03, -0.045, -0.02, -0.035, -0.015, -0.03), "slower")
    misled = Search(31, (ends, Trial("step", 0, 16, (-0.03, -0.04, -0.025, -0.035))))
    for seed in range(8):
        outcome, _ = simulate(jump_at(25), random.Random(seed), search=misled)
        assert (outcome.kind, outcome.new) == ("culprit", 25)


def test_a_false_alarm_at_the_ends_blames_nobody():
    ends = Trial("ends", 0, 31, (-0.03, -0.045, -0.02, -0.035, -0.015, -0.03), "slower")
    for seed in range(8):
        outcome, _ = simulate(jump_at(0), random.Random(seed), search=Search(31, (ends,)))
        assert outcome.kind == "inconclusive"
    assert simulate(jump_at(0), random.Random(0))[0].kind == "same"


def test_broken_commits_are_stepped_round_or_else_widen_the_answer():
    def result(broken):
        outcome, _ = simulate(jump_at(20), random.Random(1), broken)
        return outcome.kind, outcome.old, outcome.new

    assert result(range(8, 19)) == ("culprit", 19, 20)
    assert result({19}) == ("range", 18, 20)
    assert result({20, 21}) == ("range", 19, 22)
    assert result(range(1, 31)) == ("range", 0, 31)


def test_a_change_spread_over_several_commits_blames_none():
    kinds = Counter()
    for seed in range(8):
        chance = random.Random(seed)
        for sizes in ([-0.04] * 2, [-0.03] * 4, [-0.005] * 31):
            kinds[simulate(planted(chance, *sizes)[0], chance)[0].kind] += 1
    assert kinds["spread"] >= 22
    assert not kinds["culprit"]


def test_a_merged_branch_is_cleared_or_searched():
    merge = Trial("confirm", 3, 4, (-0.03, -0.045, -0.02, -0.035, -0.015, -0.03), "slower")
    search = Search(6, merge=merge)
    assert simulate(jump_at(0, length=6), random.Random(0), search=search)[0].kind == "same"
    outcome, _ = simulate(jump_at(2, length=6), random.Random(0), search=search)
    assert (outcome.kind, outcome.new) == ("culprit", 2)


def test_a_branch_within_the_margin_is_not_cleared_if_it_shows_the_merges_change():
    merge = Trial("confirm", 3, 4, (-0.011, -0.012, -0.010, -0.011), "slower")
    ends = Trial("ends", 0, 6, (-0.009, -0.0095, -0.0085, -0.009), "same")
    assert Search(6, (ends,), merge=merge).next().kind == "inconclusive"
    assert Search(6, (ends,)).next().kind == "same"
