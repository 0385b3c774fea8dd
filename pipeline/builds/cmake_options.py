"""The variables that CMake is given: the least that benchmarks need, then the profile's."""

import shlex
from pathlib import Path

from pipeline.builds import configure_line, plugins, toolchain
from pipeline.builds.profiles import Profile
from pipeline.system import paths

_EVERY_SERVER = {
    "WITH_UNIT_TESTS": "OFF",
    "WITH_EMBEDDED_SERVER": "OFF",
    "WITH_SSL": "system",
    # In a Debug build it makes every new compiler warning an error.
    "MYSQL_MAINTAINER_MODE": "OFF",
}
_MARIADB = {
    "WITH_WSREP": "OFF",
    "WITH_MARIABACKUP": "OFF",
    "WITH_SYSTEMD": "no",
    "UPDATE_SUBMODULES": "OFF",
    "WITH_ZLIB": "system",
    # The bundled ones are downloaded during the build.
    "WITH_PCRE": "system",
    "WITH_LIBFMT": "system",
}
_MYSQL = {"WITH_ROUTER": "OFF"}
# MySQL 8 needs shared libraries from its own tree, which the installation keeps in lib/.
_OWN_LIBRARIES = {"CMAKE_BUILD_RPATH": "$ORIGIN/../lib"}
# Left out even of --with-plugins=max: they take long, or need libraries of their own.
_HEAVY = ("rocksdb", "tokudb", "mroonga", "spider", "connect", "columnstore", "s3", "oqgraph")
_LIGHT = ("perfschema", "sphinx", "archive", "blackhole", "federated", "federatedx", "feedback")
# They make the layout of the code a result in itself, which a shuffled link would destroy.
_LAYOUT_FLAGS = ("-flto", "-fprofile-", "-fauto-profile", "-fbranch-probabilities")


def wanted_plugins(profile: Profile) -> dict[str, str]:
    wanted: dict[str, str] = dict(profile.plugins)
    for option in profile.configure_line:
        wanted.update(configure_line.plugin_choices(option))
    for variable, how in profile.cmake.items():
        if variable.startswith("PLUGIN_") and how in ("STATIC", "DYNAMIC", "NO"):
            wanted[plugins.canonical(variable.removeprefix("PLUGIN_"))] = how.lower()
    return wanted


def layout_matters(flags: list[str]) -> bool:
    return any(flag.startswith(_LAYOUT_FLAGS) for flag in flags)


def options(profile: Profile, source: Path) -> dict[str, str]:
    asked: dict[str, str] = {}
    wanted = wanted_plugins(profile)
    for name, how in wanted.items():
        asked.update(plugins.cmake_options(name, how))
    for option in profile.configure_line:
        asked.update(configure_line.variables(option))
    asked.update(profile.cmake)
    build_type = asked.get("CMAKE_BUILD_TYPE", "Debug" if profile.debug else "Release")
    lean = _OWN_LIBRARIES
    if (source / "storage/maria").is_dir():
        lean = {**_EVERY_SERVER, **_MARIADB}
        everything = asked.keys() & {"WITH_MAX", "WITH_MAX_NO_NDB", "WITH_ALL"}
        for name in _HEAVY if everything else _HEAVY + _LIGHT:
            if name not in wanted and f"WITH_{name.upper()}_STORAGE_ENGINE" not in asked:
                lean.update(plugins.cmake_options(name, "no"))
        if "dynamic" not in wanted.values():
            lean["WITHOUT_DYNAMIC_PLUGINS"] = "ON"
    elif (source / "sql/mysqld.cc").is_file():
        lean = {**_EVERY_SERVER, **_MYSQL, **_OWN_LIBRARIES, **_boost(source)}
    return {**_compilers(profile, build_type), **lean, **asked}


def _compilers(profile: Profile, build_type: str) -> dict[str, str]:
    found = {"CMAKE_BUILD_TYPE": build_type}
    for language, compiler, flags in (
        ("C", profile.cc, profile.all_cflags),
        ("CXX", profile.cxx, profile.all_cxxflags),
    ):
        found[f"CMAKE_{language}_COMPILER"] = compiler
        found[f"CMAKE_{language}_COMPILER_LAUNCHER"] = "".join(toolchain.launcher())
        found[f"CMAKE_{language}_FLAGS"] = shlex.join(flags)
        if any(flag.startswith("-O") for flag in flags):
            # The build type's own -O would come after the profile's, and win.
            rest = {"DEBUG": "-g", "RELWITHDEBINFO": "-g -DNDEBUG"}.get(build_type.upper())
            found[f"CMAKE_{language}_FLAGS_{build_type.upper()}"] = rest or "-DNDEBUG"
    link = list(profile.ldflags)
    every = [*profile.all_cflags, *profile.cxxflags, *link]
    if not layout_matters(every) and not any(flag.startswith("-fuse-ld") for flag in every):
        # The linker of the shuffled copies, and seconds faster on every revision.
        link += toolchain.mold_flags(profile.cxx)
    found["CMAKE_EXE_LINKER_FLAGS"] = shlex.join(link)
    if architecture := toolchain.cross_architecture(profile):
        found["CMAKE_LIBRARY_ARCHITECTURE"] = architecture
    return found


def _boost(source: Path) -> dict[str, str]:
    """MySQL 5.7 to 8.2 need one exact Boost. The mysql-boost tarballs and later trees have it."""
    if (source / "boost").is_dir():
        return {"WITH_BOOST": str(source / "boost")}
    script = source / "cmake/boost.cmake"
    if script.is_file() and b"DOWNLOAD_BOOST" in script.read_bytes():
        return {"DOWNLOAD_BOOST": "ON", "WITH_BOOST": str(paths.cache() / "sources/boost")}
    return {}
