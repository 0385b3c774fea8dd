"""Prepared datadirs: made once, cached, and copied so that every round starts from the same."""

import contextlib
import json
import random
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline import servers
from pipeline.measure.conditions import CellWork, Conditions, ReadyVariant
from pipeline.measure.data import catalogue, dump_loader, migration, refusals, tables
from pipeline.measure.dumps import Dump
from pipeline.model.catalogue import Catalogue
from pipeline.model.errors import SqldynoError
from pipeline.model.refusals import Refusal
from pipeline.model.sample import Caveat
from pipeline.model.units import format_size
from pipeline.system import disk, files, mirror, paths, process
from pipeline.system.scratch import scratch

# Below this a restore is quicker than the clean shutdown that keeping a copy needs.
KEEP_ABOVE_BYTES = 500_000_000
# For the estimates that are announced.
LOAD_BYTES_PER_SECOND = 15_000_000
_CHECKSUMS, _WARNINGS, _REFUSALS = "checksums.json", "warnings.json", "refusals.json"
# Raise it when data that was prepared earlier may be wrong.
_RECIPE = 4
# A longer dump spells out its rows, so loading it once more would give the same.
_LONGEST_SCRIPT = 10_000_000


def is_large(size: int) -> bool:
    return size > KEEP_ABOVE_BYTES


@dataclass
class WorkingCopy:
    """A working copy of prepared data."""

    path: Path
    size: int
    untouched: bool = False
    # The datadir that it is a copy of.
    original: Path = Path()

    @property
    def is_large(self) -> bool:
        return is_large(self.size)

    def keep(self, server: servers.Server, variant: ReadyVariant, work: CellWork) -> None:
        """Shut its server down cleanly, if that spares the next borrower a long restore."""
        loaded = work.engine_on(variant) in tables.VOLATILE_ENGINES
        changed = (
            loaded or work.on(variant).writes or variant.config.init_sql or variant.alterations
        )
        if self.is_large and not changed:
            with contextlib.suppress(SqldynoError):  # then the copy is simply not kept
                server.shutdown()
                self.untouched = True


