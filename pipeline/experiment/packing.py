"""An experiment with copies of the local files that it names, to be run from another place."""

import contextlib
import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from pipeline import builds, servers, suites
from pipeline.experiment import workload_files
from pipeline.experiment.bundled import FILE
from pipeline.experiment.plan import workloads_of
from pipeline.experiment.schema import Experiment
from pipeline.experiment.variants import DEFAULT_TEMPLATE
from pipeline.model.errors import SqldynoError
from pipeline.servers import includes, rendering
from pipeline.sources import check_patch
from pipeline.system import packed, paths

_BUILT_BY = ("source", "rev", "patch", "profile")


def pack(experiment: Experiment, folder: Path) -> dict[str, Any]:
    """The experiment's keys, with paths relative to `folder`, which starts empty.

    Sources and servers stay as they are named. Shipped and default profiles and templates are
    copied too, as the other place may have its own.
    """
    copies = _Copies(folder.absolute())
    keys = experiment.model_dump(mode="json", exclude_defaults=True, exclude={"file"})
    keys.setdefault("template", [DEFAULT_TEMPLATE])
    entries = keys.get("variant", [])
    for table in (keys, *entries):
        is_built = table.keys() & _BUILT_BY and not (table is not keys and "server" in table)
        if is_built and "profile" not in table and "profile" not in keys:
            table["profile"] = [builds.DEFAULT_PROFILE] if table is keys else builds.DEFAULT_PROFILE
    for table in (keys, *entries):
        for key in table.keys() & {"patch", "profile", "template"}:
            table[key] = _each(getattr(copies, key), table[key])
    return keys | copies.workloads(experiment)


def write(keys: Mapping[str, Any], folder: Path) -> Path:
    """The file to give --experiment. JSON, as TOML cannot hold an option without a value."""
    (folder / FILE).write_text(json.dumps(keys, indent=1) + "\n")
    return folder / FILE


def profile_text(profile: builds.Profile) -> str:
    """With all that it inherits written out."""
    keys = profile.model_dump(mode="json", exclude={"name", "extends"}, exclude_defaults=True)
    return tomli_w.dumps(keys)


def _each(copy: Callable[[str], str], value: str | list[str]) -> str | list[str]:
    return copy(value) if isinstance(value, str) else list(map(copy, value))


class _Copies:
    """A file keeps its name, which labels variants and cases, in a numbered folder of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers: dict[str, dict[object, int]] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def _room(self, kind: str, identity: object) -> Path:
        numbers = self._numbers.setdefault(kind, {})
        room = self._folder / kind / str(numbers.setdefault(identity, len(numbers) + 1))
        room.mkdir(parents=True, exist_ok=True)
        return room

    def _relative(self, copy: Path) -> str:
        return str(copy.relative_to(self._folder))

    def patch(self, name: str) -> str:
        check_patch(file := paths.expand(name).absolute())
        return self._relative(shutil.copyfile(file, self._room("patches", file) / file.name))

    def profile(self, name: str) -> str:
        profile = builds.load_profile(name)
        copy = self._room("profiles", repr(profile)) / f"{profile.name}.toml"
        copy.write_text(profile_text(profile), encoding="utf-8")
        return self._relative(copy)

    def template(self, name: str) -> str:
        template = servers.check_template(name)
        root = self._room("templates", template)
        packed.make_root(root, packed.search_path(rendering.KIND, template))
        copies = [packed.copy(file, root) for file in includes.files_of(template)]
        return self._relative(copies[0])

    def workloads(self, experiment: Experiment) -> dict[str, Any]:
        scenarios = paths.named("scenarios", ".toml")
        files = {
            name: scenarios.get(name) or paths.expand(name).absolute()
            for name in experiment.suite
            if name not in suites.BUILT_IN
        }
        if not files:
            return {}
        packed.make_root(root := self._folder / "workloads")
        loaded = workloads_of(experiment)
        for name in files if experiment.case else ():  # a file is read even if --case passes it by
            with contextlib.suppress(SqldynoError):
                alone = {"suite": (name,), "case": (), "option": {}}
                loaded += workloads_of(experiment.model_copy(update=alone))
        declared = [file for workload in loaded for file in workload.files]
        copies = {name: workload_files.copy(file, declared, root) for name, file in files.items()}
        options = dict(experiment.option)
        for script in filter(workload_files.is_script, files.values()):
            options = {k: workload_files.option(v, script, root) for k, v in options.items()}
        named = [self._relative(copies[s]) if s in copies else s for s in experiment.suite]
        return {"suite": named} | ({"option": options} if options else {})
