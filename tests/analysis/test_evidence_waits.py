import random

import pytest

from pipeline.analysis.evidence import locks, waits
from pipeline.model.explanation import Explanation, LockWait, Wait
from pipeline.reports import explanation, markdown
from pipeline.reports import text as terminal
from tests.runs import CELL

USUAL = {Wait.RUNNING: 100, Wait.CORE: 150, Wait.REDO_LOG: 20, Wait.CLIENT: 80}


def rounds(changed):
    rng = random.Random(1)

    def noisy(levels):
        return {wait: levels.get(wait, 0) * rng.gauss(1, 0.03) for wait in Wait}

    return [(noisy(USUAL), noisy(USUAL | changed)) for _ in range(3)]


def test_the_wait_that_grew_leads_and_its_share_of_the_change_is_given():
    measured = rounds({Wait.ROWS: 900, Wait.REDO_LOG: 220, Wait.CORE: 50})
    evidence = waits.rank(measured)
    assert [each.name for each in evidence] == ["row locks", "redo log writes and syncs"]
    assert evidence[0].weight > 0.9 > evidence[1].weight
    found = Explanation(CELL, "a", "b", tuple(evidence), time_split=waits.means(measured))
    for text in (form.render(explanation.blocks([found])) for form in (terminal, markdown)):
        assert "The waits listed account for all of the change" in " ".join(text.split())
        assert "I/O and sync" in text


def test_the_queue_of_a_fixed_rate_does_not_hide_the_wait_that_made_it():
    evidence = waits.rank(rounds({Wait.REDO_LOG: 1000, Wait.QUEUE: 500_000}))
    assert [each.name for each in evidence] == ["redo log writes and syncs"]


def test_nothing_is_named_for_noise_or_for_the_queue_that_more_cpu_time_makes():
    assert waits.rank(rounds({})) == []
    assert waits.rank(rounds({Wait.RUNNING: 400, Wait.CORE: 600})) == []
    assert [each.name for each in waits.rank(rounds({Wait.CORE: 600}))] == ["waiting for a core"]


def test_one_round_is_enough_if_neither_variant_waits():
    idle = dict.fromkeys(Wait, 0) | {Wait.RUNNING: 100, Wait.CORE: 5, Wait.CLIENT: 80}
    assert not waits.may_matter([(idle, idle | {Wait.RUNNING: 900})])
    assert waits.may_matter(rounds({})[:1])


def waiting(site, variable="", is_part=False):
    inner = ("psi_mutex_lock", "pthread_mutex_lock", "__lll_lock_wait")
    return LockWait(variable, is_part, ("start_thread", "dispatch_command", *site.split(), *inner))


def ranked(before, after, kind=Wait.OTHER_LOCKS):
    splits = [
        (old | {kind: sum(before.values())}, new | {kind: sum(after.values())})
        for old, new in rounds({})
    ]
    by_kind, times = waits.rank(splits), [(before, after)] * 3
    found = sorted([*by_kind, *locks.rank(times, splits, by_kind)], key=lambda e: -e.weight)
    return found, list(locks.longest(times, splits))


def test_a_mutex_is_one_entry_for_all_its_callers_and_leads_the_nameless_kind():
    hot = {waiting("open_table", "LOCK_open"): 600, waiting("close_table", "LOCK_open"): 200}
    (first, second), _ = ranked({}, hot | {waiting("rare"): 1})
    assert (first.kind, first.name, second.name) == ("lock", "LOCK_open", Wait.OTHER_LOCKS)
    assert "75% of it: dispatch_command > open_table > psi_mutex_lock." in first.text
    text = terminal.render(explanation.blocks([Explanation(CELL, "a", "b", (first,))]))
    assert "Most telling: the wait for LOCK_open" in text


@pytest.mark.parametrize(
    ("wait", "name"),
    [
        (waiting("lock_wait"), "a lock in lock_wait"),
        (waiting("lock_wait", "lock_sys", is_part=True), "a lock of lock_sys in lock_wait"),
        (waiting("handler::ha_update_row [mariadbd]"), "a lock under handler::ha_update_row"),
        (LockWait("", False, ("main", "retry", "my_sleep", "__select")), "a timer in retry"),
        (LockWait("LOCK_open", False, ()), "LOCK_open"),
    ],
)
def test_a_lock_is_named_as_well_as_it_is_known_and_follows_a_kind_that_tells(wait, name):
    assert [each.name for each in ranked({}, {wait: 900}, Wait.ROWS)[0]] == ["row locks", name]


def test_a_renamed_lock_counts_only_for_what_it_added():
    found, notes = ranked({waiting("old_name"): 900}, {waiting("new_name"): 900})
    assert found == []
    assert "The candidate waits longest for a lock in new_name: 900 us" in notes[1]
    (lock, _), _ = ranked({waiting("old_name"): 900}, {waiting("new_name"): 3000})
    assert (lock.name, lock.change) == ("a lock in new_name", 2100)
    assert "a lock in old_name, which may be the same" in lock.text
