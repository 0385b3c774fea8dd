"""What an old configuration says, as the keys of profiles and experiments."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.builds import configure_line
from pipeline.formats import old_sysbench, option_file
from pipeline.formats.old_runner import Test
from pipeline.formats.sysbench_setup import Setup
from pipeline.servers import guard
from pipeline.suites.sql_bench import CASES
from pipeline.suites.sql_bench import options as suite_options

# Told of a thing that is not carried over, and why.
Drop = Callable[[str], None]
Option = tuple[str, str | None]

_KEYS = {"CC": "cc", "CXX": "cxx", "CFLAGS": "cflags", "CXXFLAGS": "cxxflags"}
_CXX = {"gcc": "g++", "cc": "c++", "clang": "clang++"}
_ENGINE = r"\b(?:engine|type|storage.engine|table.type)\s*=\s*['\"]?(\w+)['\"]?"
# The options of run-all-tests. It takes any abbreviation that is not ambiguous.
_CARRIED = (*suite_options.USUAL, "skip-test=s", "small-test", "tcpip")
_NOT_CARRIED = """server=s user=s password=s host=s database=s socket=s dir=s suffix=s machine=s
    threads=i connect-options=s log use-old-results old-headers only-missing-tests die-on-errors
    hires silent odbc skip-create skip-delete"""


@dataclass
class ConvertedTest:
    """One test of the old runner: how its server starts, and the keys of its experiment."""

    name: str
    description: str = ""
    keys: dict[str, Any] = field(default_factory=dict)
    settings: list[Option] = field(default_factory=list)
    init_sql: list[str] = field(default_factory=list)
    # FILE:LINE, for messages.
    place: str = ""


def profile(env: dict[str, str], line: Sequence[str], drop: Drop) -> dict[str, Any]:
    env = {name: value for name, value in env.items() if value.strip()}
    keys: dict[str, Any] = {key: env.pop(name) for name, key in _KEYS.items() if name in env}
    for key in keys.keys() & {"cc", "cxx"}:
        # ccache is always used, and a profile names the compiler alone.
        keys[key], *flags = re.sub(r"^\s*\S*ccache\s+(?=\S)", "", keys[key]).split()
        if flags:
            own = "cflags" if key == "cc" else "cxxflags"
            keys[own] = f"{' '.join(flags)} {keys.get(own, '')}".strip()
    if (old := keys.get("cxx")) in _CXX:
        keys["cxx"] = _CXX[old]
        drop(f"CXX={old} became {_CXX[old]}, as {old} does not link the C++ library")
    if link := [env.pop(name) for name in ("LDFLAGS", "CXXLDFLAGS") if name in env]:
        keys["ldflags"] = " ".join(link)
    words = list(_configure_words(line, drop))
    return (
        keys
        | ({"configure_line": shlex.join(words)} if words else {})
        | ({"env": env} if env else {})
    )


def _configure_words(line: Sequence[str], drop: Drop) -> Iterator[str]:
    words = iter(line)
    for word in words:
        if word.partition("=")[0] == "--prefix":
            drop(f"{word}{'' if '=' in word else ' ' + next(words, '')}: builds go to the cache")
            continue
        if word[:2] == "--" and not (
            configure_line.variables(word) or configure_line.plugin_choices(word)
        ):
            drop(f"{word} is in the profile, but has no effect on a tree that uses CMake")
        yield word


def _options(words: Sequence[str], drop: Drop) -> Iterator[Option]:
    for word in words:
        name, equals, value = word.removeprefix("--").partition("=")
        if not (word.startswith("--") and option_file.NAME.fullmatch(name)):
            drop(f"'{word}' is no server option of the form --name=value")
        else:
            yield name, value if equals else None


def _settings(options: Sequence[Option], drop: Drop) -> Iterator[Option]:
    for name, value in options:
        spelt = name.lower().replace("_", "-")
        if spelt == "no-defaults":
            continue  # every server starts so
        if reason := guard.why_left_out(re.sub("^skip-grant.*", "grant-tables", spelt), exact=True):
            drop(f"--{name}: {reason}")
        else:
            yield name, value


def _suite_options(words: Sequence[str], drop: Drop) -> Iterator[tuple[str, str]]:
    known = {entry.partition("=")[0]: entry for entry in (*_CARRIED, *_NOT_CARRIED.split())}
    rest = iter(words)
    for word in rest:
        given, equals, value = word.lstrip("-").partition("=")
        names = [given] if given in known else [n for n in known if n.startswith(given)]
        if len(names) != 1 or word[:1] != "-":
            drop(f"'{word}' is no option of sql-bench")
            continue
        value = value if equals else next(rest, "") if "=" in known[names[0]] else "on"
        if known[names[0]] in _CARRIED:
            yield names[0].replace("-", "_"), value
        else:
            drop(f"--{names[0]}: sqldyno connects, runs the tests and keeps the results itself")


def sql_bench(test: Test, drop: Callable[[str], Drop]) -> ConvertedTest:
    """`drop` takes the name of the setting that a thing comes from."""
    starting, running = drop("mysqld_start_options"), drop("sql_bench_options")
    settings = list(_settings(list(_options(test.server_options, starting)), starting))
    options = dict(_suite_options(test.options, running))
    said = [f"{name}={value}" for name, value in settings if name.startswith("default")]
    said += [sql for sql in test.init_sql if re.match(r"set\s+(global|@@global)", sql, re.I)]
    said = [re.sub(r"default.(?=storage|table)", " ", text, flags=re.I) for text in said]
    create = options.pop("create_options", "")
    # The servers of that time made MyISAM tables unless they were told otherwise.
    engines = ["MyISAM", *re.findall(_ENGINE, " ".join([*said, create]), re.I)]
    if create := re.sub(_ENGINE, "", create, flags=re.I).strip(" ,"):
        options["create_options"] = create
    # Today's spelling of these differs, and the experiment's engine does their work.
    settings = [
        s for s in settings if not re.fullmatch(r"default.(table.type|storage.engine)", s[0])
    ]
    keys: dict[str, Any] = {"suite": "sql-bench", "engine": engines[-1]}
    # run-all-tests skips every test whose name holds one of these.
    parts = options.pop("skip_test", "").lower().replace(",", " ").split()
    if skipped := [test for test in CASES if any(part in test.lower() for part in parts)]:
        options["skip_test"] = ",".join(skipped)
    if options.pop("tcpip", None):
        keys["tcp"] = True
    description = options.pop("comments", "")
    keys["option"] = {"size": "small" if options.pop("small_test", None) else "full", **options}
    return ConvertedTest(test.name, description, keys, settings, test.init_sql)


def sysbench(setup: Setup, drop: Drop) -> ConvertedTest:
    found = old_sysbench.modern(setup.tests, setup.options)
    for name, why in found.dropped.items():
        drop(f"--{name.replace('_', '-')}: {why}")
    for name in [name for name in found.options if re.match("mysql_|db_driver", name)]:
        drop(f"--{name.replace('_', '-')}: sqldyno sets up the connection")
        del found.options[name]
    keys: dict[str, Any] = {k: int(v) if v.isdecimal() else v for k, v in found.keys.items()}
    given = {"profile": setup.build_script, "case": found.cases, "threads": setup.threads}
    keys |= {key: value for key, value in (given | {"option": found.options}).items() if value}
    return ConvertedTest("", "", keys, list(_settings(list(setup.server_options.items()), drop)))