class DataStore:
    def __init__(self, conditions: Conditions, folder: Path) -> None:
        """Working copies go in `folder`, which is scratch space."""
        self._conditions = conditions
        self._folder = folder
        self._idle: dict[Path, list[Path]] = defaultdict(list)
        # Small copies that have been used, and the entry that each was last a copy of.
        self._used: dict[Path, Path] = {}
        self._made = 0
        # The time so far for making and checking cached data, which no budget pays for.
        self.loading_seconds = 0.0
        # The entries that were read in full, with their sizes. Once a run is enough for that.
        self._checked: dict[Path, int] = {}
        # Variants start at the same time, but only one of them makes data.
        self._lending, self._making = threading.Lock(), threading.RLock()
        self._loaders, self._loading_since = 0, 0.0
        # The keys of the data that cannot be made until a variant's own files are loaded.
        self._needs_own_files: set[str] = set()

    def empty(self, variant: ReadyVariant, logs: Path) -> Path:
        def make(datadir: Path) -> None:
            log = logs / "initialise.log"
            with self._announced("Making an empty datadir", variant, 0):
                servers.initialise(variant.installation, variant.config, datadir, log)

        return self._cached(files.key_of(variant.config.layout_key), make)

    def loaded(self, variant: ReadyVariant, logs: Path, *, twin: bool = False) -> Path:
        """A datadir with the variant's dumps, if it has any."""
        if not variant.dumps:
            return self.empty(variant, logs)
        conditions, variant, dumps = self._conditions, variant.for_loading, self._dumps(variant)

        def make(datadir: Path) -> None:
            _restore(self.empty(variant, logs), datadir)
            names = ", ".join(dump.path.name for dump in variant.dumps)
            size = sum(dump.rough_bytes for dump in variant.dumps)
            with (
                self._announced(f"Loading {names}", variant, size),
                conditions.serve(variant, datadir, log := logs / "dump-server.log") as server,
            ):
                warnings, refused = dump_loader.load(server, dumps, variant.adapter, log)
                catalogue.keep(server, datadir.parent)
                _seal(server, datadir)
            _keep(datadir.parent, warnings, refused)

        key = self._key(variant)
        twin = twin and sum(f.stat().st_size for d, _ in dumps for f in d.files) <= _LONGEST_SCRIPT
        entry = self._cached(files.key_of(key, "twin") if twin else key, make)
        if not variant.partly_loaded and (refused := refusals_of(entry)):
            raise refusals.unloadable(variant.installation.dialect, refused)
        return entry

    def prepared(
        self, variant: ReadyVariant, work: CellWork, logs: Path, *, twin: bool = False
    ) -> Path:
        """A `twin` is made apart by the same steps, so it differs in what they leave to chance."""
        engine, workload = work.engine_on(variant), work.on(variant)
        if self.migrates(variant, work):
            return self._migrated(variant, work, logs, twin)
        if not _is_prepared_once(variant, work):
            reloads = migration.follows_reloading(variant, work)
            return self.loaded(variant.unmigrated if reloads else variant, logs, twin=twin)

        def make(datadir: Path) -> None:
            _build_on(self.loaded(variant, logs, twin=twin), datadir)
            what = work.cell.suite if work.has_siblings else work.cell.case
            log, size = logs / "prepare-server.log", workload.data_bytes
            with (
                self._announced(f"Preparing {engine} data for {what}", variant, size),
                self._conditions.serve(variant.for_loading, datadir, log) as server,
            ):
                target = tables.aim(server, engine, work.cell.threads)
                tables.load(server, workload, target, logs / "prepare-client.log")
                _seal(server, datadir)

        key = self._key(variant, work)
        return self._cached(files.key_of(key, "twin") if twin else key, make)

    def catalogues(self, variant: ReadyVariant, work: CellWork, logs: Path) -> list[Catalogue]:
        """Of its dumps, before any migration and after it."""
        steps = [variant.unmigrated] * self.migrates(variant, work) + [variant]
        usual = self._conditions.database(variant)
        return [catalogue.kept(self.prepared(each, work, logs), usual) for each in steps]

    def migrates(self, variant: ReadyVariant, work: CellWork) -> bool:
        """Whether its cached data is the work's and then its migration. Files that choose the
        clients' database, or that the suite's data rests on, are loaded first, as dumps are."""
        base, database = variant.unmigrated, self._conditions.database
        if not variant.migration or migration.follows_reloading(variant, work):
            return False
        is_needed = self._key_for(base, work) in self._needs_own_files
        return database(base) == database(variant) and not is_needed

    def _migrated(self, variant: ReadyVariant, work: CellWork, logs: Path, twin: bool) -> Path:
        self.loaded(unmigrated := variant.unmigrated, logs)
        try:
            base = self.prepared(unmigrated, work, logs, twin=twin)
        except SqldynoError as error:
            self._needs_own_files.add(self._key_for(unmigrated, work))
            (own_logs := logs / "own-files-first").mkdir(exist_ok=True)
            try:
                return self.prepared(variant, work, own_logs, twin=twin)
            except SqldynoError:
                self._needs_own_files.discard(self._key_for(unmigrated, work))
                raise error from None

        def make(datadir: Path) -> None:
            _build_on(base, datadir)
            with self.altering(variant, datadir, logs, migration.title(variant)) as server:
                warnings, refused, seconds = migration.run(server, variant, logs)
                catalogue.keep(server, datadir.parent)
                _seal(server, datadir)
            _keep(datadir.parent, warnings_of(base) + warnings, [*refusals_of(base), *refused])
            noted(datadir.parent, migration.timing_key(variant), lambda: migration.timed(seconds))

        key = self._key_for(variant, work)
        entry = self._cached(files.key_of(key, "twin") if twin else key, make)
        if not variant.partly_loaded and (refused := refusals_of(entry)):
            raise migration.failure(variant, refused)
        return entry

    @contextlib.contextmanager
    def altering(
        self, variant: ReadyVariant, datadir: Path, logs: Path, what: str
    ) -> Iterator[servers.Server]:
        """A server for work on data that, like loading, no budget pays for."""
        with (
            self._loading(),
            self._announced(what, variant, 0),
            self._conditions.serve(variant.for_loading, datadir, logs / migration.LOG) as server,
        ):
            yield server

    def _key_for(self, variant: ReadyVariant, work: CellWork) -> str:
        """Of what `prepared` gives."""
        if self.migrates(variant, work):
            return files.key_of(self._key_for(variant.unmigrated, work), self._key(variant))
        if migration.follows_reloading(variant, work):
            return self._key(variant.unmigrated)
        return self._key(variant, work if _is_prepared_once(variant, work) else None)

    def _dumps(self, variant: ReadyVariant) -> list[tuple[Dump, bytes]]:
        return [(d, d.database or self._conditions.database(variant)) for d in variant.dumps]

    def _key(self, variant: ReadyVariant, work: CellWork | None = None) -> str:
        """Of the `work`'s own data, or else of the dumps, or else of the empty datadir."""
        if not (work or variant.dumps):
            return files.key_of(variant.config.layout_key)
        if not work:
            own = variant.for_loading
            contents = [(dump.checksum, database.hex()) for dump, database in self._dumps(own)]
            key = files.key_of(_RECIPE, own.config.layout_key, own.default_engine, contents)
            return files.key_of(key, own.adapter.key) if own.adapter else key
        data = (
            work.cell.suite,
            work.engine_on(variant),
            work.on(variant).data_key(work.cell.threads),
        )
        key = files.key_of(_RECIPE, variant.config.layout_key, *data)
        return files.key_of(key, self._key(variant)) if variant.dumps else key

    def cached_bytes(
        self, variant: ReadyVariant, work: CellWork | None = None, *, twin: bool = False
    ) -> int:
        """The size of the data that is there for the `work`, or for a start with none. Else 0."""
        key = self._key_for(variant, work) if work else self._key(variant)
        return files.size_of(paths.cache() / "data" / (files.key_of(key, "twin") if twin else key))

    def for_replicas(self, variant: ReadyVariant, entry: Path, logs: Path) -> Path:
        """A primary's data, as the replicas' version and settings want its files."""
        if not (replica := variant.replica) or _files_of(replica) == _files_of(variant):
            return entry
        replica = replace(replica, config=replica.config.without_init_sql())

        def make(datadir: Path) -> None:
            _build_on(entry, datadir)
            with (
                self._announced("Converting the data for replicas", replica, 0),
                self._conditions.serve(replica, datadir, logs / "convert-server.log") as server,
            ):
                server.shutdown()

        # A damaged entry is made again, and a script need not give the same rows then.
        rows = files.sha256(entry / _CHECKSUMS)
        return self._cached(files.key_of(_RECIPE, rows, replica.config.layout_key), make)

    def prepare(self, variant: ReadyVariant, work: CellWork, logs: Path) -> None:
        """All that its rounds will start from, so that none of them has to wait for it."""
        self.for_replicas(variant, self.prepared(variant, work, logs), logs)

    def _announced(
        self, what: str, variant: ReadyVariant, size: int
    ) -> contextlib.AbstractContextManager[object]:
        text = f"{what} on {variant.installation.dialect}"
        return self._conditions.progress.stage(text, size / LOAD_BYTES_PER_SECOND or None)

    @contextlib.contextmanager
    def served(
        self, variant: ReadyVariant, work: CellWork, logs: Path, *, twin: bool = False
    ) -> Iterator[servers.Server]:
        """A server to ask questions of, as the rounds find it. MySQL chooses its plans by how much
        of each index is in memory, so it has to be as warm as theirs."""
        with (
            self.borrow(self.prepared(variant, work, logs, twin=twin)) as copy,
            disk.watched(),
            self._conditions.serve(variant, copy.path, logs / "asked-server.log") as server,
        ):
            target = tables.aim(server, work.engine_on(variant), work.cell.threads)
            workload = work.on(variant)
            tables.alter(server, variant.alterations)
            if target.engine in tables.VOLATILE_ENGINES:
                tables.load(server, workload, target, logs / "asked-client.log")
                migration.after_reloading(server, variant, work, logs)
            elif not self._conditions.experiment.cold_cache:
                tables.preload(server, workload.data_bytes or copy.size)
            tables.apply_settings(server, variant.settings)
            yield server
            copy.keep(server, variant, work)

    @contextlib.contextmanager
    def borrow(self, prepared: Path) -> Iterator[WorkingCopy]:
        """A copy as it was prepared. Copies belong to no variant, so none favours one."""
        copy = WorkingCopy(Path(), self._checked[prepared], original=prepared / "datadir")
        with self._lending:
            self._made += 1
            idle = self._idle[prepared]
            alike = [path for path, entry in self._used.items() if entry == prepared]
            used = [] if copy.is_large else alike or list(self._used)
            path = copy.path = random.choice(idle or used or [self._folder / str(self._made)])
            if restored := path in idle:
                idle.remove(path)
            self._used.pop(path, None)
        try:
            if path in used:
                _renew(copy)
            elif not restored:
                if copy.is_large:
                    self._conditions.progress.status(f"Restoring {format_size(copy.size)} of data")
                _restore(prepared, path)
            restored = True
            yield copy
        finally:
            with self._lending:
                if copy.untouched:
                    idle.append(path)
                elif restored and not copy.is_large:
                    self._used[path] = prepared
            if not copy.untouched and (copy.is_large or not restored):
                shutil.rmtree(path, ignore_errors=True)

    def _cached(self, key: str, make: Callable[[Path], None]) -> Path:
        entry = self._entry(key)
        if self._checked.get(entry) == files.size_of(entry / "datadir"):
            return entry
        with self._loading():
            if not _is_whole(entry):
                with self._making:
                    self._provide(self._entry(key), make)
        entry = self._entry(key)
        self._checked[entry] = files.size_of(entry / "datadir")
        return entry

    def _entry(self, key: str) -> Path:
        """Partly loaded data, and what is made of it, lasts no longer than the working copies."""
        return own if (own := self._folder / key).exists() else paths.cache() / "data" / key

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        """Time counts once, however many variants and steps are in such a block."""
        with self._lending:
            if not self._loaders:
                self._loading_since = self._conditions.clock()
            self._loaders += 1
        try:
            yield
        finally:
            with self._lending:
                self._loaders -= 1
                if not self._loaders:
                    self.loading_seconds += self._conditions.clock() - self._loading_since

    def _provide(self, entry: Path, make: Callable[[Path], None]) -> None:
        if entry.exists() and not _is_whole(entry):
            self._conditions.progress.warn(
                f"The cached data in {entry} is damaged; making it again."
            )
            shutil.rmtree(entry)
        if not entry.exists():
            with scratch("prepare") as folder, disk.watched():
                draft = folder / "entry"
                draft.mkdir(mode=0o700)
                make(draft / "datadir")
                servers.remove_spare_files(draft / "datadir")
                (draft / _CHECKSUMS).write_text(json.dumps(files.checksums(draft / "datadir")))
                files.make_private(draft)
                files.publish(draft, self._folder / entry.name if refusals_of(draft) else entry)


