"""Everything local that an experiment names, and the names that it goes by on a host.

A job's working folder there is a tree with the files. Copies of sources lie two folders up.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import tomli_w

from pipeline import sources
from pipeline.experiment import packer
from pipeline.model.errors import InputError
from pipeline.model.experiment import Experiment
from pipeline.model.progress import Progress, Quiet
from pipeline.model.values import listed
from pipeline.remote import host_files, repositories, transfer
from pipeline.sources import archive, bazaar, commits, store
from pipeline.sources.fetcher import at_source
from pipeline.system import files, settings

# Revisions that only the repository they were typed in knows, as it has the logs.
_PRIVATE = re.compile(r"@\{|_HEAD\b")


def with_sources(
    experiment: Experiment, progress: Progress, *, builds: bool, revs: bool
) -> Experiment:
    """The default source written out, as it depends on the folder and the settings here.
    `builds` and `revs` say whether the task by itself builds, and names revisions."""
    revs = revs or bool(experiment.rev) or any(entry.rev for entry in experiment.variant)

    def needs(table: Any) -> bool:
        own = listed(table.rev or ())
        return not table.source and (not own or any(not sources.split_rev(r)[0] for r in own))

    def default() -> str:
        source, said = sources.choose(None, rev_given=revs)
        progress.note(said or "")
        return settings.load().default_source or (source.url if source.is_local else source.name)

    if (builds or experiment.rev or experiment.patch or experiment.profile) and needs(experiment):
        return experiment.model_copy(update={"source": (default(),)})
    lacking = [e for e in experiment.variant if (e.rev or e.patch or e.profile) and needs(e)]
    if experiment.source or not lacking:
        return experiment
    filled = {"source": default()}
    entries = (e.model_copy(update=filled) if e in lacking else e for e in experiment.variant)
    return experiment.model_copy(update={"variant": tuple(entries)})


class Upload:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self.source_copies: dict[sources.Source, repositories.SourceCopy] = {}
        self.folder, self._progress = folder, progress
        self._elsewhere: dict[str, Path] = {}
        self._named: dict[str, dict[str, Any]] = {}
        self._origins: dict[str, str] = {}

    def contents(self) -> dict[str, Path]:
        (self.folder / "sqldyno.toml").write_text(tomli_w.dumps({"sources": self._named}))
        (self.folder / host_files.ORIGINS).write_text(json.dumps(self._origins))
        return transfer.contents_of(self.folder) | self._elsewhere

    def pack(self, experiment: Experiment, *, revs: bool) -> dict[str, Any]:
        """The experiment's keys for the host. With `revs`, the task names revisions of its own."""
        keys = packer.pack(experiment, self.folder)
        entries = keys.get("variant", [])
        for table in (keys, *entries):
            named = listed(table.get("source", keys.get("source", ())))
            wanted = listed(table.get("rev", keys.get("rev", ())))
            if not wanted and not revs and "server" not in (() if table is keys else table):
                for text in named if table is not keys or not entries else ():
                    self._add_files_on_disk(text)
            if "rev" in table:
                table["rev"] = _like(table["rev"], [self.rev(rev, named) for rev in wanted])
        for table in (keys, *entries):
            if "source" in table:
                there = list(map(self._source, listed(table["source"])))
                table["source"] = _like(table["source"], there)
        return keys

    def rev(self, text: str, named: Sequence[str]) -> str:
        """`[SOURCE@]REV` for the host. One that a local source lacks is refused here."""
        own, rev = sources.split_rev(text)
        for source in map(_local, [own] if own else named):
            if source:
                commit = commits.commit_at(source, rev, Progress())
                if source.kind == "git":
                    self._source_copy(source).repositories[0].tips.add(commit.id)
                    if _PRIVATE.search(rev) and (own or len(named) == 1):
                        rev = commit.id
        return f"{self._source(own)}@{rev}" if own else rev

    def _add_files_on_disk(self, text: str) -> None:
        source = _local(text)
        marks = {"git": ".git", "bazaar": ".bzr/checkout", "folder": ""}
        if not source or source.kind not in marks or not _chosen(text).is_local:
            return
        if Path(source.url, marks[source.kind]).exists():
            tree = sources.fetch(source, None, None, Quiet(self._progress))
            self._source_copy(source).tree = tree.id

    def _source_copy(self, source: sources.Source) -> repositories.SourceCopy:
        if source not in self.source_copies:
            store.create()
            path, name = Path(source.url), _file_name(source)
            self.source_copies[source] = (
                repositories.of_git(path, name, bare=not (path / ".git").exists())
                if source.kind == "git"
                else repositories.of_folder(path, name)
            )
        return self.source_copies[source]

    def _source(self, text: str) -> str:
        if not (source := _local(text)):
            if setting := settings.load().sources.get(text):
                self._named[text] = setting.model_dump(exclude_none=True)
            return text
        there = self._copy(source)
        self._origins[there] = _chosen(text).url
        return there + (f"#sha256={source.sha256}" if source.sha256 else "")

    def _copy(self, source: sources.Source) -> str:
        """Where a local source will lie on the host."""
        there = f"sources/{files.key_of(source.url)}/{_file_name(source)}"
        if source.kind == "archive":
            suffix = re.search(archive.SUFFIX, source.url)
            there += suffix[0] if suffix else ""
            self._elsewhere[there] = Path(source.url)
            return f"./{there}"
        if source.kind == "bazaar" and source not in self.source_copies:
            # A branch may keep its history in a shared repository above it; a mirror has its own.
            by_url = replace(source, url=Path(source.url).as_uri())
            with at_source(source, None, self._progress):
                mirror = bazaar.mirror_of(by_url, self._progress)
            self._elsewhere |= transfer.contents_of(mirror, f"{there}/")
            return f"./{there}"
        source_copy = self._source_copy(source)
        return f"../../sources/{source_copy.key}/at/{source_copy.name}"


def _like(original: object, values: list[str]) -> str | list[str]:
    return values[0] if isinstance(original, str) else values


def _chosen(text: str) -> sources.Source:
    return sources.choose(text, rev_given=False)[0]


def _local(text: str) -> sources.Source | None:
    """None for a source that the host can fetch by itself."""
    source = _chosen(text)
    if url := re.fullmatch(r"(?:bzr\+)?(file://.*)", source.url):
        path = Path(unquote(urlparse(url[1]).path))
        if not path.exists():
            raise InputError(f"The source {source} does not exist.", "Check the path.")
        # By URL, a repository means its commits and not its files on disk.
        return replace(source, url=str(path / ".git" if (path / ".git").is_dir() else path))
    return source if source.is_local else None


def _file_name(source: sources.Source) -> str:
    """A source is named after the end of its path, and variants after their source."""
    return re.sub(r"[/\n#]|^\.+$|^$", "_", source.name)
