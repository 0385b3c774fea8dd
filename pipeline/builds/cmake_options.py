"""The variables that CMake is given: the least that benchmarks need, then the profile's."""

import shlex
from pathlib import Path

from pipeline.builds import configure_line, flavours, plugins, toolchain
from pipeline.builds.flavours import Traits
from pipeline.builds.profiles import Profile
from pipeline.system import paths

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


def asked_by(profile: Profile) -> dict[str, str]:
    asked: dict[str, str] = {}
    for name, how in wanted_plugins(profile).items():
        asked.update(plugins.cmake_options(name, how))
    for option in profile.configure_line:
        asked.update(configure_line.variables(option))
    return asked | profile.cmake


def boost_folder() -> Path:
    return paths.cache() / "sources/boost"


def options(profile: Profile, source: Path) -> dict[str, str]:
    traits, asked, wanted = flavours.of_folder(source), asked_by(profile), wanted_plugins(profile)
    build_type = asked.get("CMAKE_BUILD_TYPE", "Debug" if profile.debug else "Release")
    lean = dict(traits.cmake)
    everything = asked.keys() & {"WITH_MAX", "WITH_MAX_NO_NDB", "WITH_ALL"}
    for name in traits.large_plugins + ([] if everything else traits.spare_plugins):
        if name not in wanted and f"WITH_{name.upper()}_STORAGE_ENGINE" not in asked:
            lean.update(plugins.cmake_options(name, "no"))
    if "dynamic" not in wanted.values():
        lean.update(traits.without_modules)
    if traits.boost_script:
        lean.update(DOWNLOAD_BOOST="ON", WITH_BOOST=str(boost_folder()))
    elif (source / "boost").is_dir():
        lean["WITH_BOOST"] = str(source / "boost")
    return {**_compilers(profile, build_type, traits), **lean, **asked}


def _compilers(profile: Profile, build_type: str, traits: Traits) -> dict[str, str]:
    found = {"CMAKE_BUILD_TYPE": build_type}
    for language, compiler, flags in (
        ("C", profile.cc, profile.all_cflags),
        ("CXX", profile.cxx, profile.all_cxxflags),
    ):
        found[f"CMAKE_{language}_COMPILER"] = compiler
        found[f"CMAKE_{language}_COMPILER_LAUNCHER"] = "".join(toolchain.launcher())
        dialect = toolchain.dialect(traits, language)
        found[f"CMAKE_{language}_FLAGS"] = shlex.join([*dialect, *flags])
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