def _is_prepared_once(variant: ReadyVariant, work: CellWork) -> bool:
    return work.on(variant).has_own_data and work.engine_on(variant) not in tables.VOLATILE_ENGINES


def _files_of(variant: ReadyVariant) -> object:
    return variant.installation.dialect, variant.config.datadir_options


def noted(entry: Path, key: str, find: Callable[[], Any]) -> Any:
    """What is found out about cached data, as JSON data, is kept with it."""
    if not (note := entry / f"{key}.json").exists():
        files.write_atomically(note, json.dumps(find()))
    return json.loads(note.read_text())


def _seal(server: servers.Server, datadir: Path) -> None:
    """Makes the datadir ready to be stored."""
    tables.refuse_files_elsewhere(server, datadir)
    server.keep_memory_tables()
    server.shutdown()


def _keep(entry: Path, warnings: list[Caveat], refused: list[Refusal]) -> None:
    (entry / _WARNINGS).write_text(json.dumps(list(map(vars, warnings))))
    if refused:
        (entry / _REFUSALS).write_text(json.dumps(list(map(vars, refused))))


def warnings_of(entry: Path) -> list[Caveat]:
    """What of its dumps did not go in as it was written."""
    stored = entry / _WARNINGS
    return [Caveat(**each) for each in json.loads(stored.read_text())] if stored.exists() else []


