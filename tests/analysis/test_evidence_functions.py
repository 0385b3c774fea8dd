"""Simulated profiles: samples are Poisson counts, and functions and the machine vary by round."""

import numpy
import pytest

from pipeline.analysis.evidence import functions, stacks
from pipeline.model.explanation import CpuProfile

# Microseconds per query: a few large functions and a long tail, as in a server.
SERVER = {f"f{rank}": 12 / (rank + 1) for rank in range(400)}
TOTAL = sum(SERVER.values())


def profiled(candidate, seed=1, count=4):
    rng = numpy.random.default_rng(seed)

    def profile(times, machine):
        means = numpy.array([*times.values()]) * machine * rng.lognormal(0, 0.05, len(times))
        counts = rng.poisson(means * rng.lognormal(0, 0.01) / 0.01)
        return CpuProfile(
            {("main", f): int(n) for f, n in zip(times, counts, strict=True) if n}, 0.01
        )

    return [
        (profile(SERVER, machine), profile(candidate, machine))
        for machine in rng.lognormal(0, 0.1, count)
    ]


def names(rounds):
    return [evidence.name for evidence in functions.rank(rounds)]


def test_noise_alone_rarely_names_anything():
    assert sum(bool(names(profiled(SERVER, seed, 3))) for seed in range(25)) <= 1


def test_a_small_function_that_gains_3_percent_is_the_only_one_named():
    (found,) = functions.rank(profiled(SERVER | {"f50": SERVER["f50"] + 0.03 * TOTAL}))
    assert (found.name, found.change) == ("f50", pytest.approx(0.03 * TOTAL, rel=0.25))
    assert "mostly under main" in found.text


def test_a_function_that_only_one_side_runs_is_named_however_unsteady_its_time():
    times = (0.02, 0.5, 0.05, 0.9)
    rounds = [profiled(SERVER | {"new": t * TOTAL}, seed, 1)[0] for seed, t in enumerate(times)]
    assert names(rounds) == names([pair[::-1] for pair in rounds]) == ["new"]


def test_a_general_slowdown_is_not_blamed_on_the_largest_or_credited_to_the_unchanged():
    slower = {name: 1.3 * time for name, time in SERVER.items()}
    slower |= {"f1": SERVER["f1"], "new": 0.05 * TOTAL}
    general, new = functions.rank(profiled(slower))
    assert (general.name, new.name) == (functions.GENERAL, "new")
    assert general.change == pytest.approx(0.3 * TOTAL, rel=0.2)
    assert "only in the candidate" in new.text


def test_a_function_that_is_gone_is_named_as_a_gain():
    (found,) = functions.rank(profiled(SERVER | {"f3": 0}))
    assert (found.name, found.change) == ("f3", pytest.approx(-SERVER["f3"], rel=0.2))


def test_one_rounds_burst_is_noise():
    rounds = profiled(SERVER)
    rounds[0][1].stacks["main", "page_cleaner"] = 3000
    assert names(rounds) == []


def test_a_server_that_is_one_nameless_block_can_still_be_compared():
    rounds = [
        (CpuProfile({("[mysqld]",): 900 + n}, 1), CpuProfile({("[mysqld]",): 1800}, 1))
        for n in (0, 9)
    ]
    assert names(rounds) == ["[mysqld]"]
    said = " ".join(stacks.blind_spots(rounds))
    for gap in ("only 1,809 samples", "time in the kernel", "without symbols"):
        assert gap in said
    assert not stacks.have_callers(rounds)


def test_merging_keeps_all_the_time_and_drops_the_slivers():
    rounds = profiled(SERVER)
    merged = stacks.merge(rounds)
    sampled = sum(sum(before.stacks.values()) * before.sample_us for before, _ in rounds)
    assert sum(stack.baseline_us for stack in merged) == pytest.approx(sampled / len(rounds))
    assert 20 < len(merged) < 150
