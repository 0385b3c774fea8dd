"""The options that shaped the work of a sysbench log, as far as the log tells them."""

import re

from pipeline.formats import old_sysbench
from pipeline.model.units import truth

_OPTION = re.compile(r"""(?<!\S)--(\w[\w-]{0,60})(?:=("[^"]*"|'[^']*'|[^\s\\"'`]*))?""")
# What ends a command: a pipe, a redirection, the next command or a comment.
_END = re.compile(r"\s(?:\||\d?>|&|#)|;\s")
# These say where, for how long and with what output a test ran, or are a part of its cell.
_INCIDENTAL = re.compile(
    r"time|events|max_requests|warmup_time|(tx_)?rate|threads|thread_.*|forced_shutdown|report_.*"
    r"|percentile|histogram|verbosity|(\w+_)?debug|rand_seed|seed_rng|config_file|db_driver"
    r"|(mysql_storage_)?engine|\w+_(host|port|socket|user|db|ssl_(key|cert|ca))|oltp_table_name"
    r"|.*(pass|pwd|secret|token|credential).*"
)
_ONCE = """tables simple_ranges sum_ranges order_ranges distinct_ranges index_updates
    non_index_updates delete_inserts"""
# Those of the stock tests, so that an option at its default is the same as none.
_DEFAULTS = {
    **dict.fromkeys(_ONCE.split(), "1"),
    **dict.fromkeys(("point_selects", "random_points", "number_of_ranges"), "10"),
    **dict.fromkeys(("auto_inc", "create_secondary", "range_selects"), "on"),
    **dict.fromkeys(("secondary", "skip_trx", "validate", "mysql_ssl", "mysql_compression"), "off"),
    "table_size": "10000",
    "range_size": "100",
    "delta": "5",
    "reconnect": "0",
    "db_ps_mode": "auto",
    "mysql_ignore_errors": "1213,1020,1205",
    "rand_spec_iter": "12",
    "rand_spec_pct": "1",
    "rand_spec_res": "75",
    "rand_pareto_h": "0.2",
}
# sysbench 0.4 describes its test in words.
_DISTRIBUTION = re.compile(r"Using (Uniform|Special|Normal) distribution")


def given(command: str) -> dict[str, str]:
    """By today's names. The value is empty where a script's variable hides it."""
    pairs = _OPTION.findall(_END.split(command)[0])
    found = old_sysbench.modern([], {name: value.strip("\"'") or "on" for name, value in pairs})
    named = {("table_size" if key == "rows" else key): value for key, value in found.keys.items()}
    return {
        name: "" if "$" in value else _spelt(name, value)
        for name, value in (found.options | named).items()
        if not _INCIDENTAL.fullmatch(name) and "@" not in value
    }


def in_effect(command: str, version: str, output: str) -> dict[str, str]:
    """With the defaults, if the whole command is there to show that they applied."""
    found = {}
    if is_whole(command):
        found = _DEFAULTS | {"rand_type": "uniform" if version >= "1.1" else "special"}
    found |= given(command)
    if distribution := _DISTRIBUTION.search(output):
        found["rand_type"] = distribution[1].lower().replace("normal", "gaussian")
        found["skip_trx"] = "on" if "Skipping BEGIN/COMMIT" in output else "off"
    return found


def is_whole(command: str) -> bool:
    own = _END.split(command)[0]
    hidden = re.search(r"""(?<!\S)["']?\$|--config.file|\.\.\.""", own)
    return "run" in re.findall(r"[^\s\"'`]+", own) and not hidden


def _spelt(name: str, value: str) -> str:
    if _DEFAULTS.get(name) in ("on", "off") and (switch := truth(value)) is not None:
        return "on" if switch else "off"
    return value
