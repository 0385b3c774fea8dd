"""Slowdowns with a known cure, as the flags of `bench`, and the dump that most of them use."""

import argparse
from collections.abc import Mapping
from pathlib import Path

SERVERS = {
    "old": "conda:mysql=5.7",
    "middle": "conda:mysql-server=8.0.30",
    "new": "conda:mysql-server=8.4.2",
}
_DIGITS = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10))
_TEXT = "CHARSET utf8mb4 COLLATE utf8mb4_general_ci"
DUMP = f"""CREATE DATABASE depot; USE depot;
CREATE TABLE digit {_DIGITS};
CREATE TABLE number (n INT PRIMARY KEY);
INSERT INTO number SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n
  FROM digit a, digit b, digit c, digit e, digit f ORDER BY n;
CREATE TABLE hub (id INT PRIMARY KEY, name VARCHAR(40), zone INT) {_TEXT};
INSERT INTO hub SELECT n, SHA1(n), n % 12 FROM number WHERE n <= 400;
CREATE TABLE parcel (id INT PRIMARY KEY, barcode VARCHAR(48) NOT NULL, sender INT NOT NULL,
  receiver INT NOT NULL, hub INT NOT NULL, grams INT NOT NULL, note VARCHAR(60),
  KEY (barcode(9)), KEY (sender), KEY (receiver)) {_TEXT};
INSERT INTO parcel SELECT n, SHA1(n), n * 7 % 9001, n * 13 % 8009, 1 + n % 400, n * 31 % 30011,
  CONCAT('leave at door ', n) FROM number WHERE n <= 60000;
CREATE TABLE scan (id INT PRIMARY KEY, parcel INT NOT NULL, KEY (parcel)) {_TEXT};
INSERT INTO scan SELECT n + 100000 * d AS id, n FROM number, digit WHERE d < 3 ORDER BY id;
CREATE TABLE manifest (id INT PRIMARY KEY, tour INT NOT NULL, stop INT NOT NULL, body JSON,
  UNIQUE KEY (tour, stop)) {_TEXT};
INSERT INTO manifest SELECT n, n % 300, n,
  JSON_OBJECT('items', REPEAT('y', IF(n = 611, 600000, 150))) FROM number WHERE n <= 3000;
DROP TABLE digit, number;
"""
# Each statement is in its log with these numbers, among look-ups that have not changed.
_NUMBERS = (7, 11, 123, 250)
STATEMENTS = {
    "long-list": f"SELECT COUNT(*) FROM scan WHERE id IN {tuple(range(2, 60002, 2))}",
    "prefix": "SELECT id, note FROM parcel WHERE barcode IN (SHA1({0}), SHA1({0}1))",
    "wide-sort": "SELECT * FROM manifest WHERE tour = {0} ORDER BY id",
    "either": "SELECT COUNT(*) FROM parcel WHERE sender = {0} OR receiver = {0}",
    "sent": "SELECT SUM(grams) FROM parcel WHERE sender = {0}",
    "grouped": "SELECT note, COUNT(*) FROM parcel WHERE id < {0}0 + 4000 "
    "GROUP BY note ORDER BY 2, 1 LIMIT 3",
    "unindexed-join": "SELECT COUNT(*) FROM hub h JOIN parcel p ON p.grams = h.zone + {0} "
    "WHERE p.id < 3000",
    "joined": "SELECT SUM(p.grams) FROM hub h JOIN parcel p ON p.sender = h.id "
    "WHERE h.zone = {0} % 12 AND p.id < 50000",
}
_STALE = (
    "UPDATE mysql.innodb_index_stats SET stat_value = 1 WHERE table_name = 'parcel' "
    "AND index_name = 'sender' AND stat_name LIKE 'n_diff%'"
)
_EXPERIMENTS = {
    "lost-index": '[[variant]]\nname = "old"\n[[variant]]\nname = "new"\ndata = ["drop.sql"]\n',
    "stale": '[[variant]]\nname = "old"\n[[variant]]\nname = "new"\ntemplate = "stale.cnf"\n',
}


def add_servers(parser: argparse.ArgumentParser) -> None:
    for name, server in SERVERS.items():
        parser.add_argument(f"--{name}", default=server)


def write_inputs() -> None:
    Path("depot.sql").write_text(DUMP)
    Path("drop.sql").write_text("ALTER TABLE depot.parcel DROP INDEX sender;\n")
    sql = f"init_sql = {_STALE}\ninit_sql = FLUSH TABLES\n"
    Path("stale.cnf").write_text(f"[mysqld]\ninnodb_buffer_pool_size = 512M\n[sqldyno]\n{sql}")
    for name, text in _EXPERIMENTS.items():
        Path(f"{name}.toml").write_text(text)
    for name, statement in STATEMENTS.items():
        write_log(name, statement)


def write_log(name: str, statement: str) -> None:
    others = "SELECT name FROM hub WHERE id = {0};\nSELECT note FROM parcel WHERE id = {0};\n"
    each = (f"{statement};\n{others}".format(number) for number in _NUMBERS)
    Path(f"{name}.sql").write_text("USE depot;\n" + "".join(each))


def log(name: str) -> list[str]:
    return ["--data", "depot.sql", "--suite", f"{name}.sql"]


def between(old: str, new: str) -> list[str]:
    return ["--server", old, "--server", new]


def known(servers: Mapping[str, str]) -> dict[str, list[str]]:
    """Seven are real, and five are planted in the packaged server's settings or data."""
    old, middle, new = (servers[name] for name in SERVERS)
    shape, packaged = [*between(old, new), "--suite", "shapes", "--case"], ["--server", "packaged"]
    large = ["--rows", "200000", "--option", "rand_type=uniform", "--case", "oltp_point_select"]
    return {
        "semijoin": [*shape, "subquery-exists-limit"],
        "antijoin": [*shape, "subquery-not-exists-few-keys"],
        "not-in": [*shape, "subquery-not-in-few-keys"],
        "long-list": [*between(old, middle), *log("long-list")],
        "prefix": [*between(middle, new), *log("prefix")],
        "wide-sort": [*between(old, new), *log("wide-sort")],
        "hash-join": [*between(new, "packaged"), *log("unindexed-join")],
        "index-merge": [
            *packaged,
            *log("either"),
            "--vary",
            "optimizer_switch=index_merge=on,index_merge=off",
        ],
        "temporary-size": [*packaged, *log("grouped"), "--vary", "tmp_table_size=16M,16K"],
        "buffer-pool": [
            *packaged,
            *large,
            "--threads",
            "2",
            "--vary",
            "innodb_buffer_pool_size=512M,8M",
        ],
        "lost-index": [*packaged, *log("sent"), "--experiment", "lost-index.toml"],
        "stale-statistics": [*packaged, *log("joined"), "--experiment", "stale.toml"],
    }
