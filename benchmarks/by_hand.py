"""Three comparisons as one would make them without sqldyno, with plain servers and sysbench.

Each gives the candidate's figure over the baseline's, for each pair of measurements.
"""

import contextlib
import re
import shutil
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pymysql

from pipeline.servers.network import free_port
from pipeline.suites import lifecycle
from pipeline.system import packages, process

# Those of the default template.
_OPTIONS = ["--innodb-buffer-pool-size=512M", "--innodb-buffer-pool-load-at-startup=0"]
_OPTIONS += ["--innodb-buffer-pool-dump-at-shutdown=0", "--bind-address=127.0.0.1", "--user=root"]
_CONNECTING = """function event()
   local con = sysbench.sql.driver():connect()
   con:query("SELECT 1")
   con:disconnect()
end"""
_LOAD = Path(lifecycle.__file__).with_name("load.lua")


@dataclass
class Server:
    child: process.Child
    port: int
    connection: Any
    start_seconds: float

    def query(self, sql: str) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor.fetchone()

    def sysbench(self, *words: str | Path) -> str:
        route = ["--mysql-host=127.0.0.1", f"--mysql-port={self.port}", "--mysql-user=root"]
        return process.run(["sysbench", *route, *words]).stdout

    def stop(self) -> None:
        self.child.send(signal.SIGTERM)
        self.child.wait()


@contextlib.contextmanager
def _server(name: str, *options: str) -> Iterator[Server]:
    datadir, port = Path(name).absolute(), free_port("127.0.0.1")
    place = ["--no-defaults", f"--datadir={datadir}"]
    if not datadir.exists():
        process.run(["mariadb-install-db", *place, "--auth-root-authentication-method=normal"])
        (datadir / "sbtest").mkdir()
    argv = [str(packages.which("mariadbd")), *place, f"--port={port}", "--socket=socket"]
    with process.spawn(
        [*argv, "--skip-name-resolve", *_OPTIONS, *options], log=Path("log")
    ) as child:
        began, connection = time.monotonic(), None
        while not connection:
            if child.wait(0.005) is not None:
                raise RuntimeError(Path("log").read_text())
            with contextlib.suppress(pymysql.Error):
                own = str(datadir / "socket")
                connection = pymysql.connect(unix_socket=own, user="root", ssl_disabled=True)
        yield Server(child, port, connection, time.monotonic() - began)


def _orders(pairs: int) -> Iterator[tuple[int, int]]:
    return ((pair % 2, 1 - pair % 2) for pair in range(pairs))


def apply_rates(pairs: int, backlog: int, workers: int) -> Iterator[float]:
    work = ["oltp_write_only", "--table-size=50000", "--threads=4", "--time=0"]
    with (
        _server("primary", "--log-bin=log", "--server-id=1") as primary,
        _server("replica", "--server-id=2") as replica,
    ):
        source = f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {primary.port}, MASTER_USER = 'root'"
        replica.query(f"CHANGE MASTER TO {source}")
        replica.query("START SLAVE")
        primary.sysbench(*work, "prepare")

        def caught_up() -> None:
            file, position, *_ = primary.query("SHOW MASTER STATUS")
            replica.query(f"SELECT MASTER_POS_WAIT('{file}', {position})")

        for order in _orders(pairs):
            seconds = {}
            for side in order:
                caught_up()
                replica.query("STOP SLAVE")
                replica.query(f"SET GLOBAL slave_parallel_threads = {side * workers}")
                replica.query("START SLAVE IO_THREAD")
                primary.sysbench(*work, f"--events={backlog}", "run")
                time.sleep(0.5)
                began = time.monotonic()
                replica.query("START SLAVE SQL_THREAD")
                caught_up()
                seconds[side] = time.monotonic() - began
            yield seconds[0] / seconds[1]


def connection_times(pairs: int) -> Iterator[float]:
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    process.run([*new, "-subj", "/CN=authority", "-keyout", "ca-key.pem", "-out", "cacert.pem"])
    for who in ("server", "client"):
        own = ["-subj", f"/CN={who}", "-keyout", f"{who}-key.pem", "-out", f"{who}-cert.pem"]
        process.run([*new, *own, "-CA", "cacert.pem", "-CAkey", "ca-key.pem"])
    Path("connecting.lua").write_text(_CONNECTING)
    files = {"ca": "cacert.pem", "cert": "server-cert.pem", "key": "server-key.pem"}
    with _server("tls", *(f"--ssl-{k}={Path(v).absolute()}" for k, v in files.items())) as server:
        for order in _orders(pairs):
            events = {}
            for side in order:
                tls = f"--mysql-ssl={'on' if side else 'off'}"
                said = server.sysbench("./connecting.lua", tls, "--time=1", "run")
                events[side] = int(re.findall(r"total number of events:\s+(\d+)", said)[0])
            yield events[0] / events[1]


def recovery_times(pairs: int, sizes: tuple[str, str]) -> Iterator[float]:
    work = [str(_LOAD), f"--table-size={lifecycle.DEFAULT_ROWS}", "--tables=1", "--time=0"]
    writing = ["--threads=4", "--changed-rows=50", f"--events={lifecycle.DEFAULT_COMMITS}"]
    options = [f"--innodb-log-file-size={size}" for size in sizes]
    for size, option in zip(sizes, options, strict=True):
        with _server(size, option) as server:
            server.sysbench(*work, "prepare")
            server.stop()
    for order in _orders(pairs):
        seconds = {}
        for side in order:
            shutil.copytree(sizes[side], "crashing")
            with _server("crashing", options[side]) as server:
                server.sysbench(*work, *writing, "run")
            process.run(["sync"])
            with _server("crashing", options[side]) as server:
                seconds[side] = server.start_seconds
            shutil.rmtree("crashing")
        yield seconds[1] / seconds[0]
