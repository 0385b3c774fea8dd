"""A user's dump: what is known of it before it is loaded."""

import functools
from dataclasses import dataclass
from pathlib import Path

from pipeline.formats import dump, query_log, sql_script
from pipeline.formats.sql_digest import Digester
from pipeline.model.digest import Kind
from pipeline.model.errors import InputError
from pipeline.system import compressed, files, paths

_WANTED = "a dump that mysqldump or mariadb-dump wrote"
# Roughly, for an estimate of the time and the space that loading takes.
_UNPACKED = 5


@dataclass(frozen=True)
class Dump:
    path: Path
    has_header: bool
    # The database of its first USE. None if it loads tables before any.
    used: bytes | None
    # The database that its header names.
    named: bytes

    @functools.cached_property
    def checksum(self) -> str:
        return files.sha256(self.path)

    @property
    def rough_bytes(self) -> int:
        return self.path.stat().st_size * (_UNPACKED if compressed.is_compressed(self.path) else 1)

    @property
    def database(self) -> bytes:
        """The one that it starts in, if it names any."""
        return self.used or self.named


def at(name: str) -> Dump:
    path = paths.expand(name).absolute()
    return _read(path, files.stamp(path))


@functools.cache
def _read(path: Path, stamp: object) -> Dump:
    start, digester = compressed.start_of_text(path, _WANTED), Digester(files.decode)
    if (format := query_log.format_of(start)) != query_log.PLAIN and not dump.has_header(start):
        raise InputError(f"{path} is a {format}, and not a dump.", "Give it as --suite.")
    first = next(sql_script.statements([start]), None)
    if not first or (digester.of(first.sql).kind == Kind.NOT_SQL and not first.delimiter):
        raise InputError(f"{path} holds no SQL statement.", f"Give --data {_WANTED}.")
    used = dump.first_used(sql_script.statements([start]), digester)
    return Dump(path, dump.has_header(start), used, dump.named_database(start))
