from pathlib import Path

import pytest

from pipeline import api
from pipeline.model.errors import InputError
from pipeline.servers import replication
from pipeline.servers.dialect import Dialect

WRITES = {"case": "oltp_insert"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [None]),
        ({"replicas": 0}, [None]),
        ({"replicas": "2"}, [2]),
        ({"vary": {"replicas": [0, " 2"]}}, [0, 2]),
        ({"replicas": 1, "variant": [{"name": "a", "replicas": 0}, {"name": "b"}]}, [0, 1]),
    ],
)
def test_every_variant_is_a_primary_if_any_has_replicas(settings, expected):
    variants = api.plan(**settings).variants
    assert [each.replicas for each in variants] == expected
    assert not any(each.settings for each in variants)


def test_a_file_gives_replicas_their_own_options_in_any_spelling_and_flags_replace_them():
    Path("own.toml").write_text("""
        replicas = 1
        set.sync_binlog = 1
        set.replica.sync_binlog = 0
        vary.replica.slave_parallel_threads = [0, 4]
        [[variant]]
        name = "one"
        set.replica.read_only = true
    """)
    first, _ = api.plan("own.toml").variants
    assert first.primary_settings == (("sync_binlog", "1"),)
    own = {"sync_binlog": "0", "read_only": "ON", "slave_parallel_threads": "0"}
    assert dict(first.replica_settings) == own
    (only,) = api.plan("own.toml", set={"replica.slave-parallel-threads": 2}).variants
    assert ("slave-parallel-threads", "2") in only.replica_settings


def test_a_scenarios_variable_keeps_its_meaning_under_a_deployments_key():
    Path("own.toml").write_text("""
        variables.replicas = 3
        [[step]]
        name = "read"
        sql = "SELECT {{replicas}}"
    """)
    variants = api.plan(suite="own.toml", vary={"replicas": [10, 1000]}).variants
    found = [(each.name, each.replicas, each.variables["replicas"]) for each in variants]
    assert found == [("replicas=10", None, "10"), ("replicas=1000", None, "1000")]


def test_without_replicas_a_key_cache_can_still_have_that_name():
    (variant,) = api.plan(set={"replica.key_buffer_size": "1M"}).variants
    assert variant.primary_settings == (("replica.key_buffer_size", "1M"),)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"vary": {"replicas": ["1", "two"]}}, "'two' is not a whole number"),
        ({"replicas": 17}, "out of range"),
        ({"set": {"replica.slave_parallel_threads": 4}}, "needs replicas"),
        ({"replica_server": "packaged"}, "--replica-server needs replicas"),
        ({"backlog": 10}, "--backlog needs replicas"),
        ({"metric": "lag"}, "--metric replica_lag_max_seconds needs replicas"),
        ({"replicas": 1, "metric": "replica_apply_tps"}, "needs a backlog"),
        ({"replicas": 1, "schedule": "turns"}, "--replicas needs whole runs"),
        ({"replicas": 1, "backlog": 10}, "oltp_read_only writes nothing"),
        ({"replicas": 1, "backlog": 10, "rate": 5, **WRITES}, "--rate does not apply"),
        ({"replicas": 1, "backlog": 10, "metric": "lag", **WRITES}, "A backlog has no lag"),
        ({"vary": {"replicas": [0, 1]}, "backlog": 10, **WRITES}, "in every variant"),
        ({"replicas": 1, "replica_server": "/no/such"}, "/no/such"),
        ({"replicas": 1, "suite": "lifecycle"}, "times one server"),
        ({"suite": "lifecycle", "schedule": "turns"}, "needs whole runs"),
        ({"suite": "lifecycle", "option": {"commits": "many"}}, "not a whole number"),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_planned(settings, cause):
    with pytest.raises(InputError, match=cause):
        api.plan(**settings)


@pytest.mark.parametrize(
    ("flavour", "gtids", "count"),
    [
        ("mariadb", "", 0),
        ("mariadb", "0-1-100,7-1-5", 105),
        ("mysql", "", 0),
        ("mysql", "3e11fa47-1234-11e1-9e33-080027429562:1", 1),
        ("mysql", "3e11fa47-1234-11e1-9e33-080027429562:1-5:7-9:tag:1-2,\n11111111-1111:4", 11),
    ],
)
def test_a_position_is_a_number_of_transactions(flavour, gtids, count):
    assert Dialect(flavour, (10, 11)).transactions_in(gtids) == count


def test_a_replica_may_be_newer_than_its_primary_but_not_of_an_older_series():
    primary = Dialect("mariadb", (10, 11, 19))
    for version in ((10, 11, 2), (11, 8, 0)):
        replication.check_pair(primary, Dialect("mariadb", version))
    for other in (Dialect("mariadb", (10, 6, 0)), Dialect("mysql", (11, 0, 0))):
        with pytest.raises(InputError, match="cannot open"):
            replication.check_pair(primary, other)