def refusals_of(entry: Path) -> list[Refusal]:
    stored = entry / _REFUSALS
    return [Refusal(**each) for each in json.loads(stored.read_text())] if stored.exists() else []


def _build_on(entry: Path, datadir: Path) -> None:
    """Begins a new entry with the data of another."""
    _restore(entry, datadir)
    _keep(datadir.parent, warnings_of(entry), refusals_of(entry))


def _is_whole(entry: Path) -> bool:
    try:
        stored = json.loads((entry / _CHECKSUMS).read_text())
        return bool(stored == files.checksums(entry / "datadir"))
    except (OSError, ValueError):
        return False


@disk.watched()
def _renew(copy: WorkingCopy) -> None:
    """MyISAM reads its rows from the kernel's cache, so they get a new place there. A variant whose
    data is unlike the others' would else have the same place, good or bad, in every round."""
    for rows in copy.path.glob("*/*.MYD"):
        if rows.parent.name != "mysql" and not rows.parent.is_symlink() and rows.is_file():
            rows.unlink()
    mirror.folder(copy.original, copy.path)


@disk.watched()
def _restore(prepared: Path, datadir: Path) -> None:
    copy = ["cp", "-a", "--reflink=auto", "--", str(prepared / "datadir"), str(datadir)]
    done = process.run(copy, env={"LC_ALL": "C"}, check=False, timeout=None)
    if done.status:
        raise SqldynoError(
            f"Cannot restore the data: {done.stderr.strip().partition(chr(10))[0]}",
            "`sqldyno clean --data` has it made again.",
        )
