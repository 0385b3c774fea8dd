"""Simulated stacks: samples are Poisson counts, and the machine varies by round."""

import numpy
import pytest

from pipeline.analysis.evidence import functions, paths
from pipeline.model.explanation import CpuProfile

# Microseconds per query, by the calls beneath do_command.
SERVER = {
    "net_read recv": 10,
    "dispatch_command parse lex": 15,
    "dispatch_command parse malloc": 5,
    "dispatch_command execute optimize": 15,
    "dispatch_command execute join read_row search": 25,
    "dispatch_command execute join read_row malloc": 5,
    "dispatch_command execute join compare": 15,
    "dispatch_command net_write send": 10,
}


def profiled(candidate, seed=1):
    rng = numpy.random.default_rng(seed)

    def profile(times, machine):
        counts = {calls: rng.poisson(time * machine / 0.1) for calls, time in times.items()}
        return CpuProfile({("do_command", *c.split()): n for c, n in counts.items()}, 0.1)

    return [(profile(SERVER, each), profile(candidate, each)) for each in rng.lognormal(0, 0.1, 3)]


def renamed(times):
    return {c.replace("execute", "run").replace("join", "iterate"): t for c, t in times.items()}


@pytest.mark.parametrize("named", [dict, renamed])
@pytest.mark.parametrize("factor", [1, 1.3])
def test_noise_new_names_and_a_general_slowdown_have_no_path(named, factor):
    candidate = named({calls: factor * time for calls, time in SERVER.items()})
    assert sum(bool(paths.rank(profiled(candidate, seed))) for seed in range(20)) <= 1


@pytest.mark.parametrize("named", [dict, renamed])
def test_the_path_that_grew_is_found_in_both_directions_whatever_its_callers_are_called(named):
    rounds = profiled(named(SERVER | {"dispatch_command execute join read_row search": 65}))
    (found,) = paths.rank(rounds)
    assert (found.name, found.change) == ("search", pytest.approx(40, rel=0.25))
    assert "Path: dispatch_command > " in found.text
    (gain,) = paths.rank([pair[::-1] for pair in rounds])
    assert (gain.name, gain.baseline) == ("search", found.candidate)
    assert gain.change == pytest.approx(-40, rel=0.25)


def test_a_function_with_a_new_wrapper_has_not_grown():
    moved = {"dispatch_command parse lex": 1, "dispatch_command parse wrapper lex": 14}
    found = paths.rank(profiled(SERVER | moved | {"dispatch_command execute optimize": 55}))
    assert [each.name for each in found] == ["optimize"]


def test_new_work_has_a_trunk_and_branches_and_is_not_put_down_to_the_compiler():
    leaves = ("lex", "malloc", "search", "compare", "optimize", "send", "recv")
    new = {
        f"dispatch_command execute show {step} {leaf}": time
        for step, time in (("open_view", 25), ("read_dictionary", 35))
        for leaf in leaves
    }
    rounds = profiled(SERVER | new)
    found = paths.rank(rounds)
    assert [each.name for each in found] == ["show", "read_dictionary", "open_view"]
    assert "Path: show > read_dictionary." in found[1].text
    assert functions.GENERAL not in [each.name for each in functions.rank(rounds, paths=found)]
