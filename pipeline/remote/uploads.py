"""Everything local that a plan names, and the names that it goes by on a host.

A job's working folder there is a tree with the files. Copies of sources lie two folders up.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import tomli_w

from pipeline import sources
from pipeline.experiment import packer
from pipeline.experiment.plan import Plan
from pipeline.hosts import trees
from pipeline.model.errors import InputError
from pipeline.model.progress import Progress, Quiet
from pipeline.remote import host_files, repositories
from pipeline.sources import archive, bazaar, commits, store
from pipeline.sources.fetcher import at_source
from pipeline.system import files, settings

# Revisions that only the repository they were typed in knows, as it has the logs.
_PRIVATE = re.compile(r"@\{|_HEAD\b")


class Upload:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self.source_copies: dict[sources.Source, repositories.SourceCopy] = {}
        self.folder, self._progress = folder, progress
        self._elsewhere: dict[str, Path] = {}
        self._named: dict[str, dict[str, Any]] = {}
        self._hosts: dict[str, dict[str, Any]] = {}
        self._origins: dict[str, str] = {}

    def contents(self) -> dict[str, Path]:
        named = {"sources": self._named} | ({"hosts": self._hosts} if self._hosts else {})
        (self.folder / "sqldyno.toml").write_text(tomli_w.dumps(named))
        (self.folder / host_files.ORIGINS).write_text(json.dumps(self._origins))
        return trees.contents_of(self.folder) | self._elsewhere

    def pack(self, plan: Plan, *, revs: bool) -> Plan:
        """The plan for the host. With `revs`, the task names revisions of its own."""
        client = settings.load().hosts.get(name := plan.experiment.client_host or "")
        if client:  # the file of ssh_config is this machine's own
            self._hosts[name] = client.model_dump(exclude_defaults=True, exclude={"ssh_config"})
        variants = []
        for variant in (plan := packer.pack(plan, self.folder)).variants:
            if source := variant.source:
                if variant.rev and not revs:
                    variant = replace(variant, rev=self.rev(variant.rev, source))
                elif not revs:
                    self._add_files_on_disk(source)
                variant = replace(variant, source=self._source(source))
            variants.append(variant)
        if revs:  # its log keeps the experiment, from which `resume` makes the plan again
            plan = plan.with_settings(source=(variants[0].source,))
        return replace(plan, variants=tuple(variants))

    def rev(self, rev: str, named: str) -> str:
        """The revision as the host knows it. One that a local source lacks is refused here."""
        if source := _local(named):
            commit = commits.commit_at(source, rev, Progress())
            if source.kind == "git":
                self._source_copy(source).repositories[0].tips.add(commit.id)
                return commit.id if _PRIVATE.search(rev) else rev
        return rev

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
            self._elsewhere |= trees.contents_of(mirror, f"{there}/")
            return f"./{there}"
        source_copy = self._source_copy(source)
        return f"../../sources/{source_copy.key}/at/{source_copy.name}"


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
