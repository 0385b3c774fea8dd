"""From what --host says to a machine, and what ssh's own configuration says of it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.model.errors import InputError, suggest
from pipeline.system import process, settings

_ADDRESS = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@$-]*)@)?"
    r"(?:(?P<name>\w[\w.-]*)|\[(?P<v6>[0-9a-fA-F:.]+(?:%\w+)?)\])(?::(?P<port>[0-9]{1,5}))?"
)


@dataclass(frozen=True)
class Host:
    name: str
    setting: settings.HostSetting


def choose(names: Sequence[str]) -> list[Host]:
    """Nothing is contacted, but a wrong address or ssh configuration shows."""
    known = settings.load().hosts
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"--host names '{name}' twice.", "Give each machine once.")
    chosen = [Host(name, known.get(name) or settings.HostSetting(ssh=name)) for name in names]
    for host in chosen:
        route(host.setting.ssh, host.setting.ssh_config)
    return chosen


def near_miss(name: str) -> str:
    """For a name that turned out to be no machine's."""
    known = settings.load().hosts
    return "" if name in known else suggest(name, known)


@dataclass(frozen=True)
class Route:
    """The options that `ssh` would use, with Include, Match and defaults applied."""

    address: str
    config: str | None
    options: dict[str, list[str]]

    def get(self, key: str) -> str | None:
        value = self.options.get(key, ["none"])[0]
        return None if value == "none" else value

    @property
    def hostname(self) -> str:
        return self.options["hostname"][0]

    @property
    def port(self) -> int:
        return int(self.options["port"][0])

    @property
    def user(self) -> str:
        return self.options["user"][0]

    def expand(self, text: str) -> str:
        tokens = {
            "%": "%",
            "d": os.path.expanduser("~"),  # noqa: PTH111
            "h": self.hostname,
            "n": self.get("host") or self.hostname,
            "p": str(self.port),
            "r": self.user,
        }
        text = re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)
        return os.path.expandvars(os.path.expanduser(text))  # noqa: PTH111

    def jump(self) -> "Route | None":
        """The last hop before this machine."""
        if not (hops := self.get("proxyjump")):
            return None
        earlier, _, last = hops.rpartition(",")
        return route(last, self.config, earlier)

    def command(self) -> list[str]:
        """How the user gets there by hand."""
        return ["ssh", *_arguments(self.address, self.config)]


def route(address: str, config: str | None, jumps: str = "") -> Route:
    command = ["ssh", "-G", "-T", *(["-J", jumps] if jumps else []), *_arguments(address, config)]
    done = process.run(command, check=False, timeout=60)
    if done.status:
        raise InputError(
            f"ssh cannot read its configuration for {address}: {done.stderr.strip()}",
            "Correct that file, or `ssh_config` in sqldyno.toml.",
        )
    options = defaultdict(list)
    for line in done.stdout.splitlines():
        key, _, value = line.partition(" ")
        options[key].append(value)
    return Route(address, config, dict(options))


def _arguments(address: str, config: str | None) -> list[str]:
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"] or 22) < 65536:
        raise InputError(
            f"'{address}' is not a host.",
            "Give a name from sqldyno.toml, an ssh config alias, or [USER@]HOST[:PORT].",
        )
    flags = {"-F": config, "-l": found["user"], "-p": found["port"]}
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    return [*words, found["name"] or found["v6"]]
