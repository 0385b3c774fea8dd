"""Calls to the agent on a host. A cut connection is made again, and the call repeated."""

import contextlib
import io
import re
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any, Self

import paramiko

from pipeline.hosts import agent, routes
from pipeline.hosts.ssh import connect
from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.model.units import format_duration
from pipeline.system import files

# The only text that a shell on the host ever reads. Even the Python's path arrives as data.
COMMAND = (
    'sh -c \'IFS= read -r python; IFS= read -r other; command -v "$python" >/dev/null || '
    'python=$other; exec "$python" -I -c '
    '"import sys; given = sys.stdin.buffer; exec(given.read(int(given.readline())))"\''
)
SILENCE_SECONDS = 6 * agent.HEARTBEAT_SECONDS
TIED_SECONDS = 3 * agent.HEARTBEAT_SECONDS
MOST_CUTS_OF_A_CALL = 50
_CUT = (OSError, EOFError, paramiko.SSHException)


class Unreachable(SqldynoError):
    """Whatever runs on the host goes on."""


class Link:
    def __init__(self, host: routes.Host, progress: Progress) -> None:
        self.host, self.progress = host, progress
        self.facts: dict[str, Any] = {}
        self._route = routes.route(host.setting.ssh, host.setting.ssh_config)
        self._stack = contextlib.ExitStack()
        self.trees: list[str] = []
        self._speaking = threading.Lock()

    def __enter__(self) -> Self:
        try:
            self._open()
        except _CUT as error:
            unknown = isinstance(error, socket.gaierror)
            raise Unreachable(
                f"Cannot reach {self.host.name} ({self._route.hostname}, port {self._route.port}): "
                f"{_reason(error)}.",
                (unknown and routes.near_miss(self.host.name))
                or f"Check that `{' '.join(self._route.command())}` gets there.",
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(*_CUT):
            self._stack.close()

    def use(self, trees: list[str]) -> None:
        """Put installed trees on the agent's import path, now and after each cut."""
        self.call("use", trees=trees)
        self.trees = trees

    def call(self, function: str, data: bytes = b"", /, **arguments: Any) -> Any:
        """`function` is the agent's, MODULE.NAME in `remote`, or PACKAGE.MODULE.NAME. Bytes come
        back as bytes."""
        cut_at, reconnections = None, 0
        while True:
            try:
                if cut_at:
                    self._open()
                    self.progress.note(f"Connected to {self.host.name} again.")
                    # The next cut begins a new wait, unless this very call seems to cause them.
                    reconnections += 1
                    cut_at = None if reconnections < MOST_CUTS_OF_A_CALL else cut_at
                return self._exchange(function, arguments, data)
            except _CUT as error:
                if not cut_at:
                    cut_at = time.monotonic()
                    self.progress.note(f"Lost the connection to {self.host.name}; trying again.")
                away = time.monotonic() - cut_at
                if away > self.host.setting.reconnect_seconds:
                    raise Unreachable(
                        f"{self.host.name} has not answered for {format_duration(away)}: "
                        f"{_reason(error)}."
                    ) from error
                time.sleep(min(0.05 + away / 2, 15))

    def _open(self) -> None:
        self.__exit__()
        try:
            self._start_agent()
            setting = self.host.setting
            moved = {"SQLDYNO_HOME": setting.home, "SQLDYNO_CACHE": setting.cache}
            environment = {name: folder for name, folder in moved.items() if folder}
            self.facts = self._exchange("hello", {"environment": environment})
            self._exchange("use", {"trees": self.trees})
        except BaseException:
            self.__exit__()
            raise

    def _start_agent(self) -> None:
        channel = connect(self._route, self._stack).transport.open_session(timeout=SILENCE_SECONDS)
        channel.settimeout(SILENCE_SECONDS)
        channel.exec_command(COMMAND)
        self._channel = channel
        self._stream = io.BufferedRWPair(_Raw(channel), _Raw(channel), 1 << 20)
        # The command starts in the user's home folder.
        chosen = re.sub("^~/", "./", self.host.setting.python or "")
        pythons = (chosen or "python{}.{}".format(*sys.version_info), chosen or "python3")
        source = Path(agent.__file__).read_bytes()
        with contextlib.suppress(*_CUT):  # it may have ended already; why is read below
            channel.sendall("{}\n{}\n{}\n".format(*pythons, len(source)).encode() + source)
        # Whatever the user's shell prints as it starts comes first.
        while (line := self._stream.readline()) != agent.GREETING:
            if not line:
                if channel.recv_exit_status() < 0:
                    raise EOFError("the connection closed")
                said = files.decode(channel.recv_stderr(4000)).strip()
                raise SqldynoError(
                    f"Cannot run {pythons[1]} on {self.host.name}: {said or 'it ended at once'}",
                    "Install Python there (on Debian or Ubuntu: sudo apt-get install python3), or "
                    'give its path in sqldyno.toml: python = "PATH" under [hosts.NAME].',
                )

    def _exchange(self, function: str, arguments: dict[str, Any], data: bytes = b"") -> Any:
        stream: Any = self._stream
        with self._speaking:
            agent.send(stream, [function, arguments], data)
        answer, data = agent.receive(stream)
        if "error" in answer:
            kind = InputError if answer["status"] == InputError.exit_status else SqldynoError
            raise kind(f"On {self.host.name}: {answer['error']}", answer["remedy"])
        return data or answer["value"]


class Cut(ConnectionError):
    """Not a SqldynoError, as those are recorded against a variant or a commit, for good."""


class TiedLink(Link):
    """After `tie`, a cut is final, and ends the agent and all that it has started."""

    _is_tied = _is_cut = False

    def tie(self) -> None:
        self.call("tie", seconds=TIED_SECONDS)
        self._is_tied, closed = True, threading.Event()
        self._channel.settimeout(TIED_SECONDS)
        self._stack.callback(closed.set)
        threading.Thread(target=self._beat, args=[closed], daemon=True).start()

    def _beat(self, closed: threading.Event) -> None:
        with contextlib.suppress(*_CUT):
            while not closed.wait(agent.HEARTBEAT_SECONDS / 2):
                with self._speaking:
                    self._channel.sendall(b"\n")

    def call(self, function: str, data: bytes = b"", /, **arguments: Any) -> Any:
        if not self._is_tied:
            return super().call(function, data, **arguments)
        try:
            if self._is_cut:
                raise EOFError("the connection closed")
            return self._exchange(function, arguments, data)
        except _CUT as error:
            self._is_cut = True
            raise Cut(f"the link to {self.host.name} was cut ({_reason(error)})") from error
        except KeyboardInterrupt:  # the answer that is still to come would pass for the next
            self._is_cut = True
            raise


class _Raw(io.RawIOBase):
    """A channel as a file. paramiko's own takes quadratic time for a large message."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._channel.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        if not (sent := self._channel.send(bytes(data[: 1 << 15]))):
            raise EOFError("the connection closed")
        return sent


def _reason(error: BaseException) -> str:
    return str(getattr(error, "strerror", None) or error or "").rstrip(".") or "no answer"
