"""From a failed step's log to its first real error, and what to do about it."""

import re

from pipeline.system import packages

WRONG_PROCESSOR = "This processor cannot run the code that the profile asks for. Change its -march."
_ERROR = re.compile(
    r"^CMake Error|(^|: )(fatal )?error:|undefined (reference|symbol)|cannot find -l|^mold: fatal"
    r"|No space left|Illegal instruction|Segmentation fault|: (command )?not found$"
)
_LAST_RESORT = re.compile(r"^FAILED: |\*\*\*")
_MISSING = re.compile(r"(?i)not? ?f(ou|i)nd|cannot find|No such file|missing|requires|required")
_DOWNLOAD = re.compile(r"(?is)download.*?((?:https?|ftp)://[^\s'\"]+)")
_PACKAGES = {
    r"openssl|\bssl\b|-lssl|-lcrypto": "libssl-dev",
    r"gnutls": "libgnutls28-dev",
    r"curses|termcap": "libncurses-dev",
    r"libedit|readline": "libedit-dev",
    r"curl": "libcurl4-openssl-dev",
    r"zlib|-lz\b": "zlib1g-dev",
    r"pcre": "libpcre2-dev",
    r"libfmt|\bfmt\b": "libfmt-dev",
    r"(\b|-l)crypt\b": "libcrypt-dev",
    r"libaio|-laio": "libaio-dev",
    r"(\b|lib|-l|io_)uring\b": "liburing-dev",
    r"numa\b": "libnuma-dev",
    r"tirpc|rpc/rpc\.h": "libtirpc-dev",
    r"rpcgen": "rpcsvc-proto",
    r"jemalloc": "libjemalloc-dev",
    r"bison|yacc": "bison",
    r"pkg-?config": "pkg-config",
    r"patchelf": "patchelf",
    r"ninja": "ninja-build",
    r"libtool": "libtool",
    r"aclocal|automake": "automake",
}


def first_error(log: str) -> str:
    lines = [line.rstrip() for line in log.splitlines() if line.strip()]
    for pattern in (_ERROR, _LAST_RESORT):
        for number, line in enumerate(lines):
            if pattern.search(line):
                shown = [line]
                # CMake's message and a compiler's excerpt follow, indented.
                for more in lines[number + 1 : number + 8]:
                    if not more.startswith(" ") and pattern is _ERROR:
                        break
                    shown.append(more)
                return "\n".join(text[:300] for text in shown)
    return "\n".join(line[:300] for line in lines[-6:])


def is_in_code(error: str) -> bool:
    return bool(
        re.search(r":\d+: (fatal )?error:|undefined (reference|symbol)|multiple def", error)
    )


def remedy(error: str, *, i386: bool) -> str:
    if "Illegal instruction" in error:
        return WRONG_PROCESSOR
    if "Killed" in error:
        return "The compiler probably ran out of memory. Try fewer --jobs."
    if re.search(r"or newer is required|requires the language dialect|Unsupported compiler", error):
        return "The compiler is too old. Name a newer one as cc and cxx in a profile."
    if address := _DOWNLOAD.search(error):
        return (
            f"The build could not download {address[1]}. Fetch that file yourself, and give the "
            "tree its place, or a system library instead, in the profile's [cmake] table."
        )
    # Only the complaint counts: the path of the file that raised it could match by chance.
    complaint = re.sub(r"(?m)^(CMake Error at .*|\S+:\d+:(\d+:)?)", "", error)
    if _MISSING.search(complaint):
        for pattern, package in _PACKAGES.items():
            if re.search(pattern, complaint, re.I):
                name = f"{package}:i386" if i386 and package.endswith("-dev") else package
                return (
                    f"A package is missing. On Debian or Ubuntu: {packages.install_command(name)}"
                )
    return ""
