import pytest

from pipeline.model.errors import InputError
from pipeline.servers import configure


def test_the_last_spelling_wins_but_for_options_that_accumulate(mariadb, cnf):
    name = cnf(
        "[mysqld]\ntable_open_cache=1\noptimizer_switch=mrr=on\nloose-table-open-cache=500\n"
        "optimizer_switch=index_merge=off\nkey_buffer=1M\nhot.key_buffer_size=3M\nlog_bin\n"
    )
    config = configure(mariadb, name, [("key_buffer_size", "2M"), ("--skip-log-bin", None)])
    assert config.options == (
        "--optimizer-switch=mrr=on",
        "--loose-table-open-cache=500",
        "--optimizer-switch=index_merge=off",
        "--hot.key-buffer-size=3M",
        "--key-buffer-size=2M",
        "--skip-log-bin",
    )


def test_every_rejected_option_is_named_at_once_with_its_source_line(mariadb, cnf):
    cnf("[mysqld]\n\ninnodb_flush_method=sideways", "more.cnf")
    cnf("\nkey_cache_partitions=4", "part.cnf")
    name = cnf(
        '{% extends "default" %}\n{% block options %}\n{% for n in range(3) %}\n# {{ n }}\n'
        "{% endfor %}\ninnodb_additional_mem_pool_size={{ cores }}M\n"
        '{% include "part" %}\n!include more.cnf\ninit_connect\ncharacter_set_server=klingon\n'
        "{% endblock %}"
    )
    with pytest.raises(InputError) as raised:
        configure(mariadb, name, [("max_conections", "9"), ("default_storage_engine", "nope")])
    expected = [
        ("my.cnf:6: innodb_additional_mem_pool_size=", "no successor"),
        ("part.cnf:2: key_cache_partitions=4", "Use key_cache_segments"),
        ("more.cnf:3: innodb_flush_method=sideways", "setting value"),
        ("my.cnf:9: init_connect", "needs a value"),
        ("my.cnf:10: character_set_server=klingon", "not a compiled character set"),
        ("--set: max_conections=9", "Did you mean max_connections"),
        ("--set: default_storage_engine=nope", "no such engine"),
    ]
    for line, (place, reason) in zip(raised.value.cause.splitlines()[1:], expected, strict=True):
        assert place in line
        assert reason in line


@pytest.mark.parametrize("name", ["", "--", "a b", "a=b"])
def test_a_setting_with_no_proper_name_is_bad_input(name, mariadb):
    with pytest.raises(InputError, match="not an option's name"):
        configure(mariadb, "default", [(name, "1")])


def test_set_variable_is_applied_and_confined_like_any_option(mariadb, cnf):
    name = cnf("[mysqld]\nset-variable = sort_buffer_size=1M\nset-variable = datadir=/x\n")
    config = configure(mariadb, name, [("set_variable", "back_log = '7'"), ("-O port", "1")])
    assert config.options == ("--sort-buffer-size=1M", "--back-log=7")
    assert [option.name for option in config.left_out] == ["datadir", "port"]


def test_only_options_that_shape_the_data_change_the_layout_key(mariadb):
    def key(**settings):
        return configure(mariadb, "default", list(settings.items())).layout_key

    assert key() == key(innodb_buffer_pool_size="64M", innodb_flush_log_at_trx_commit="0")
    assert key(innodb_page_size="8k") == key(loose_innodb_page_size="8192")
    others = [key(innodb_page_size="8k"), key(character_set_server="utf8mb4"), key(init_sql="DO 1")]
    assert len({key(), *others}) == 4


def test_settings_that_change_what_a_setup_loads_get_data_of_their_own(mariadb):
    changes = {
        "default_time_zone": "+05:00",
        "max_recursive_iterations": "5",
        "group_concat_max_len": "5",
        "enforce_storage_engine": "myisam",
        "innodb_default_row_format": "compact",
    }
    each = [[], *([pair] for pair in changes.items())]
    assert len({configure(mariadb, "default", s).layout_key for s in each}) == len(each)
