"""A server's TCP port, and the one account that can use it."""

import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.servers.command import LOOPBACK
from pipeline.servers.connection import Address
from pipeline.servers.dialect import Dialect

_USER = "sqldyno"


@dataclass(frozen=True)
class Network:
    """The address of this machine on which a server listens, and that of its client."""

    server: str = LOOPBACK
    client: str = LOOPBACK


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def own_address_towards(address: str) -> str:
    """That of this machine, as its routes choose it. No packet is sent."""
    with socket.socket(family_of(address), socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return str(probe.getsockname()[0])


def free_port(address: str) -> int:
    with socket.socket(family_of(address)) as probe:
        probe.bind((address, 0))
        return int(probe.getsockname()[1])


def new_address(path: Path, network: Network) -> Address:
    # The fixed part satisfies the password-checking plugins.
    password = f"Aa1_{secrets.token_hex(12)}"
    return Address(path, network.server, free_port(network.server), _USER, password)


def admit(query: Callable[..., Any], dialect: Dialect, address: Address, network: Network) -> None:
    """Make the account. Replicas and the loading of data use it from this machine."""
    for (host,) in query("SELECT host FROM mysql.user WHERE user = %s", [address.user]):
        query("DROP USER %s@%s", [address.user, host])
    for account in ([address.user, host] for host in {network.server, network.client}):
        query("CREATE USER %s@%s IDENTIFIED BY %s", [*account, address.password])
        query("GRANT ALL ON *.* TO %s@%s", account)
        if address.certificates:  # so the server itself checks every connection
            query(dialect.require_tls.format("%s@%s"), account)
