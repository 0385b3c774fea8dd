"""A Fabric connection that checks host keys and finds the user's keys as `ssh` does.

Fabric by itself accepts any host key, and reads only part of an ssh configuration.
"""

import contextlib
import logging
import os
import re
import shlex
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fabric
import paramiko
from paramiko.agent import AgentSSH
from paramiko.auth_strategy import AuthFailure, AuthStrategy, InMemoryPrivateKey

from pipeline.hosts.routes import Route
from pipeline.model.errors import SqldynoError
from pipeline.system import process

CONNECT_SECONDS = 20
MOST_JUMPS = 8

# Without a handler, paramiko prints a traceback for each cut connection.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def connect(route: Route, stack: contextlib.ExitStack, depth: int = 0) -> Any:
    """An open fabric.Connection. `stack` closes it, and those to its jump hosts."""
    if depth > MOST_JUMPS:
        raise SqldynoError(
            f"The ProxyJump of {route.address} leads in a circle.",
            "Give the jump host `ProxyJump none` in the ssh configuration.",
        )
    gateway = None
    if jump := route.jump():
        gateway = connect(jump, stack, depth + 1)
    elif command := route.get("proxycommand"):
        gateway = route.expand(command).removeprefix("exec ")
    known = _KnownHosts(route)
    connection = fabric.Connection(
        route.hostname,
        user=route.user,
        port=route.port,
        config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
        gateway=gateway,
        connect_timeout=int(route.get("connecttimeout") or CONNECT_SECONDS),
        connect_kwargs={"auth_strategy": _Keys(route, stack), "transport_factory": known.transport},
    )
    connection.client.set_missing_host_key_policy(known)
    stack.callback(connection.client.close)
    try:
        connection.open()
    except AuthFailure as failure:
        if not connection.client.get_transport().is_active():
            raise EOFError("the connection closed while logging in") from failure
        raise SqldynoError(
            f"{route.hostname} accepts none of your keys for the user {route.user}.",
            f"Make `{shlex.join(route.command())}` work without a question: ssh-copy-id installs "
            "a key, and ssh-add unlocks one that has a passphrase.",
        ) from failure
    connection.transport.set_keepalive(15)
    return connection


class _KnownHosts(paramiko.MissingHostKeyPolicy):
    """Looks keys up with ssh-keygen, which knows hashed names, patterns and markers."""

    def __init__(self, route: Route) -> None:
        self._route = route
        plain = route.hostname if route.port == 22 else f"[{route.hostname}]:{route.port}"
        self._name = route.get("hostkeyalias") or plain
        self._known: dict[tuple[str, str], str] = {}
        self._revoked: set[str] = set()
        for option in ("userknownhostsfile", "globalknownhostsfile"):
            # `ssh -G` joins the paths with spaces, and does not quote those inside them.
            for file in map(route.expand, re.split(" (?=[/~%])", route.get(option) or "")):
                if Path(file).is_file():
                    self._read(file)

    def _read(self, file: str) -> None:
        found = process.run(["ssh-keygen", "-F", self._name, "-f", file], check=False)
        for line in found.stdout.splitlines():
            match line.split():
                case ["@revoked", _, _, key, *_]:
                    self._revoked.add(key)
                case [names, kind, key, *_] if not names.startswith(("#", "@")):
                    self._known[kind, key] = file

    def transport(self, sock: Any, **options: Any) -> paramiko.Transport:
        """Asks for a kind of key that is on file, as a host has several."""
        if isinstance(sock, socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = paramiko.Transport(sock, **options)
        on_file = {kind for kind, _ in self._known}
        security = transport.get_security_options()
        security.key_types = sorted(
            security.key_types, key=lambda kind: re.sub("^rsa-.*", "ssh-rsa", kind) not in on_file
        )
        return transport

    def missing_host_key(self, client: Any, hostname: str, key: paramiko.PKey) -> None:
        shown = f"{key.get_name()} {key.fingerprint}"
        accept = f"run `{shlex.join(self._route.command())}` once and accept the key"
        if key.get_base64() in self._revoked:
            raise SqldynoError(
                f"The host key of {self._name} ({shown}) is revoked in known_hosts.",
                "Have its administrator give the machine a new key.",
            )
        if not self._known:
            raise SqldynoError(
                f"The host key of {self._name} is unknown: {shown} is not in known_hosts.",
                f"If that is the machine's fingerprint, {accept}.",
            )
        if (key.get_name(), key.get_base64()) not in self._known:
            file = next(iter(self._known.values()))
            forget = shlex.join(["ssh-keygen", "-R", self._name, "-f", file])
            raise SqldynoError(
                f"The host key of {self._name} has changed: {shown} is not the one in {file}. "
                "Someone may be listening in, so nothing was sent.",
                f"If its administrator confirms the new key, run `{forget}`; then {accept}.",
            )


class _Keys(AuthStrategy):
    """The agent's keys, then the identity files. Nothing is ever asked of the user."""

    def __init__(self, route: Route, stack: contextlib.ExitStack) -> None:
        super().__init__(ssh_config=paramiko.SSHConfig())
        self._route, self._stack = route, stack

    def get_sources(self) -> Iterator[InMemoryPrivateKey]:
        route = self._route
        paths = [route.expand(path) for path in route.options.get("identityfile", ())]
        public = " ".join(map(_public_half, paths))
        held = self._from_agent()
        named = [key for key in held if key.get_base64() in public]
        # A server hangs up after a few wrong keys, so those that are named go first.
        others = [key for key in held if key not in named and route.get("identitiesonly") != "yes"]
        for key in (*named, *_readable(paths), *others):
            yield InMemoryPrivateKey(route.user, key)

    def _from_agent(self) -> list[paramiko.PKey]:
        path = self._route.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        path = os.environ.get(path, "") if path == "SSH_AUTH_SOCK" else self._route.expand(path)
        if path in ("", "none"):
            return []
        with contextlib.suppress(OSError, paramiko.SSHException):
            line = self._stack.enter_context(socket.socket(socket.AF_UNIX))
            line.connect(path)
            # paramiko's own Agent class knows no socket but the environment's.
            agent: Any = AgentSSH()
            agent._connect(line)
            return list(agent.get_keys())
        return []


def _public_half(path: str) -> str:
    with contextlib.suppress(OSError, ValueError):
        return Path(f"{path.removesuffix('.pub')}.pub").read_text()
    return ""


def _readable(paths: list[str]) -> Iterator[paramiko.PKey]:
    for path in paths:
        # Absent, locked by a passphrase, or of a kind that only the agent can use.
        with contextlib.suppress(Exception):
            yield paramiko.PKey.from_path(path)
