"""Released servers from conda-forge, such as `conda:mysql=5.7`, installed on first use."""

import json
import os
import re
import shutil
from pathlib import Path

from pipeline.model.errors import InputError, SqldynoError
from pipeline.model.progress import Progress
from pipeline.servers.dialect import BINARY_NAMES
from pipeline.system import files, locks, packages, paths, process
from pipeline.system.scratch import scratch

_SCHEME = "conda:"
# It leaves no way to name another channel, a URL or a file.
_PACKAGE = re.compile(r"[a-z][a-z0-9-]{0,40}=\d{1,8}(\.\d{1,8}){0,3}")
_EXAMPLES = "conda:mysql=5.7, or from 8.0 on conda:mysql-server=8.4"
_INSTALLERS = ("micromamba", "mamba", "conda")
_NOT_OFFERED = re.compile(r"does not exist|nothing provides|PackagesNotFound")
_SECONDS = 3600
# MySQL's server has had a package of its own since this version.
_BEFORE, _SPLIT_AT = "mysql", (8,)
_CHANNEL = ("--override-channels", "--channel", "conda-forge")


class NotOffered(InputError):
    """conda-forge has no such server."""


def is_release(server: str) -> bool:
    return server.startswith(_SCHEME)


def prefix_of(server: str) -> Path:
    """Where it is or will be. Among the builds, so that `clean` treats it as one."""
    if not _PACKAGE.fullmatch(package := server.removeprefix(_SCHEME)):
        raise InputError(
            f"The server '{server}' is not of the form conda:PACKAGE=VERSION.",
            f"Write {_EXAMPLES}.",
        )
    return paths.cache() / "builds" / "conda" / package.replace("=", "-")


def is_installed(server: str) -> bool:
    """A conda prefix cannot be moved into place once whole, so its size is written last."""
    prefix = prefix_of(server)
    try:
        return _size_file(prefix).read_bytes() == b"%d" % files.size_of(prefix)
    except OSError:
        return False


def install(server: str, progress: Progress) -> Path:
    """Gives its prefix. The version that was installed first stays, until `clean --builds`."""
    prefix = prefix_of(server)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locks.holding(prefix.parent):
        if not is_installed(server):
            installer = _installer(server)
            progress.note(f"Installing {server} from conda-forge, with {installer.name}.")
            _size_file(prefix).unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
            _create(installer, server, prefix)
            files.write_atomically(_size_file(prefix), str(files.size_of(prefix)))
    return prefix


def between(old: str, new: str, progress: Progress) -> list[str]:
    """These two and the releases between them, which conda-forge offers or the cache holds."""
    (package, first), (other, last) = (_parts(prefix_of(each).name) for each in (old, new))
    if first >= last:
        remedy = "The older one comes first, whether it is the faster or the slower."
        raise InputError(f"{new} is not a later release than {old}.", remedy)
    sizes = prefix_of(old).parent.glob("*.size")
    known = {_parts(file.name.removesuffix(".size")) for file in sizes}
    for name in dict.fromkeys((package, other)):
        known |= {(name, version) for version in _offered(name, progress)}
    # An end such as 5.7 stands for the newest of its series. Of two packages, `mysql` is taken.
    inside = {
        version: f"{_SCHEME}{name}={'.'.join(map(str, version))}"
        for name, version in sorted(known, reverse=True)
        if first < version[: len(first)] and version[: len(last)] < last and len(version) > 2
        if name in (package, other) and (name != _BEFORE or version < _SPLIT_AT)
    }
    return [old, *(inside[version] for version in sorted(inside)), new]


def _parts(folder: str) -> tuple[str, tuple[int, ...]]:
    package, _, version = folder.rpartition("-")
    return package, tuple(int(part) for part in version.split("."))


def _offered(package: str, progress: Progress) -> list[tuple[int, ...]]:
    progress.status(f"Asking conda-forge for the releases of {package}")
    try:
        command = [str(_installer(_SCHEME + package)), "search", "--json", *_CHANNEL, package]
        said = json.loads(process.run(command).stdout)
        listed = said["result"]["pkgs"] if "result" in said else said[package]
    except (SqldynoError, ValueError, KeyError) as error:
        progress.warn(
            f"conda-forge did not list the releases of {package}, so only those in the cache are "
            f"used. {str(error).splitlines()[-1]}"
        )
        return []
    versions = (each["version"] for each in listed if each.get("name", package) == package)
    return [_parts(f"-{each}")[1] for each in versions if re.fullmatch(r"\d+(\.\d+)*", each)]


def _size_file(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.size")


def _installer(server: str) -> Path:
    """They are often shell functions, or on the PATH of a login shell alone."""
    own = (os.environ.get(name) for name in ("MAMBA_EXE", "CONDA_EXE"))
    for name in (*_INSTALLERS, *filter(None, own), str(paths.expand("~/.local/bin/micromamba"))):
        if found := packages.which(name):
            return found
    raise SqldynoError(
        f"The server {server} needs micromamba, mamba or conda, and none is on the PATH.",
        "Install micromamba, which is one file and needs no root; or give --server the path of a "
        "server that you have.",
    )


def _create(installer: Path, server: str, prefix: Path) -> None:
    command = [str(installer), "create", "--yes", "--quiet", "--prefix", str(prefix), *_CHANNEL]
    # Its own download folder: no package stays behind, whole or half-unpacked.
    with scratch("conda") as downloads:
        env = {"CONDA_PKGS_DIRS": str(downloads)}
        package = server.removeprefix(_SCHEME)
        done = process.run([*command, package], env=env, check=False, timeout=_SECONDS)
    if not done.status and any((prefix / "bin" / name).exists() for name in BINARY_NAMES):
        return
    shutil.rmtree(prefix, ignore_errors=True)
    if not done.status:
        raise NotOffered(f"conda-forge's {package} holds no server.", f"Try {_EXAMPLES}.")
    said = "\n".join((done.stderr.strip() or done.stdout.strip()).splitlines()[-12:])
    cause = f"{installer.name} could not install {package}:\n{said}"
    if _NOT_OFFERED.search(done.stdout + done.stderr):
        search = f"{installer.name} search -c conda-forge {package.partition('=')[0]}"
        raise NotOffered(cause, f"Check the name, and the network. `{search}` lists the versions.")
    raise SqldynoError(cause, "Check the network and the free space, and try again.")
