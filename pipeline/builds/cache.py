"""Finished builds. Each is a folder that appears whole, by a rename, or not at all."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from pipeline.builds import relink, transcript
from pipeline.model.errors import SqldynoError
from pipeline.system import files, paths

_RECORD = "build.json"


@dataclass(frozen=True)
class Build:
    key: str
    prefix: Path
    server: Path
    record: dict[str, Any]
    cached: bool = True
    link_command: list[str] | None = None

    @property
    def optimised(self) -> bool | None:
        return cast(bool | None, self.record["optimised"])

    @property
    def assertions(self) -> bool | None:
        return cast(bool | None, self.record["assertions"])

    @property
    def can_shuffle(self) -> bool:
        return self.link_command is not None

    @property
    def shuffles(self) -> str | None:
        """What a shuffled link moves: `functions` or `files`. Each has a cost of its own."""
        flags = transcript.effective(self.record["flags"]["cxx"] or self.record["flags"]["c"] or ())
        apart = flags.get("-ffunction-sections") == "-ffunction-sections"
        return ("functions" if apart else "files") if self.can_shuffle else None

    @property
    def count_folders(self) -> list[Path]:
        """Where it writes its counts, if the compiler or BOLT has instrumented it."""
        flags = self.record.get("profile_content", {}).get("flags", ())
        parts = (flag.partition("=") for flag in flags)
        named = [to for name, _, to in parts if name == "-fprofile-generate" and to[:1] == "/"]
        return [Path(to) for to in (*named, self.record.get("bolt_counts")) if to]

    def link_shuffled(self, seed: int, output: Path) -> None:
        """Write the same server with its code in another order. One seed gives one order."""
        if self.link_command is None:
            raise SqldynoError("This build cannot be linked in shuffled order.")
        relink.link(self.prefix, self.link_command, seed, output)


def root() -> Path:
    return paths.cache() / "builds"


def publish(key: str, server: Path, record: dict[str, Any], link_command: list[str] | None) -> None:
    draft = server.parents[1]
    sums = files.checksums(draft)
    entry = {"server": server.name, "record": record, "link": link_command, "checksums": sums}
    files.write_atomically(draft / _RECORD, json.dumps(entry, indent=1))
    files.publish(draft, root() / key)


def load(key: str) -> Build | None:
    """None also for a build in which a file is missing or has changed."""
    prefix = root() / key
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        entry = json.loads((prefix / _RECORD).read_bytes())
        if entry["checksums"].items() <= files.checksums(prefix).items():
            server = prefix / "bin" / entry["server"]
            return Build(key, prefix, server, entry["record"], link_command=entry["link"])
    return None


def records() -> Iterator[dict[str, Any]]:
    """Of all the builds, without checking their files."""
    for path in root().glob(f"*/{_RECORD}"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            yield json.loads(path.read_bytes())["record"]


def at(path: Path) -> Build | None:
    """The build that holds a path, if any. For callers that cannot make a damaged one again."""
    path, builds = Path(os.path.realpath(path)), root().resolve()
    prefix = next((p for p in (path, *path.parents) if p.parent == builds), None)
    if not (prefix and prefix.is_dir() and re.fullmatch(r"[0-9a-f]{16}", prefix.name)):
        return None
    if not (found := load(prefix.name)):
        raise SqldynoError(
            f"The cached build in {prefix} is damaged.",
            "Repeat the `sqldyno build` command that made it.",
        )
    return found


def remember(build: Build) -> None:
    """Make this the build that `latest` returns, under the revision it was asked for by."""
    entry = {"key": build.key, "record": build.record}
    files.write_atomically(root() / "latest.json", json.dumps(entry))


def latest() -> Build | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        entry = json.loads((root() / "latest.json").read_bytes())
        if build := at(root() / entry["key"]):
            build.record.update(entry["record"])
            return build
    return None
