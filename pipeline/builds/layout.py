"""Gather a build's products into the layout of a binary tarball.

`make install` would first build every client and test, and copy 300 MB of test suite.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from pipeline.builds import elf, flavours, plugins
from pipeline.builds.job import Compiled

SERVERS = ("mariadbd", "mysqld")
# mariadb-install-db runs these.
TOOLS = ("my_print_defaults", "resolveip")
_INSTALL_SCRIPTS = ("mariadb-install-db", "mysql_install_db")


def plugin_of(module: Path) -> str:
    return plugins.canonical(module.stem.removeprefix("ha_")) if module.suffix == ".so" else ""


def find_program(top: Path, name: str) -> Path | None:
    """The binary itself, not a link to it or libtool's wrapper script."""
    for pattern in (name, f"*/{name}", f"*/*/{name}", f"*/*/*/{name}"):
        for path in sorted(top.glob(pattern)):
            if not path.is_symlink() and elf.is_elf(path):
                return path
    return None


def install(compiled: Compiled, dynamic: set[str], prefix: Path) -> Path:
    """Fill `prefix`, and return the server in it."""
    source, objects = compiled.source, compiled.objects
    programs = [compiled.server, *filter(None, (find_program(objects, name) for name in TOOLS))]
    _copy(programs, prefix / "bin")
    server = prefix / "bin" / compiled.server.name
    if server.name != "mysqld":
        server.with_name("mysqld").symlink_to(server.name)

    shared = {
        name: Path(parent, name)
        for parent, _, names in os.walk(objects)
        for name in names
        if ".so" in name and elf.is_elf(Path(parent, name))
    }
    modules = [path for path in shared.values() if plugin_of(path) in dynamic]
    (prefix / "lib/plugin").mkdir(parents=True)
    _copy(modules, prefix / "lib/plugin")
    needing = [*programs, *modules] if shared else []
    while needing:
        found = [shared.pop(name) for name in elf.read(needing.pop()).libraries if name in shared]
        _copy(found, prefix / "lib")
        needing += found
    for path in filter(elf.is_elf, prefix.rglob("*")):
        elf.forget_folder(path, objects)

    _copy((objects / "scripts" / name for name in _INSTALL_SCRIPTS), prefix / "scripts")
    for top in (source, objects):
        _copy(top.glob("scripts/*.sql"), prefix / "share")
        # MySQL 8 moved sql/share to share.
        for share in (top / "sql/share", top / "share"):
            _copy(share.glob("charsets/*.xml"), prefix / "share/charsets")
            for messages in share.glob("*/errmsg.sys"):
                _copy([messages], prefix / "share" / messages.parent.name)
    for pattern, place in flavours.of_folder(source).folders.items():
        for folder in filter(Path.is_dir, source.glob(pattern)):
            shutil.copytree(folder, prefix / place / folder.name, dirs_exist_ok=True)
    _copy((source / name for name in ("COPYING", "LICENSE")), prefix)
    _install_sql_bench(source / "sql-bench", prefix / "sql-bench")
    return server


def _install_sql_bench(source: Path, target: Path) -> None:
    """Its Perl programs are kept as NAME.sh, and installed as NAME."""
    if not source.is_dir():
        return
    shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns("CMake*", "Make*"))
    for script in list(target.glob("*.sh")):
        program = script.with_suffix("")
        program.write_bytes(script.read_bytes().replace(b"@PERL@", b"/usr/bin/perl"))
        program.chmod(0o755)
        script.unlink()


def _copy(paths: Iterable[Path], folder: Path) -> None:
    for path in paths:
        if path.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.name)
