"""The names that sysbench 0.4 and 0.5 had for tests and options, and today's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

TESTS = {
    "oltp": "oltp_read_write",
    "oltp_complex_rw": "oltp_read_write",
    "oltp_complex_ro": "oltp_read_only",
    "oltp_simple": "oltp_point_select",
    "select": "oltp_point_select",
    **{name: f"oltp_{name}" for name in ("insert", "delete", "update_index", "update_non_index")},
}
KEPT_TESTS = ("oltp_write_only", "select_random_points", "select_random_ranges", "bulk_insert")
# Options that are now keys of an experiment.
KEYS = {
    "oltp_table_size": "rows",
    "oltp_tables_count": "tables",
    "num_threads": "threads",
    "max_time": "time",
    "mysql_table_engine": "engine",
}
_UNPREFIXED = """auto_inc range_size point_selects simple_ranges sum_ranges order_ranges
    distinct_ranges index_updates non_index_updates delete_inserts range_selects skip_trx
    secondary create_secondary"""
_RENAMED = {
    **{f"oltp_{name}": name for name in _UNPREFIXED.split()},
    "oltp_dist_type": "rand_type",
    **{f"oltp_dist_{name}": f"rand_spec_{name}" for name in ("iter", "pct", "res")},
    "random_ranges_delta": "delta",
}
_GONE = {
    "mysql_engine_trx": "the server is asked whether the engine has transactions",
    "myisam_max_rows": "today's sysbench sets no MAX_ROWS",
    "rand_init": "--seed sets the seed",
    "init_rng": "--seed sets the seed",
}
# Options that chose among the things that the test `oltp` could do.
_MODES = {
    ("oltp_test_mode", "simple"): "oltp_point_select",
    ("oltp_read_only", "on"): "oltp_read_only",
    ("oltp_write_only", "on"): "oltp_write_only",
}
_NO_MODE = {
    ("oltp_test_mode", "complex"),
    ("oltp_read_only", "off"),
    ("oltp_write_only", "off"),
    ("max_requests", "0"),
}
_IN_COMMANDS = {"table_size": "table_size", "tables": "tables", "mysql_storage_engine": "engine"}
_IN_COMMANDS |= {"rows": "table_size", "engine": "engine", "rand_type": "rand_type", "rate": "rate"}
_IN_COMMANDS |= {"tx_rate": "rate"}


@dataclass
class Modern:
    cases: list[str] = field(default_factory=list)
    # Keys of the experiment, such as `rows`.
    keys: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    # Each old name with its new one, and each option that was dropped with the reason.
    renamed: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)


def modern(cases: Sequence[str], options: Mapping[str, str]) -> Modern:
    """Old names become today's. Any other name passes unchanged."""
    found = Modern()
    left = {name.replace("-", "_"): value for name, value in options.items()}
    if "test" in left:
        cases = [*cases, PurePosixPath(left.pop("test")).stem]
        found.renamed["test"] = "case"
    mode = next((pair for pair in _MODES if pair in left.items()), None)
    tests = TESTS | ({"oltp": _MODES[mode]} if mode else {})
    for case in cases or ["oltp"] * bool(mode):
        name = tests.get(case.removesuffix(".lua"), case)
        found.cases += [name] * (name not in found.cases)
        found.renamed |= {case: name} if name != case else {}
    chose = any(case.removesuffix(".lua") == "oltp" for case in cases or ["oltp"])
    for name, value in left.items():
        if name in KEYS:
            found.keys[KEYS[name]], found.renamed[name] = value, KEYS[name]
        elif name in _RENAMED:
            found.options[_RENAMED[name]], found.renamed[name] = value, _RENAMED[name]
        elif name in _GONE:
            found.dropped[name] = _GONE[name]
        elif (name, value) in _NO_MODE or (chose and (name, value) in _MODES):
            found.dropped[name] = "it is implied"
        else:
            found.options[name] = value
    if (found.renamed or found.dropped) and "mysql_user" in found.options:
        del found.options["mysql_user"]
        found.dropped["mysql_user"] = "the private server has its own account"
    return found


def options_in(text: str) -> dict[str, str]:
    """The --NAME=VALUE words of a command line, with _ in the names."""
    pairs = re.findall(r"(?<![\w-])--(\w[\w-]{0,60})=[\"']?([^\s\"'\\]+)", text)
    return {name.replace("-", "_"): value for name, value in pairs}


def modern_command(command: str) -> dict[str, str]:
    """The `case`, `engine` and sizes that a command line names. It may hold a password too."""
    words = [word for word in command.split() if not word.startswith("-")]
    stock = {*TESTS.values(), *KEPT_TESTS}
    tests = [PurePosixPath(w).stem for w in words if w.endswith(".lua") or w in stock]
    found = modern(tests[:1], options_in(command))
    given = found.options | found.keys
    named = {key: given[name] for name, key in _IN_COMMANDS.items() if name in given}
    named |= {"case": found.cases[0]} if found.cases else {}
    # A script's variable says nothing.
    return {key: value for key, value in named.items() if "$" not in value}


def test_in(file_name: str) -> str:
    """The test that a log is named after, if there is no doubt."""
    names = {*TESTS.values(), *KEPT_TESTS, *(name for name in TESTS if "_" in name)}
    spelt = file_name.lower().replace("-", "_")
    name = max(sorted(name for name in names if name in spelt), key=len, default="")
    return TESTS.get(name, name)
