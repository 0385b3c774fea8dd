"""Real sshd servers on loopback, each with its own configuration, keys and ordinary user.

No account is made or changed. sshd itself runs as the ordinary user, and nss_wrapper gives it a
private passwd file. Under root, that user cannot read the test's files, so they must travel.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil

from tests.support import eventually

NOBODY = 65534


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def memory():
    """A folder in memory, if one has room: deleting an installation from a disk takes long."""
    with contextlib.suppress(OSError):
        found = os.statvfs("/dev/shm")
        if found.f_bavail * found.f_frsize > 4e9 and not found.f_flag & os.ST_NOEXEC:
            return "/dev/shm"
    return None


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class Relay:
    """Passes TCP connections on to a port, until `cut` breaks those that are open."""

    def __init__(self, target):
        self._target, self._open = target, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.bytes = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self._target))
                self._open += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with source, contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.bytes += len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        while self._open:
            with contextlib.suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


class Machine:
    def __init__(self, lab, name, uid, environment, namespace=None):
        self.address = namespace.address if namespace else "127.0.0.1"
        self.name, self.folder = name, lab.folder / name
        self.uid = uid if os.getuid() == 0 else os.getuid()
        self.gid = uid if os.getuid() == 0 else os.getgid()
        self.home = self.folder / f"home of {name}"
        self.state = self.home / ".local/share/sqldyno"
        self.home.mkdir(parents=True)
        self.port = free_port()
        # The kind that a client prefers is not the one on file.
        make_key(self.folder / "other_key")
        self.key = make_key(self.folder / "host_key", "ecdsa")
        variables = {"SQLDYNO_QUEUE": lab.queue, **environment}
        for file, text in {
            "passwd": f"{name}:x:{self.uid}:{self.gid}::{self.home}:/bin/sh\n",
            "group": f"{name}:x:{self.gid}:\n",
            "authorized_keys": f"{lab.key}\n",
            "sshd_config": f"""
                ListenAddress {self.address}:{self.port}
                HostKey {self.folder}/other_key
                HostKey {self.folder}/host_key
                AuthorizedKeysFile {self.folder}/authorized_keys
                PidFile none
                StrictModes no
                PasswordAuthentication no
                KbdInteractiveAuthentication no
                PermitOpen 127.0.0.1:*
                SetEnv {" ".join(f'"{key}={value}"' for key, value in variables.items())}
            """,
        }.items():
            (self.folder / file).write_text(text)
        for path in (self.folder, *self.folder.iterdir()):
            os.chown(path, self.uid, self.gid)
        other = {"user": self.uid, "group": self.gid, "extra_groups": []}
        log, enter = self.folder / "log", namespace.as_user(self.uid) if namespace else []
        self._sshd = subprocess.Popen(
            [*enter, "/usr/sbin/sshd", "-D", "-f", self.folder / "sshd_config", "-E", log],
            env={
                "LD_PRELOAD": "libnss_wrapper.so",
                "NSS_WRAPPER_PASSWD": str(self.folder / "passwd"),
                "NSS_WRAPPER_GROUP": str(self.folder / "group"),
            },
            cwd="/",
            **(other if os.getuid() == 0 and not namespace else {}),
        )
        eventually(lambda: log.exists() and "Server listening" in log.read_text())
        self.relay = Relay(self.port)

    def processes(self):
        """Those of its logins, and all that they started."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                words = " ".join(process.cmdline())
                if f"{self.home}/" in words and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def close(self):
        self.relay.close()
        self._sshd.terminate()
        self._sshd.wait()
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()


class Lab:
    def __init__(self, under=None):
        # Not under pytest's folder, which other users cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="sqldyno-lab-", dir=under))
        self.folder.chmod(0o755)
        self.queue = self.folder / "queue"
        self.queue.mkdir()
        self.queue.chmod(0o1777)
        self.client = self.folder / "my ssh"
        (self.client / "hosts").mkdir(parents=True)
        self.key = make_key(self.client / "key")
        self.config = self.client / "config"
        self.config.write_text(f"""
            Include "{self.client}/hosts/*"
            Host *
                IdentityFile "{self.client}/key"
                IdentityAgent none
                UserKnownHostsFile "{self.client}/known_hosts"
                GlobalKnownHostsFile none
        """)
        self.machines = {}

    def add(self, name, *, jump="none", uid=NOBODY, namespace=None, **environment):
        machine = self.machines[name] = Machine(self, name, uid, environment, namespace)
        address, port = machine.address, machine.port if namespace else machine.relay.port
        (self.client / "hosts" / name).write_text(
            f"Host {name}\nHostName {address}\nPort {port}\nUser {name}\nProxyJump {jump}\n"
        )
        with (self.client / "known_hosts").open("a") as known:
            known.write(f"[{address}]:{port} {machine.key}\n")
        return machine

    def setting(self, name, ssh=None, extra=""):
        """A table for sqldyno.toml."""
        # The system's own Python, with no library at all, wherever it is the version in use here.
        usual = Path("/usr/bin/python{}.{}".format(*sys.version_info)).exists()
        python = "" if usual or "python" in extra else f'python = "{sys.executable}"\n'
        address = f'ssh = "{ssh or name}"\nssh_config = "{self.config}"\n'
        return f"[hosts.{name}]\n{address}{python}{extra}\n"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for machine in self.machines.values():
            machine.close()
        shutil.rmtree(self.folder, ignore_errors=True)
