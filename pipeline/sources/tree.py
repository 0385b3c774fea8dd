"""Where code comes from, and what was found there."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    kind: str
    # A URL, an absolute path, or for `distro` the name of a binary package.
    url: str
    name: str
    sha256: str = ""

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    def __str__(self) -> str:
        return without_credentials(self.url)


@dataclass(frozen=True)
class Tree:
    """Files in the store. Equal content has an equal `id`, whichever source it came from."""

    id: str
    source: Source
    # A commit hash, Bazaar revision id, package version or tarball checksum.
    revision: str = ""
    subject: str = ""
    label: str = ""
    # The files are those on disk, so they may differ from `revision`.
    working_folder: bool = False
    patch: str = ""
    patch_sha256: str = ""


@dataclass(frozen=True)
class Commit:
    # A hash or a Bazaar revision id, as in `Tree.revision`.
    id: str
    # What --rev takes to name it for good, and what people call it.
    rev: str
    label: str
    subject: str
    author: str
    # When it was committed, in ISO 8601.
    date: str
    parents: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


def without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]+@|(://)[^/@\s:]+:[^/\s]+@", r"\1\2", text)


def is_revision_number(rev: str) -> bool:
    """Seven digits or more are an abbreviated hash."""
    return re.fullmatch(r"[0-9]{1,6}", rev) is not None
