"""What a whole log holds: its digests, and the entries that cannot be replayed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.formats import query_log, sql_script
from pipeline.formats.query_log import Entry
from pipeline.formats.sql_digest import Digester
from pipeline.model.digest import Digest, Kind
from pipeline.model.errors import InputError
from pipeline.model.sample import Caveat
from pipeline.model.units import counted, format_duration
from pipeline.system import compressed, files

WANTED = "a slow log, a general log or a file of SQL"
MOST_DIGESTS = 50_000
_LONGEST_EXAMPLE = 4000
# A log of all statements has quicker ones than this.
_QUICK_SECONDS = 0.001
# Why an entry is skipped.
REASONS = {
    "administrative": "administrative",
    "file": "reading or writing a file",
    "prepared": "preparing a statement whose executions are replayed",
    "command": "of the protocol, such as Quit",
    "not-sql": "not SQL",
    "cut-off": "cut off",
}
_NEVER_REPLAYED = (Kind.ADMINISTRATIVE, Kind.FILE, Kind.NOT_SQL)


@dataclass
class Totals:
    digest: Digest
    example: bytes
    count: int = 0
    seconds: float = 0.0
    rows_examined: int = 0


@dataclass
class Summary:
    path: Path
    format: str
    digests: dict[str, Totals] = field(default_factory=dict)
    # By the keys of REASONS.
    skipped: Counter[str] = field(default_factory=Counter)
    # The number of statements in each.
    databases: Counter[bytes] = field(default_factory=Counter)
    warnings: list[Caveat] = field(default_factory=list)

    @property
    def statements(self) -> int:
        return sum(each.count for each in self.digests.values())

    def ranked(self) -> list[tuple[Totals, float]]:
        """Each with its percentage of the log's time or, if it has none, of its statements."""
        timed = any(each.seconds for each in self.digests.values())
        sizes = [(each, each.seconds if timed else each.count) for each in self.digests.values()]
        total = sum(size for _, size in sizes)
        return sorted(((each, 100 * size / total) for each, size in sizes), key=lambda s: -s[1])

    def __str__(self) -> str:
        kept = f"{counted(self.statements, 'statement')} in {counted(len(self.digests), 'digest')}"
        return f"{self.path.name} ({self.format}) has {kept}. {self.skipping()}".strip()

    def skipping(self) -> str:
        why = (f"{count:,} {REASONS[reason]}" for reason, count in self.skipped.most_common())
        return f"Entries skipped: {'; '.join(why)}." if self.skipped else ""


def read(path: Path, keep: Callable[[Entry], None] | None = None) -> Summary:
    """`keep` is given each statement that can be replayed, and each end of a connection."""
    start = compressed.start_of_text(path, WANTED)
    found, quickest = Summary(path, query_log.format_of(start)), float("inf")
    unusable = {*_NEVER_REPLAYED, *[Kind.PREPARED] * (found.format != query_log.PLAIN)}
    digests, databases = found.digests, found.databases
    try:
        for entry in query_log.entries(
            found.format, compressed.chunks(path), Digester(files.decode)
        ):
            if entry.seconds is not None and entry.seconds < quickest:
                quickest = entry.seconds
            if not (digest := entry.digest):
                found.skipped["cut-off" if entry.command == query_log.CUT_OFF else "command"] += 1
                if keep and entry.command in query_log.ENDINGS:
                    keep(entry)
            elif digest.kind in unusable:
                found.skipped[digest.kind.value] += 1
            elif digest.kind != Kind.USE:  # the entries that follow say their database
                totals = digests.get(digest.id) or _first(found, digest, entry.sql)
                totals.count += 1
                totals.seconds += entry.seconds or 0
                totals.rows_examined += entry.rows_examined or 0
                databases[entry.database] += 1
                if keep:
                    keep(entry)
    except sql_script.TooLong as error:
        raise InputError(f"{path}: {error}.", f"Check that it is {WANTED}.") from None
    if not digests:
        cause = f"{path} has no statement that can be replayed. {found.skipping()}".strip()
        raise InputError(cause, f"Give {WANTED}. A slow log needs long_query_time=0 to hold all.")
    found.warnings += _warnings(found, quickest, query_log.sampling_rate(start))
    return found


def _first(found: Summary, digest: Digest, sql: bytes) -> Totals:
    if len(found.digests) == MOST_DIGESTS:
        cause = f"{found.path} has more than {MOST_DIGESTS:,} digests."
        raise InputError(cause, "Give a shorter part of it.")
    return found.digests.setdefault(digest.id, Totals(digest, sql[:_LONGEST_EXAMPLE]))


def _warnings(found: Summary, quickest: float, sampling_rate: int) -> list[Caveat]:
    name, warnings = found.path.name, []
    if found.skipped["cut-off"]:
        message = f"{name} is cut off in the middle of its last entry, which was skipped."
        warnings.append(Caveat("log-truncated", message))
    if _QUICK_SECONDS < quickest < float("inf"):
        message = (
            f"No statement in {name} took less than {format_duration(quickest)}, so it was "
            "probably written with a long_query_time above 0. Then it is a biased sample, which "
            "lacks the quick statements that may become slow. Log with long_query_time=0."
        )
        warnings.append(Caveat("log-biased", message))
    if sampling_rate > 1:
        message = (
            f"{name} has only one in {sampling_rate} statements or connections, so its "
            "transactions may be incomplete. Log with log_slow_rate_limit=1."
        )
        warnings.append(Caveat("log-sampled", message))
    return warnings
