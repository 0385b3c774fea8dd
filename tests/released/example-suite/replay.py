# pipeline/suites/replay.py
"""Replays a file of SQL through the command-line client."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline.model.errors import InputError
from pipeline.suites.protocol import Command, Counts, Outcome, Request, Target, Usual, Workload
from pipeline.system import files, process

# Finite work must not start before the measured time does.
_SCRIPT = 'until [ -e open ]; do :; done; exec mariadb --no-defaults "$@" <"$0"'


def load_file(path: Path, request: Request) -> list[Workload]:
    if not path.is_file():
        raise InputError(f"{path} does not exist.", "Check the path.")
    return [Replay(path.stem, path, {"digest": files.sha256(path)})]


@dataclass(frozen=True)
class Replay(Usual):
    case: str
    path: Path
    facts: dict[str, str]
    options: dict[str, str] = field(default_factory=dict)
    known_options = frozenset[str]()
    suite = "replay"
    metric = "seconds"
    finite = True
    threads = (1,)

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def client(self, target: Target, folder: Path, seed: int) -> "Replaying":
        at = target.address
        where = [f"--host={at.host}", f"--port={at.port}"] if at.port else [f"--socket={at.socket}"]
        engine = f"--init-command=SET default_storage_engine={target.engine}"
        argv = ["sh", "-c", _SCRIPT, str(self.path), *where, engine, "-u", at.user, at.database]
        env = {"MYSQL_PWD": at.password or None, "MYSQL_HOST": None}
        return Replaying(Command(argv, env, folder))

    def tool_versions(self) -> dict[str, str]:
        return {"mariadb": process.run(["mariadb", "--no-defaults", "--version"]).stdout.strip()}

    def data_key(self, threads: int) -> object:
        return "no tables"

    def prepare(self, target: Target, folder: Path) -> None:
        """The file makes its own tables."""

    def cause(self, output: str) -> str:
        return output.strip().rpartition("\n")[2]


@dataclass(frozen=True)
class Replaying:
    command: Command

    def ready(self) -> bool:
        return True

    def open_window(self, frozen_at: float) -> None:
        (self.command.cwd / "open").touch()

    def counts(self) -> Counts:
        return Counts()

    def discount(self, seconds: float) -> None:
        """It has no clock of its own to correct."""

    def close_window(self, frozen_at: float) -> None:
        """It has ended by itself."""

    def stop(self) -> None:
        """It has ended by itself."""

    def outcome(self, output: str) -> Outcome:
        return Outcome(Counts())  # the pipeline's own `seconds` leave out the frozen time
