"""Two network namespaces with a link between them, and with none to anywhere else."""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import eventually

# An ordinary user makes them inside a user namespace.
IS_ROOT = os.getuid() == 0


@dataclass(frozen=True)
class Namespace:
    # The process that keeps it in being.
    pid: int
    address: str

    @property
    def enter(self):
        own = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return ["nsenter", f"--target={self.pid}", "--net", *own]

    def as_user(self, uid=None):
        """The first words of a command that runs in it. Only root can be another user there."""
        if IS_ROOT:
            return [*self.enter, *([f"--setuid={uid}", f"--setgid={uid}"] if uid else [])]
        return [*self.enter, "unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]

    def run(self, command):
        path = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
        subprocess.run([*self.enter, *command.split()], check=True, env=path)

    def processes(self):
        """By name, without sshd's and the one that keeps it."""
        own, found = Path(f"/proc/{self.pid}/ns/net").readlink(), {}
        for process in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                is_inside = Path(f"/proc/{process.pid}/ns/net").readlink() == own
                if is_inside and process.pid != self.pid and process.name() != "sshd":
                    found.setdefault(process.name(), []).append(process)
        return found

    def listening(self):
        """Each TCP port, with its address as the kernel writes it."""
        tables = (Path(f"/proc/{self.pid}/net/{name}") for name in ("tcp", "tcp6"))
        lines = (
            line for table in tables if table.exists() for line in table.read_text().splitlines()
        )
        return {words[1] for words in map(str.split, lines) if words[3] == "0A"}


@contextlib.contextmanager
def linked():
    """Gives the server's and the client's. In each, the link is `wire`."""
    with contextlib.ExitStack() as stack:

        def made(address, *before):
            keeper = stack.enter_context(
                subprocess.Popen([*before, "--net", "cat"], stdin=subprocess.PIPE)
            )
            eventually(
                lambda: keeper.poll() is not None or psutil.Process(keeper.pid).name() == "cat"
            )
            assert keeper.poll() is None, "These tests need root, or unprivileged user namespaces."
            return Namespace(keeper.pid, address)

        server = made("192.0.2.1", "unshare", *([] if IS_ROOT else ["--map-root-user"]))
        client = made("192.0.2.2", *server.enter, "unshare")
        server.run(f"ip link add wire type veth peer name wire netns {client.pid}")
        for each in (server, client):
            each.run(f"ip address add {each.address}/24 dev wire")
            each.run("ip link set wire up")
            each.run("ip link set lo up")
        yield server, client
