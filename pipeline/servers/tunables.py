"""The settings that are worth trying, which tunables.toml lists, and those that never are."""

import functools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from pipeline.model.remedy import Price
from pipeline.servers.options import number

_PRICES: dict[Price, re.Pattern[str]] = {
    "durability": re.compile(
        r"innodb_(flush_log_at_\w+|doublewrite|checksums?(_algorithm)?|log_checksums|support_xa"
        r"|fast_shutdown|force_recovery|log_file_write_through)|sync_\w+|(sql_)?log_bin"
        r"|aria_(sync_log_dir|page_checksum|group_commit\w*)|delay_key_write|flush(_time)?"
        r"|rpl_semi_sync\w+|\w*default_storage_engine|rocksdb_(flush_log\w+|write_disable_wal)"
    ),
    "answers": re.compile(
        r"(tx|transaction)_\w*(isolation|read_only)|(super_)?read_only|(sql|old)_mode|old|autocommit"
        r"|\w*(character_set|collation)\w*|time_zone|lc_time_names|lower_case_\w+|sql_\w+"
        r"|(foreign_key|unique|check_constraint)_checks|group_concat_max_len|max_sort_length"
        r"|div_precision_increment|explicit_defaults_for_timestamp|auto_increment_\w+"
        r"|innodb_(autoinc_lock_mode|strict_mode|snapshot_isolation|ft_\w*(token|stopword)\w*)"
        r"|ft_\w*word\w*|default_(week_format|regex_flags)|max_recursive_iterations"
        r"|windowing_use_high_precision|information_schema_stats_expiry|completion_type"
        r"|max_(statement|execution)_time|\w*lock_wait_timeout|innodb_deadlock_detect"
    ),
    "security": re.compile(
        r"\w*(ssl|tls|password|secure|encrypt|auth|audit)\w*|local_infile|partial_revokes"
        r"|skip_(grant\w*|show_database)|log_bin_trust_\w+"
    ),
}
_NOT_SYNCED = re.compile(r"innodb_flush_method=(nosync|littlesync|o_direct_no_fsync)", re.I)
# These count only when tables are made.
FOR_NEW_TABLES = re.compile(
    r"(character_set|collation)_server|default_storage_engine"
    r"|innodb_(default_row_format|file_per_table|fill_factor|compression_default)"
)
_LADDER = (4, 32)


@dataclass(frozen=True)
class Tunable:
    name: str
    why: str
    low: int | str = 0
    high: int | str = 0
    values: tuple[int | str, ...] = ()
    scope: Literal["statement", "server"] = "server"
    restart: bool = False
    counters: tuple[str, ...] = ()
    signs: str = ""
    beside: tuple[str, ...] = ()
    errors: tuple[int, ...] = ()

    def others(self, value: str) -> list[str]:
        """The values to try in place of this one. Of a range: higher ones, and then its lowest."""
        if self.values:
            return [str(each) for each in self.values if str(each).lower() != value.lower()]
        low, high, now = (int(number(str(each)) or 0) for each in (self.low, self.high, value))
        higher = [min(max(now * factor, low), high) for factor in _LADDER]
        return [str(each) for each in dict.fromkeys([*higher, high, low]) if each != now]

    def is_used(self, counters: Mapping[str, float]) -> bool:
        return any(counters.get(name) for name in self.counters)


@functools.cache
def known() -> dict[str, Tunable]:
    text = files(__package__).joinpath("tunables.toml").read_text(encoding="utf-8")
    return {name: Tunable(name, **keys) for name, keys in tomllib.loads(text).items()}


def price(name: str, value: str) -> Price | None:
    """What may be given up by changing this variable."""
    if _NOT_SYNCED.fullmatch(f"{name}={value}"):
        return "durability"
    return next((each for each, names in _PRICES.items() if names.fullmatch(name)), None)
