"""Servers that `start` leaves up after the pipeline ends, and that `stop` finds again."""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pipeline.formats import option_file
from pipeline.model.errors import SqldynoError
from pipeline.model.sample import Caveat
from pipeline.servers import certificates, confinement
from pipeline.servers.config import Config
from pipeline.servers.connection import Address
from pipeline.servers.datadir import initialise
from pipeline.servers.installation import Installation
from pipeline.servers.server import start
from pipeline.system import locks, paths, watchdog
from pipeline.system.files import write_atomically
from pipeline.system.scratch import short_root

_RECORD = "server.json"
_FOLDER = re.compile(r"[0-9a-f]{8}")


@dataclass(frozen=True)
class LeftServer:
    id: str
    name: str
    pid: int
    # The boot and the clock tick at which the process began: with the pid, its identity.
    birth: str
    started: str
    address: Address
    # Holds data/, server.log and client.cnf.
    folder: Path
    connect_command: str
    facts: dict[str, Any]
    warnings: tuple[Caveat, ...]

    @property
    def alive(self) -> bool:
        return _boot_and_start(self.pid) == self.birth

    def stop(self) -> None:
        """Kill the server, if the pid is still its own, and remove its data."""
        deadline = time.monotonic() + 60
        while self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            if time.monotonic() > deadline:
                raise SqldynoError(f"Server {self.id} is still ending.", "Try again.")
            time.sleep(0.01)
        _remove(self.folder)


def leave_up(
    installation: Installation,
    config: Config,
    *,
    name: str,
    tcp: bool = False,
    facts: Mapping[str, Any] | None = None,
    tls: bool | None = None,
) -> LeftServer:
    """Start a server on new data. `facts` is anything that JSON can hold, kept with its record."""
    _root().mkdir(parents=True, exist_ok=True)
    folder = _root() / secrets.token_hex(4)
    with contextlib.ExitStack() as stack:
        with locks.holding(_root()):
            folder.mkdir(mode=0o700)
            stack.enter_context(locks.holding(folder))
        datadir, log = folder / "data", folder / "server.log"
        try:
            _socket_folder(folder).mkdir(parents=True)
            initialise(installation, config, datadir, log)
            with start(
                installation, config, datadir, log, tcp=tcp, tls=tls, folder=_socket_folder(folder)
            ) as server:
                left = LeftServer(
                    id=folder.name,
                    name=name,
                    pid=server.pid,
                    birth=_boot_and_start(server.pid) or "",
                    started=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
                    address=server.address,
                    folder=folder,
                    connect_command=_connect_command(installation, server.address, folder),
                    facts=dict(facts or {}),
                    warnings=(*server.warnings, *confinement.gaps(installation)),
                )
                write_atomically(folder / _RECORD, json.dumps(asdict(left), default=str, indent=1))
                server.child.release()
        except BaseException:
            # The log stays until the next command, since the error points to it.
            (folder / _RECORD).unlink(missing_ok=True)
            shutil.rmtree(datadir, ignore_errors=True)
            shutil.rmtree(_socket_folder(folder), ignore_errors=True)
            raise
    return left


def left_up() -> list[LeftServer]:
    """Those not yet stopped, oldest first, dead ones too. Removes what a failed start left."""
    if not _root().is_dir():
        return []
    servers = []
    with locks.holding(_root()):
        for folder in _root().iterdir():
            if not _FOLDER.fullmatch(folder.name) or locks.is_held(folder):
                continue
            if (folder / _RECORD).exists():
                servers.append(_load(folder))
            else:
                _remove(folder)
    return sorted(servers, key=lambda server: (server.started, server.pid))


def _root() -> Path:
    return paths.home() / "servers"


def _socket_folder(folder: Path) -> Path:
    return short_root() / "servers" / folder.name


def _remove(folder: Path) -> None:
    shutil.rmtree(_socket_folder(folder), ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _load(folder: Path) -> LeftServer:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        places = {key: record["address"].get(key) for key in ("socket", "certificates")}
        address = Address(**record["address"] | {k: Path(v) for k, v in places.items() if v})
        warnings = tuple(Caveat(**warning) for warning in record["warnings"])
        return LeftServer(**record | {"address": address, "folder": folder, "warnings": warnings})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SqldynoError(
            f"Cannot read {folder / _RECORD}: {error}.",
            f"End the server that runs in {folder}, if any, and remove that folder.",
        ) from error


def _boot_and_start(pid: int) -> str | None:
    """None for a process that has ended."""
    return (ticks := watchdog.start_time(pid)) and f"{watchdog.boot()}/{ticks}"


def _connect_command(installation: Installation, address: Address, folder: Path) -> str:
    """Through an option file, so that the password shows in no process list."""
    if address.port:
        route = [("host", address.host), ("port", str(address.port)), ("protocol", "tcp")]
    else:
        route = [("socket", str(address.socket))]
    if address.certificates:
        route += [("ssl-ca", str(address.certificates / certificates.AUTHORITY))]
    account = [("user", address.user), ("password", address.password)]
    write_atomically(folder / "client.cnf", option_file.write("client", [*route, *account]))
    program = installation.client or installation.dialect.clients[0]
    return shlex.join([program, f"--defaults-file={folder}/client.cnf", address.database])
