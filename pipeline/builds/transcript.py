"""The flags that really reached the compiler and the linker, read from their command lines."""

import contextlib
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

Flags = tuple[str, ...]

_SOURCE = re.compile(r"""\.(c|cc|cpp|cxx|C)['"`]?(\s|$)""")
# Where a tree's files differ in their flags, these speak for the server.
_CENTRAL = ("sql_parse", "mysqld", "my_init")
_WITH_A_PATH = ("-o", "-MT", "-MF", "-MQ", "-I", "-isystem", "-iquote")


@dataclass(frozen=True)
class Transcript:
    # Language (`c` or `c++`), then source file.
    compiles: dict[str, dict[str, Flags]]
    link: Flags

    def typical(self, language: str) -> Flags | None:
        files = self.compiles[language]
        by_stem = {PurePath(name).stem: flags for name, flags in files.items()}
        central = [by_stem[stem] for stem in _CENTRAL if stem in by_stem]
        usual = [flags for flags, _ in Counter(files.values()).most_common(1)]
        return next(iter(central + usual), None)

    @property
    def link_flags(self) -> Flags | None:
        return _flags(self.link) if self.link else None


def parse(text: str, server_name: str) -> Transcript:
    compiles: dict[str, dict[str, Flags]] = {"c": {}, "c++": {}}
    link: Flags = ()
    output = re.compile(rf"""\s-o\s+['"]?(\S*/)?{server_name}['"]?(\s|$)""")
    for command in re.split(r"\n| && |; ", text):
        links = output.search(command)
        if (links or " -c " in command) and "--mode=" not in command:
            words = _split(command)
            if links:
                link = words
            if names := [w for w in words if _SOURCE.search(w) and not w.startswith("-")]:
                compiles["c" if names[-1].endswith(".c") else "c++"][names[-1]] = _flags(words)
    return Transcript(compiles, link)


def _split(command: str) -> Flags:
    # shlex is slow, and few of a server's 700 commands need it.
    if re.search(r"""['"\\]""", command):
        with contextlib.suppress(ValueError):
            return tuple(shlex.split(command))
    return tuple(command.split())


def _flags(words: Flags) -> Flags:
    """Without the program, and without what names files."""
    start = next((i for i, word in enumerate(words) if word.startswith("-")), len(words))
    return tuple(
        word
        for before, word in zip(("", *words[start:]), words[start:], strict=False)
        if before not in _WITH_A_PATH
        and word not in ("-c", *_WITH_A_PATH)
        and not word.startswith(("-I", "-M"))
        and (word.startswith("-") or before in ("-include", "--param", "-D", "-U", "-Xlinker"))
    )


def setting(flag: str) -> str:
    """Flags with one setting override each other, and the last one counts."""
    if flag.startswith("-O"):
        return "-O"
    if flag in ("-m32", "-m64", "-mx32"):
        return "-m64"
    if flag.startswith(("-D", "-U")):
        return f"-D{flag[2:].partition('=')[0]}"
    if flag.startswith(("-march=", "-mtune=", "-mcpu=", "-std=", "-fuse-ld=")):
        return flag.partition("=")[0]
    return re.sub(r"^-([fm])no-", r"-\1", flag)


def effective(flags: Flags | list[str]) -> dict[str, str]:
    return {setting(flag): flag for flag in flags}


def departures(wanted: list[str], real: Flags) -> list[str]:
    """Each wanted flag that is absent or overridden, in words."""
    got = effective(real)
    return [
        f"{got[key]} overrides {flag}" if key in got else f"{flag} is missing"
        for key, flag in effective(_flags(tuple(wanted))).items()
        if got.get(key) != flag
    ]
