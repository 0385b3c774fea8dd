"""Everything that differs between flavours and versions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Flavour = Literal["mariadb", "mysql"]

# Where packages, install prefixes and build folders keep their parts, under the basedir.
BINARY_FOLDERS = ("bin", "sbin", "libexec", "sql", "runtime_output_directory", ".")
BINARY_NAMES = ("mariadbd", "mysqld")
SHARE_FOLDERS = ("share/mariadb", "share/mysql", "share/mysql-*", "share", "sql/share", "scripts")
PLUGIN_FOLDERS = (
    "lib*/plugin",
    "lib*/mariadb/plugin",
    "lib*/mysql/plugin",
    "plugin_output_directory",
)

# Options whose value shows under another name, which depends on the version.
VARIABLE_ALIASES = {
    "transaction_isolation": "tx_isolation",
    "transaction_read_only": "tx_read_only",
    "default_time_zone": "time_zone",
    "default_storage_engine": "storage_engine",
    "table_cache": "table_open_cache",
}

# Words that some servers reserve, and that others take as a name.
RESERVED = frozenset(
    """array cube cume_dist current_role delete_domain_id dense_rank do_domain_ids empty except
    external first_value function generated get grouping groups ignore_domain_ids intersect
    io_after_gtids io_before_gtids json_table lag last_value lateral lead library manual member
    nth_value ntile of offset optimizer_costs option over page_checksum parallel parse_vcol_expr
    percent_rank portion qualify rank recursive ref_system_id returning row row_number rows sets
    stats_auto_recalc stats_persistent stats_sample_pages stored system tablesample to_date vector
    virtual window""".split()  # noqa: SIM905
)

# SQL that not every server has: its name in a message, and the first MariaDB and MySQL with it.
_NEVER = (999,)
FEATURES: dict[str, tuple[str, tuple[int, ...], tuple[int, ...]]] = {
    "collations-0900": ("MySQL's 0900 collations", _NEVER, (8, 0, 1)),
    "collations-1400": ("MariaDB's uca1400 collations", (10, 10, 1), _NEVER),
    "cte": ("common table expressions", (10, 2, 2), (8, 0, 1)),
    "descending-indexes": ("descending indexes", (10, 8, 1), (8, 0, 1)),
    "hash-join": ("hash joins", (5, 3), (8, 0, 20)),
    "intersect": ("INTERSECT and EXCEPT", (10, 3), (8, 0, 31)),
    "json": ("JSON", (10, 2, 7), (5, 7, 8)),
    "json-aggregates": ("JSON_ARRAYAGG", (10, 5), (5, 7, 22)),
    "json-table": ("JSON_TABLE", (10, 6), (8, 0, 4)),
    "join-order-hints": ("hints for the order of a join", (12, 0, 1), (8, 0, 1)),
    "lateral": ("LATERAL", _NEVER, (8, 0, 14)),
    "multi-valued-indexes": ("multi-valued indexes", _NEVER, (8, 0, 17)),
    "optimizer-hints": ("hints for the optimiser", (12, 0, 1), (5, 7, 7)),
    "regexp-replace": ("REGEXP_REPLACE", (10, 0, 5), (8, 0, 4)),
    "set-statement": ("SET STATEMENT", (10, 1, 2), _NEVER),
    "set-var": ("the hint SET_VAR", _NEVER, (8, 0, 3)),
    "skip-locked": ("SKIP LOCKED", (10, 6), (8, 0, 1)),
    "window-functions": ("window functions", (10, 2), (8, 0, 2)),
}

# Status counters that every flavour and version keeps.
COMMON_COUNTERS = re.compile(
    r"Handler_(read_(first|key|last|next|prev|rnd|rnd_next)|write|update|delete|commit|prepare"
    r"|rollback|savepoint)|Select_(full_join|full_range_join|range|range_check|scan)"
    r"|Sort_(merge_passes|range|rows|scan)|Created_tmp_(tables|disk_tables|files)"
    r"|Com_(select|insert|update|delete|replace|begin|commit|rollback|stmt_(re)?prepare)"
    r"|Key_(read|write)(s|_requests)|Binlog_(stmt_)?cache_(disk_)?use|Bytes_(sent|received)"
    r"|Opened_(files|tables|table_definitions)|Table_locks_(immediate|waited)|Threads_created"
    r"|Connections|Aborted_(clients|connects)|Slow_queries"
    r"|Innodb_(buffer_pool_(pages_flushed|reads|(read|write)_requests|read_ahead|wait_free)"
    r"|data_(fsyncs|read|reads|writes|written)|dblwr_(writes|pages_written)|row_lock_waits"
    r"|log_(waits|writes|write_requests)|os_log_written|pages_(created|read|written))"
)
# MariaDB gives Innodb_row_lock_time in seconds from 10.6.0 on, until each series has the fix of
# MDEV-29311. 10.7 and 10.8 never got it.
_ROW_LOCK_SECONDS = (
    *(((10, 6), (10, 6, 15)), ((10, 7), (10, 9, 8)), ((10, 10), (10, 10, 6))),
    *(((10, 11), (10, 11, 5)), ((11, 0), (11, 0, 3)), ((11, 1), (11, 1, 2))),
    ((11, 2), (11, 2, 1)),
)

_RENAMED = {
    "CHANGE MASTER": "CHANGE REPLICATION SOURCE",
    "MASTER": "SOURCE",
    "Master": "Source",
    "SLAVE": "REPLICA",
    "Slave": "Replica",
}


@dataclass(frozen=True)
class Dialect:
    flavour: Flavour
    version: tuple[int, ...]

    def __str__(self) -> str:
        name = "MariaDB" if self.flavour == "mariadb" else "MySQL"
        return f"{name} {'.'.join(map(str, self.version))}"

    def _since(self, *, mariadb: tuple[int, ...] = (999,), mysql: tuple[int, ...] = (999,)) -> bool:
        return self.version >= (mariadb if self.flavour == "mariadb" else mysql)

    def lacks(self, feature: str) -> str | None:
        """If it lacks this key of FEATURES, that in words."""
        name, mariadb, mysql = FEATURES[feature]
        return None if self._since(mariadb=mariadb, mysql=mysql) else f"the server lacks {name}"

    def nearest_collation(self, name: str) -> str | None:
        """For one of MySQL's 0900 or MariaDB's uca1400 collations. Their languages are lost."""
        if not (found := re.fullmatch(r"(?:(utf\w+?|ucs2)_)?(?:\w+_)?(0900|uca1400)(\w*)", name)):
            return None
        charset, ending = (found[1] or "utf8mb4").replace("utf8mb3", "utf8"), found[3]
        how = next((each for each in ("as_cs", "as_ci", "ai_cs") if each in ending), "ai_ci")
        if not self.lacks("collations-1400"):
            own = "nopad_bin" if ending == "_bin" else f"uca1400_nopad_{how}"
        elif not self.lacks("collations-0900") and charset == "utf8mb4":
            own = f"0900_{how.replace('ai_cs', 'as_cs')}"
        elif ending == "_bin" or how.endswith("cs"):
            own = "bin"
        else:
            own = "unicode_520_ci" if self._since(mariadb=(10,), mysql=(5, 6)) else "unicode_ci"
        return f"{charset}_{own}"

    def analysing(self, table: str, columns: str) -> list[str]:
        """The statements that give these columns histograms, and then a table new statistics."""
        own = [f"ANALYZE TABLE {table}"]
        if self._since(mariadb=(10, 0, 1)):
            return [f"ANALYZE TABLE {table} PERSISTENT FOR ALL", *own]
        takes_them = bool(columns) and self._since(mysql=(8, 0, 3))
        return [f"ANALYZE TABLE {table} UPDATE HISTOGRAM ON {columns}"] * takes_them + own

    @property
    def has_default_expressions(self) -> bool:
        return self._since(mariadb=(10, 2, 1), mysql=(8, 0, 13))

    @property
    def innodb_tables(self) -> str:
        """How the names of InnoDB's dictionary tables in information_schema begin."""
        return "innodb_" if self._since(mysql=(8, 0, 3)) else "innodb_sys_"

    @property
    def accepts_abbreviations(self) -> bool:
        return not self._since(mysql=(5, 7))

    @property
    def initialises_itself(self) -> bool:
        """Whether it has --initialize-insecure. The others read SQL scripts with --bootstrap."""
        return self._since(mysql=(5, 7))

    @property
    def bootstrap_scripts(self) -> list[str]:
        """As the install script's, less help texts and sys schema: a restore would copy them."""
        performance = ["*_performance_tables.sql"] if self._since(mariadb=(5, 5)) else []
        return ["m*_system_tables.sql", *performance, "m*_system_tables_data.sql"]

    @property
    def remove_network_accounts(self) -> str:
        table = "global_priv" if self._since(mariadb=(10, 4)) else "user"
        return f"DELETE FROM mysql.{table} WHERE host <> 'localhost' OR user = ''"

    @property
    def check_options(self) -> list[str]:
        """Makes the binary read its options, report the bad ones and exit."""
        # From 8.0 on, --help no longer reports unknown options.
        return ["--validate-config"] if self._since(mysql=(8, 0, 16)) else ["--verbose", "--help"]

    @property
    def option_groups(self) -> tuple[str, ...]:
        """For when there is no binary to ask."""
        own = ("mariadb", "mariadbd") if self.flavour == "mariadb" else ()
        series = ".".join(map(str, self.version[:2]))
        return ("server", "mysqld", *own, *(f"{name}-{series}" for name in ("mysqld", *own)))

    @property
    def has_redo_capacity(self) -> bool:
        return self._since(mysql=(8, 0, 30))

    @property
    def redo_files(self) -> int:
        """How many files of innodb_log_file_size it makes by default."""
        return 1 if self._since(mariadb=(10, 5)) else 2

    @property
    def row_lock_unit(self) -> float:
        """The seconds that 1 in Innodb_row_lock_time stands for."""
        is_affected = any(first <= self.version < fixed for first, fixed in _ROW_LOCK_SECONDS)
        return 1 if self.flavour == "mariadb" and is_affected else 0.001

    @property
    def no_other_listeners(self) -> list[str]:
        return ["--mysqlx=OFF"] if self._since(mysql=(8, 0)) else []

    @property
    def no_tls(self) -> str:
        """Newer servers make certificates of their own, and newer clients use them unasked."""
        return "--tls-version=" if self._since(mysql=(8, 4)) else "--skip-ssl"

    def offers_tls(self, variables: Mapping[str, str]) -> bool:
        if self._since(mysql=(8, 4)):
            return bool(variables.get("tls_version"))
        return variables.get("have_ssl") == "YES"

    @property
    def require_tls(self) -> str:
        """Takes an account."""
        alters = self._since(mysql=(5, 7))
        return "ALTER USER {} REQUIRE SSL" if alters else "GRANT USAGE ON *.* TO {} REQUIRE SSL"

    @property
    def takes_language(self) -> bool:
        """Whether its error messages are named by --language, and not by --lc-messages-dir."""
        return self.version < (5, 5)

    @property
    def no_table_links(self) -> list[str]:
        """Makes MyISAM and Aria ignore DATA DIRECTORY. From 8.0 on, that is the default."""
        return [] if self._since(mysql=(8, 0, 2)) else ["--skip-symbolic-links"]

    @property
    def needs_no_dir_mode(self) -> bool:
        """Whether InnoDB obeys DATA DIRECTORY despite `no_table_links`, unless sql_mode has
        NO_DIR_IN_CREATE. In MariaDB's strict mode, that would turn the clause into an error."""
        return self.flavour == "mysql"

    @property
    def lacks_no_auto_create_user(self) -> bool:
        """An sql_mode that earlier servers write into a dump, with each trigger and routine."""
        return self._since(mysql=(8, 0, 11))

    @property
    def delete_binary_logs(self) -> str:
        return "RESET BINARY LOGS AND GTIDS" if self._since(mysql=(8, 2)) else "RESET MASTER"

    @property
    def has_gtids(self) -> bool:
        return self._since(mariadb=(10, 0, 2), mysql=(5, 7, 5))

    @property
    def gtid_settings(self) -> list[tuple[str, str]]:
        on = [("gtid_mode", "ON"), ("enforce_gtid_consistency", "ON")]
        return on if self.flavour == "mysql" else []

    def gtid_variable(self, *, of_replica: bool) -> str:
        """It holds the transactions that a primary has logged, or that a replica has applied."""
        if self.flavour == "mysql":
            return "gtid_executed"
        return "gtid_slave_pos" if of_replica else "gtid_binlog_pos"

    def transactions_in(self, gtids: str) -> int:
        """Their number, if the first had the number 1."""
        if self.flavour == "mariadb":
            return sum(map(int, re.findall(r"\d+-\d+-(\d+)", gtids)))
        spans = re.findall(r":(\d+)(?:-(\d+))?", gtids)
        return sum(int(last or first) - int(first) + 1 for first, last in spans)

    @property
    def forget_applied(self) -> str:
        is_mysql = self.flavour == "mysql"
        return self.delete_binary_logs if is_mysql else "SET GLOBAL gtid_slave_pos = ''"

    @property
    def follow_gtids(self) -> str:
        """For CHANGE MASTER. Without TLS, MySQL 8 sends a password only under the primary's key."""
        if self.flavour == "mariadb":
            return "MASTER_USE_GTID = slave_pos"
        return "MASTER_AUTO_POSITION = 1" + ", GET_MASTER_PUBLIC_KEY = 1" * self._since(mysql=(8,))

    @property
    def show_binary_log(self) -> str:
        return "SHOW BINARY LOG STATUS" if self._since(mysql=(8, 2)) else "SHOW MASTER STATUS"

    def replication_words(self, text: str) -> str:
        """A statement or a column's name that has MASTER and SLAVE, as this server says it."""
        for old, new in _RENAMED.items() if self._since(mysql=(8, 0, 23)) else ():
            text = text.replace(old, new)
        return text

    @property
    def clients(self) -> tuple[str, ...]:
        return ("mariadb", "mysql") if self.flavour == "mariadb" else ("mysql", "mariadb")


# For reading a template with no server at hand: one of each flavour, and one of each generation.
USUAL = (Dialect("mariadb", (10, 11, 0)), Dialect("mysql", (8, 4, 0)))
SAMPLES = (
    *USUAL,
    *(Dialect("mariadb", version) for version in ((5, 5, 0), (11, 8, 0))),
    *(Dialect("mysql", version) for version in ((5, 7, 0), (8, 0, 40), (9, 6, 0))),
)
