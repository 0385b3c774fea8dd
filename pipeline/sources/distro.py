"""The distribution's source package, through a private apt state that needs no root."""

import functools
import os
import re
import shlex
import shutil
from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError, suggest
from pipeline.model.progress import Progress
from pipeline.sources import folder, store
from pipeline.sources.tree import Source, Tree, without_credentials
from pipeline.system import packages, process
from pipeline.system.scratch import scratch

NEWEST = "newest"


def fetch(source: Source, rev: str | None, progress: Progress) -> Tree:
    """Without `rev` the version fetched last stays, so that an update never costs a rebuild."""
    known = None if rev == NEWEST else store.recall("distro", source.url, rev)
    hint = f" It was fetched earlier; --rev {NEWEST} looks again." if known and not rev else ""
    if not known:
        wanted = None if rev == NEWEST else rev
        known = _download(source, wanted, progress)
        store.keep(known, "distro", source.url, wanted)
    tree_id, package, version = known
    progress.note(f"The distribution's source package is {package} {version}.{hint}")
    label = re.sub(r"^\d+:|-[^-]*$", "", version)
    return Tree(tree_id, source, version, f"{package} {version}", label=label)


def _download(source: Source, wanted: str | None, progress: Progress) -> list[str]:
    if not packages.which("apt-get"):
        raise SqldynoError(
            "The distribution's source package can be fetched only where there is apt.",
            "Give --source a repository, a tarball or a folder.",
        )
    with scratch("apt") as state:
        private = _private_state(state)
        progress.status("Reading the distribution's list of source packages")
        # One dead third-party repository must not hide the others, so the status is ignored.
        update = process.run(["apt-get", *private, "update"], check=False)
        offered = _offered(source.url, private)
        if not offered:
            raise SqldynoError(
                f"apt knows no source package for {source.url}. {_complaint(update)}".strip(),
                "Check the network and apt's sources, or give --source.",
            )
        if wanted and wanted not in offered:
            raise InputError(
                f"The distribution has no version '{wanted}' of {source.url}.",
                f"{suggest(wanted, offered)} For a git revision, give --source too.",
            )
        for version in [wanted] if wanted else offered:
            package = offered[version]
            if known := store.recall("distro", source.url, version):
                return known
            progress.status(f"Downloading {package} {version}")
            flags = ("--download-only", "--only-source")
            command = ["apt-get", *private, "source", *flags, f"{package}={version}"]
            done = process.run(command, cwd=state, timeout=None, check=False)
            if not done.status:
                progress.status(f"Unpacking {package} {version}")
                return store.keep([_add(state), package, version], "distro", source.url, version)
            progress.warn(
                f"{package} {version} is listed but does not download. {_complaint(done)}"
            )
            for partial in state.glob("*.dsc"):
                partial.unlink()
    raise SqldynoError(
        f"The source of {source.url} could not be downloaded.", "Try again later, or give --source."
    )


def _private_state(state: Path) -> list[str]:
    """apt's flags for a copy of the machine's repositories in which each is a `deb-src`."""
    query = ["apt-config", "shell", "a", "Dir::Etc::SourceList/f", "b", "Dir::Etc::SourceParts/d"]
    main, parts = (Path(word[2:]) for word in shlex.split(process.run(query).stdout))
    for name in ("parts", "lists/partial", "cache/archives/partial"):
        (state / name).mkdir(parents=True)
    for number, path in enumerate([main, *parts.glob("*.list"), *parts.glob("*.sources")]):
        try:
            text = os.fsdecode(path.read_bytes())
        except OSError:
            continue
        text = re.sub(r"(?m)^[ \t]*deb(?=\s)", "deb-src", text)
        text = re.sub(r"(?mi)^Types:.*", "Types: deb-src", text)
        suffix = ".sources" if path.suffix == ".sources" else ".list"
        (state / "parts" / f"{number}{suffix}").write_bytes(os.fsencode(text))
    # The hooks act on the machine's own package state.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (state / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    options = {
        "Dir::Etc::SourceList": "/dev/null",
        "Dir::Etc::SourceParts": state / "parts",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state / "cache",
        "Acquire::Retries": 1,
    }
    return ["-q", "-c", str(state / "apt.conf"), *(f"-o{k}={v}" for k, v in options.items())]


def _offered(binary: str, private: list[str]) -> dict[str, str]:
    """Version to source package, newest first. The package's name varies between releases."""
    listing = process.run(["apt-cache", *private, "showsrc", binary], check=False).stdout
    found = re.findall(r"(?ms)^Package: (\S+).*?^Version: (\S+)", listing)
    offered = {version: package for package, version in found}

    def newer_first(one: str, other: str) -> int:
        older = process.run(["dpkg", "--compare-versions", one, "gt", other], check=False).status
        return 1 if older else -1

    return {v: offered[v] for v in sorted(offered, key=functools.cmp_to_key(newer_first))}


def _add(state: Path) -> str:
    # apt has checked the files against the signed index.
    description = next(state.glob("*.dsc"))
    process.run(["dpkg-source", "--no-check", "--no-copy", "-x", description, state / "tree"])
    shutil.rmtree(state / "tree/.pc", ignore_errors=True)
    return folder.add_whole(state / "tree")


def _complaint(finished: process.Finished) -> str:
    lines = [line[3:] for line in finished.stderr.splitlines() if "Failed to fetch" in line]
    return without_credentials(lines[0] if lines else finished.stderr.strip().split("\n")[-1])
