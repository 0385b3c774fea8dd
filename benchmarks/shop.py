"""A small shop, with a dump and query logs that a real server writes.

python -m benchmarks.shop FOLDER [--server packaged] [--digests 20] [--visits 500]

It writes shop.sql.gz, slow.log and general.log into FOLDER. The dump is from before the logs began.
"""

import contextlib
import gzip
import itertools
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import parser_for
from pipeline import servers
from pipeline.model.progress import Progress
from pipeline.servers import releases
from pipeline.system import process
from pipeline.system.scratch import scratch

CUSTOMERS, PRODUCTS = 2000, 500
# The one statement that needs the index `by_customer`. It is 1% of the calls.
NEEDS_INDEX = "SELECT id, total FROM orders WHERE customer_id = %d ORDER BY id DESC LIMIT 5"
SCHEMA = (
    "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(60), "
    "city VARCHAR(20), visits INT, joined DATE, UNIQUE KEY (email))",
    "CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(40), price DECIMAL(8, 2), stock INT, "
    "category INT, weight INT, KEY (category))",
    "CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, product_id INT, total DECIMAL(8, 2),"
    " status VARCHAR(10), placed DATETIME, KEY by_customer (customer_id))",
)
PROGRAMS = (
    "CREATE VIEW stocked AS SELECT id, title, price FROM products WHERE stock > 0",
    "CREATE TRIGGER sold AFTER INSERT ON orders FOR EACH ROW "
    "UPDATE products SET stock = stock - 1 WHERE id = NEW.product_id",
    "CREATE PROCEDURE visit (who INT) BEGIN UPDATE customers SET visits = visits + 1 "
    "WHERE id = who; SELECT name FROM customers WHERE id = who; END",
)
_COLUMNS = {
    "customers": ("id", "name", "email", "city", "visits", "joined"),
    "products": ("id", "title", "price", "stock", "category", "weight"),
    "orders": ("id", "customer_id", "product_id", "total", "status", "placed"),
}


@contextlib.contextmanager
def served(name: str = "packaged") -> Iterator[servers.Server]:
    if releases.is_release(name):
        name = str(releases.install(name, Progress()))
    found = servers.packaged() if name == "packaged" else servers.find_installation(Path(name))
    config = servers.configure(found, "default", [("innodb_flush_log_at_trx_commit", "0")])
    with scratch("shop") as folder:
        servers.initialise(found, config, folder / "data", folder / "log")
        with servers.start(found, config, folder / "data", folder / "log") as server:
            yield server


def fill(server: servers.Server, orders: int) -> None:
    draw = random.Random(1)
    # A trigger or a view keeps its connection's collation, and MariaDB lacks MySQL 8's default.
    server.query("SET NAMES utf8mb4 COLLATE utf8mb4_general_ci")
    for sql in ("CREATE DATABASE shop CHARSET utf8mb4 COLLATE utf8mb4_general_ci", "USE shop"):
        server.query(sql)
    rows = {
        "customers": (
            f"({n}, 'Customer {n}', 'c{n}@example.org', 'City {n % 50}', 0, '2020-01-01')"
            for n in range(CUSTOMERS)
        ),
        "products": (f"({n}, 'Item {n}', {n % 90}.5, 999, {n % 40}, {n})" for n in range(PRODUCTS)),
        "orders": (
            f"({n}, {draw.randrange(CUSTOMERS)}, {n % PRODUCTS}, {n % 99}.25, 'paid', '2024-05-06')"
            for n in range(orders)
        ),
    }
    for creating, (table, values) in zip(SCHEMA, rows.items(), strict=True):
        server.query(creating)
        while batch := ", ".join(itertools.islice(values, 5000)):
            server.query(f"INSERT INTO {table} VALUES {batch}")
    for sql in PROGRAMS:
        server.query(sql)


def dump(server: servers.Server, file: Path) -> None:
    where = ["--no-defaults", "--user=root", f"--socket={server.address.socket}"]
    process.run(["mariadb-dump", *where, "--routines", f"--result-file={file}", "shop"])


def visits(count: int, digests: int, orders: int) -> Iterator[list[str]]:
    """Each is the ten statements of one connection. A tenth of them place an order."""
    draw = random.Random(2)
    look_ups = [
        f"SELECT {', '.join(columns)} FROM {table} WHERE id = %d"
        for size in range(1, 7)
        for table, names in _COLUMNS.items()
        for columns in itertools.combinations(names, size)
    ]
    others = [
        "SELECT title, price FROM stocked WHERE id IN (%d, 7, 11)",
        "SELECT name FROM customers WHERE email = 'c%d@example.org'",
        "SELECT COUNT(*), MAX(price) FROM products WHERE category = %d MOD 40",
        "SELECT o.total, p.title FROM orders o JOIN products p ON p.id = o.product_id "
        "WHERE o.id = %d",
        "SELECT SUM(total) FROM orders WHERE id BETWEEN %d AND 600",
        "SELECT title FROM products WHERE id >= %d ORDER BY id LIMIT 10",
    ]
    reads = itertools.cycle([*others, *look_ups][: digests - 5])
    for number in range(count):
        own = [next(reads) % draw.randrange(PRODUCTS) for _ in range(10)]
        who = draw.randrange(CUSTOMERS)
        if number % 10 == 0:
            order = f"({orders + number}, {who}, {who % PRODUCTS}, 9.5, 'new', NOW())"
            own[:4] = [
                "BEGIN",
                f"INSERT INTO orders VALUES {order}",
                f"CALL visit({who})",
                "COMMIT",
            ]
        if number % 10 == 5:
            own[0] = NEEDS_INDEX % who
        yield own


def make(
    folder: Path, name: str = "packaged", digests: int = 20, count: int = 500, orders: int = 50_000
) -> None:
    """`count` is the number of visits."""
    folder.mkdir(parents=True, exist_ok=True)
    with served(name) as server:
        fill(server, orders)
        dump(server, plain := folder / "shop.sql")
        (folder / "shop.sql.gz").write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()
        slow, general = (server.address.socket.with_name(n) for n in ("slow.log", "general.log"))
        names = "GLOBAL slow_query_log_file = %s, GLOBAL general_log_file = %s"
        server.query(f"SET {names}, GLOBAL long_query_time = 0", [str(slow), str(general)])
        server.query("SET GLOBAL slow_query_log = 1, GLOBAL general_log = 1")
        for statements in visits(count, digests, orders):
            with contextlib.closing(server.client()) as client:
                for sql in ("USE shop", *statements):
                    client.rows(sql)
        server.query("SET GLOBAL slow_query_log = 0, GLOBAL general_log = 0")
        for log in (slow, general):
            shutil.copyfile(log, folder / log.name)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--server", default="packaged")
    parser.add_argument("--digests", type=int, default=20, help="from 6 to 200")
    parser.add_argument("--visits", type=int, default=500)
    asked = parser.parse_args()
    make(asked.folder, asked.server, asked.digests, asked.visits)
