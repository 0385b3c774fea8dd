"""What a tree needs of this machine, checked before the tree is configured."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.builds import bolt, cache, cmake_options, flavours, libraries, toolchain
from pipeline.builds.flavours import Traits
from pipeline.builds.job import BuildError, BuildJob
from pipeline.builds.profiles import Profile
from pipeline.sources import Source, Tree
from pipeline.system import packages

# With one of these set, CMake can find a library where the compiler does not look.
_SEARCH_PATHS = re.compile(r"CMAKE_(PREFIX|INCLUDE|LIBRARY)_PATH|PKG_CONFIG_PATH|CPPFLAGS")


class MissingPrerequisite(BuildError):
    """The machine is at fault, and not the revision."""


def check_source(source: Source, rev: str | None, profile: Profile) -> None:
    """A folder's needs can be read at once, while storing a large one takes half a minute."""
    if source.is_local and not rev and (top := Path(source.url)).is_dir():
        with _unless_built("source", str(source)):
            check(flavours.of_folder(top), profile, top.name)


def check_ahead(tree: Tree, profile: Profile) -> None:
    """For a tree that has to wait for the builds before it."""
    with _unless_built("tree", tree.id):
        check_tree(tree, profile)


@contextlib.contextmanager
def _unless_built(key: str, value: str) -> Iterator[None]:
    """A cached build needs nothing. If this one is not cached after all, its build checks again."""
    try:
        yield
    except MissingPrerequisite:
        if not any(record.get(key) == value for record in cache.records()):
            raise


def check_tree(tree: Tree, profile: Profile) -> None:
    check(flavours.of_tree(tree.id), profile, tree.label)


def check(traits: Traits, profile: Profile, label: str) -> None:
    """One error names all that is missing."""
    causes, remedies = [], []
    if needed := _packages(traits, profile):
        optional = _of_libraries(_absent_features(traits, profile), profile)
        names = list(dict.fromkeys([*needed, *optional]))
        causes.append(f"These packages are missing: {', '.join(names)}.")
        remedies.append(_installation(names))
    if traits.boost_file and not _has_boost(traits, profile):
        folder = cmake_options.boost_folder()
        release = ".".join(re.findall(r"\d+", traits.boost_file)[:3])
        causes.append(f"It needs {traits.boost_file}, which is not in the tree.")
        remedies.append(
            f"Download https://archives.boost.io/release/{release}/source/{traits.boost_file} "
            f"into {folder}, or name the folder that holds it as WITH_BOOST in the profile's "
            "[cmake] table. MySQL's mysql-boost tarballs include it."
        )
    name, version = toolchain.compiler_of(profile)
    if name in traits.oldest_compilers and "FORCE_UNSUPPORTED_COMPILER" not in profile.cmake:
        oldest = traits.oldest_compilers[name]
        if version < flavours.version_of(oldest):
            causes.append(
                f"The compiler is too old: {traits} needs {name} {oldest} or newer, "
                f"and {profile.cxx} is {name} {flavours.dotted(version)}."
            )
            remedies.append("Install a newer one, and name it as cc and cxx in a profile.")
    if causes:
        what = f"Cannot build {label} with profile {profile.name}."
        raise MissingPrerequisite(" ".join([what, *causes]), "\n".join(remedies))


def announce(job: BuildJob) -> None:
    """What does not stop a build, but the user may want to put right before the long wait."""
    if lacking := _absent_features(job.traits, job.profile):
        job.warn(unlike_a_release(lacking, job.profile))
    if job.traits.old_dialect:
        flags = " ".join(toolchain.dialect(job.traits, "CXX"))
        job.progress.note(f"{job.traits} is old, so its C++ is compiled with {flags}.")
    if advice := _newer_compiler(job.traits, job.profile):
        job.compiler_advice = advice
        job.progress.note(advice)


def _absent_features(traits: Traits, profile: Profile) -> list[str]:
    """The libraries of a release's features that this build will not find."""
    return libraries.lacking(traits, libraries.found(profile)) if traits.features else []


def unlike_a_release(names: list[str], profile: Profile) -> str:
    """The warning for a server that lacks these libraries."""
    lacking = " or ".join(libraries.features(names))
    absent = [name for name in names if name not in libraries.found(profile)]
    remedy = _installation(_of_libraries(absent, profile)) if absent else ""
    return f"Unlike a release, this server is built without {lacking}. {remedy}".strip()


def _newer_compiler(traits: Traits, profile: Profile) -> str:
    """Says so if the compiler came out after the tree, which it may then reject."""
    name, version = toolchain.compiler_of(profile)
    if name != "GCC" or not 0 < traits.newest_gcc < version[0]:
        return ""
    return (
        f"{traits} was written for GCC {traits.newest_gcc} or older, and GCC {version[0]} may be "
        "too new for its code. If so, name an older compiler as cc and cxx in a profile, or "
        "correct the code with --patch."
    )


def _packages(traits: Traits, profile: Profile) -> list[str]:
    # A compiler that the profile names has no known package. Running it gives the error.
    unused = {"gcc", "g++"} - {profile.cc, profile.cxx}
    programs = [name for name in traits.programs if name not in unused]
    absent = {name for name in programs if not toolchain.finds(profile, name)}
    names = [package.name for package in packages.table() if absent & {*package.checks}]
    if profile.bolt and not bolt.program(profile):
        names += [package.name for package in packages.table() if package.purpose == "bolt"]
    asked = cmake_options.asked_by(profile)
    if traits.libraries and not any(map(_SEARCH_PATHS.fullmatch, [*asked, *profile.env])):
        here = libraries.found(profile)
        wanted = (name for name, variable in traits.libraries.items() if variable not in asked)
        names += _of_libraries((name for name in wanted if name not in here), profile)
    return names


def _of_libraries(names: Iterable[str], profile: Profile) -> list[str]:
    known = flavours.libraries()
    wanted = [known[name].package for name in names]
    if toolchain.cross_architecture(profile):
        return [f"{package}:i386" for package in wanted]
    if toolchain.finds(profile, profile.cc):
        return wanted
    # There was no compiler to look for them.
    present = {package.name for package in packages.table() if package.present}
    return [package for package in wanted if package not in present]


def _installation(names: list[str]) -> str:
    if any(name.endswith(":i386") for name in names):
        return toolchain.i386_remedy(names)
    return f"On Debian or Ubuntu: {packages.install_command(*names)}"


def _has_boost(traits: Traits, profile: Profile) -> bool:
    if cmake_options.asked_by(profile).keys() & {"WITH_BOOST", "DOWNLOAD_BOOST"}:
        return True
    folder = cmake_options.boost_folder()
    folder.mkdir(parents=True, exist_ok=True)
    names = (traits.boost_file, traits.boost_file.partition(".")[0])
    return any((folder / name).exists() for name in names)
