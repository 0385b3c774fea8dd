"""Turning old configuration files into profiles and experiments in the working folder."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from pipeline import builds
from pipeline.experiment import loader, plan
from pipeline.formats import old_runner, option_file, sysbench_setup
from pipeline.formats.old_runner import Configuration, Test
from pipeline.formats.readings import tidied
from pipeline.formats.sysbench_setup import Setup
from pipeline.model.errors import InputError
from pipeline.reports.phrases import grouped
from pipeline.system import files
from pipeline.system.scratch import scratch
from pipeline.workflows.importer import translator, user_files
from pipeline.workflows.importer.translator import ConvertedTest, Drop

MAX_BYTES = 1_000_000
MAX_TESTS = 200


@dataclass
class Conversion:
    # The text of each file to write, and the place that it comes from.
    texts: dict[Path, tuple[str, str]] = field(default_factory=dict)
    not_carried_over: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def dropper(self, file: Path, line: int | None = None) -> Drop:
        place = f"{file}:{line}" if line else file
        return lambda what: self.not_carried_over.append(f"{place}: {what}")

    def add(self, path: str, text: str, origin: Path, place: str = "") -> None:
        if Path(path) in self.texts:
            cause = f"{origin} and {self.texts[Path(path)][1]} would both become {path}."
            raise InputError(cause, "Give each its own --path and --label.")
        shown = " ".join(files.decode(os.fsencode(origin.name)).split())
        self.texts[Path(path)] = f"# Converted from {shown}.\n{text}", place or str(origin)

    def written(self, kind: str) -> list[str]:
        return [str(path) for path in self.texts if path.parts[0] == kind]


def convert(patterns: Sequence[str], labels: Sequence[str]) -> Conversion:
    """Writes nothing unless all of it is valid and new."""
    done = Conversion()
    for pattern, label in zip(patterns, user_files.labels(patterns, labels), strict=True):
        found = {
            file: user_files.parsed(file, _parse, MAX_BYTES) for file in user_files.files(pattern)
        }
        if not any(found.values()):
            raise InputError(
                f"{pattern}{':1' * (len(found) == 1)}: no old configuration was recognised.",
                "convert reads files that set $ENV{...}, $config or $sql_bench_test, and scripts "
                "with sysbench 0.5's options.",
            )
        folders: dict[Path, dict[Path, Configuration]] = defaultdict(dict)
        for file, old in found.items():
            if isinstance(old, Configuration):
                folders[file.parent][file] = old
            elif old:
                _sysbench(done, file, old, label)
            else:
                done.dropper(file)("no old configuration was recognised")
        for members in folders.values():
            # The runner also took one file on compiling, with a file for each test beside it.
            together = sum(bool(c.env or c.configure_line) for c in members.values()) == 1
            for group in [members] if together else [{f: c} for f, c in members.items()]:
                _runner(done, group, label)
    _check(done)
    for path, (text, _) in done.texts.items():
        files.write_atomically(path, text)
    return done


def _parse(text: str) -> Configuration | Setup | None:
    text = tidied(text)
    return old_runner.parse(text) or sysbench_setup.parse(text)


def _slug(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:80] or "converted"


def _sysbench(done: Conversion, file: Path, setup: Setup, label: str | None) -> None:
    for line, what in setup.left_out:
        done.dropper(file, line)(what)
    work = translator.sysbench(setup, done.dropper(file))
    name = _slug(label or file.stem)
    done.add(
        f"experiments/{name}.toml", tomli_w.dumps(work.keys | _server(done, work, name, file)), file
    )


def _runner(done: Conversion, group: dict[Path, Configuration], label: str | None) -> None:
    file, old = max(group.items(), key=lambda pair: bool(pair[1].env or pair[1].configure_line))
    name = _slug(
        label or old.name or (file.absolute().parent.name if len(group) > 1 else file.stem)
    )
    works = []
    for path, each in group.items():
        done.notes += [f"{path}:{line}: {note}" for line, note in each.notes]
        for line, what in each.left_out:
            done.dropper(path, line)(what)
        works += [_work(done, path, test) for test in each.tests.values()]
    shared = {}
    if profile := translator.profile(old.env, old.configure_line, done.dropper(file)):
        done.add(f"build_profiles/{name}.toml", tomli_w.dumps(profile), file)
        shared["profile"] = f"../build_profiles/{name}.toml"
    if not (profile or works) or len(works) > MAX_TESTS:
        raise InputError(
            f"{file}:{old.left_out[0][0] if old.left_out else 1}: it must set how to compile, or "
            f"1 to {MAX_TESTS} tests, in plain text that is not commented out.",
            "Check that it is the right file.",
        )
    # Tests that do the same work differ only in their servers, and so are variants.
    alike = grouped(works or [_work(done, file, Test("base"))], lambda w: files.key_of(w.keys))
    for same in alike.values():
        own = name if len(alike) == 1 else f"{name}-{_slug(same[0].name)}"
        said = "; ".join(dict.fromkeys(filter(None, (work.description for work in same))))
        keys = ({"description": said} if said else {}) | shared | same[0].keys
        if len(same) == 1:
            keys |= _server(done, same[0], own, file)
        else:
            keys["variant"] = [
                {"name": w.name, **_server(done, w, f"{name}-{_slug(w.name)}", file)} for w in same
            ]
        done.add(f"experiments/{own}.toml", tomli_w.dumps(keys), file, same[0].place)


def _work(done: Conversion, file: Path, test: Test) -> ConvertedTest:
    work = translator.sql_bench(test, lambda setting: done.dropper(file, test.lines.get(setting)))
    return replace(work, place=f"{file}:{test.lines.get('sql_bench_options', 1)}")


def _server(done: Conversion, work: ConvertedTest, name: str, origin: Path) -> dict[str, Any]:
    """A `set` table where one will do. It cannot hold a key twice, and a template can."""
    settings = [*work.settings, *(("init_sql", statement) for statement in work.init_sql)]
    if len(dict(settings)) == len(settings):
        return {"set": {k: True if v is None else v for k, v in settings}} if settings else {}
    groups = option_file.write("mysqld", work.settings) + option_file.write(
        "sqldyno", settings[len(work.settings) :]
    )
    escaped = re.sub(r"\{[{%#]", lambda tag: f"{{{{ '{tag[0]}' }}}}", groups)
    text = f'{{% extends "default" %}}\n{{% block options %}}\n{escaped}{{% endblock %}}\n'
    done.add(f"server_templates/{name}.cnf.j2", text, origin)
    return {"template": f"../server_templates/{name}.cnf.j2"}


def _check(done: Conversion) -> None:
    for path in done.texts:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already.", "Move it, or name another with --label.")
    with scratch("convert") as folder:
        for path, (text, _) in done.texts.items():
            files.write_atomically(folder / path, text)
        for path, (_, origin) in done.texts.items():
            try:
                if path.parts[0] == "build_profiles":
                    builds.load_profile(folder / path)
                elif path.parts[0] == "experiments":
                    plan.make(loader.load({}, str(folder / path)))
            except InputError as error:
                cause = re.sub(rf"(In )?{re.escape(str(folder))}/\S*: ", "", error.cause)
                raise InputError(f"{origin}: {cause}", error.remedy) from None


def describe(done: Conversion) -> str:
    blocks = [[f"Wrote {path}" for path in done.texts]]
    for title, items in (("Not carried over", done.not_carried_over), ("Notes", done.notes)):
        blocks += [[f"{title}:", *(f"- {item}" for item in items)]] * bool(items)
    blocks.append([f"Next: sqldyno bench --experiment {done.written('experiments')[0]} --plan"])
    return "\n\n".join(map("\n".join, blocks))
