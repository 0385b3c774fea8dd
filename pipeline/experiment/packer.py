"""An experiment with copies of the local files that it names, to be run from another place."""

import contextlib
import functools
import itertools
import json
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from pipeline import builds, servers, suites
from pipeline.experiment import workload_files
from pipeline.experiment.bundle_inputs import FILE
from pipeline.experiment.plan import workloads_of
from pipeline.experiment.variants import DEFAULT_TEMPLATE, expand
from pipeline.model.errors import SqldynoError
from pipeline.model.experiment import BUILT_BY, Experiment
from pipeline.servers import includes, renderer
from pipeline.sources import check_patch
from pipeline.suites.protocol import Workload
from pipeline.system import packed, paths, tomlfile

ORIGINS = (*BUILT_BY, "server")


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
        is_built = table.keys() & BUILT_BY and not (table is not keys and "server" in table)
        if is_built and "profile" not in table and "profile" not in keys:
            table["profile"] = [builds.DEFAULT_PROFILE] if table is keys else builds.DEFAULT_PROFILE
    for table in (keys, *entries):
        for key in table.keys() & {"patch", "profile", "template"}:
            table[key] = _each(getattr(copies, key), table[key])
    copies.workloads(experiment, keys)
    return keys | _names(experiment)


def write(keys: Mapping[str, Any], folder: Path) -> Path:
    """The file to give --experiment. JSON, as TOML cannot hold an option without a value."""
    (folder / FILE).write_text(json.dumps(keys, indent=1) + "\n")
    return folder / FILE


def profile_text(profile: builds.Profile) -> str:
    """With all that it inherits written out."""
    keys = profile.model_dump(mode="json", exclude={"name", "extends"}, exclude_defaults=True)
    return tomli_w.dumps(keys)


def _names(experiment: Experiment) -> dict[str, list[str]]:
    """A name can hold a path. Servers that only the other machine knows are named there."""
    if experiment.names or not any(getattr(experiment, key) for key in (*ORIGINS, "variant")):
        return {}
    try:
        return {"names": [variant.name for variant in expand(experiment, [])]}
    except SqldynoError:
        return {}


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
        if profile.train:
            work = pack(tomlfile.validate(Experiment, profile.train, str), copy.parent)
            profile = profile.model_copy(update={"train": work})
        copy.write_text(profile_text(profile), encoding="utf-8")
        return self._relative(copy)

    def template(self, name: str) -> str:
        template = servers.check_template(name)
        root = self._room("templates", template)
        packed.make_root(root, packed.search_path(renderer.KIND, template))
        copies = [packed.copy(file, root) for file in includes.files_of(template)]
        return self._relative(copies[0])

    def workloads(self, experiment: Experiment, keys: dict[str, Any]) -> None:
        scenarios = paths.named("scenarios", ".toml")
        loaded: tuple[Workload, ...] = ()
        for place, name in enumerate(experiment.suite):
            if name in suites.BUILT_IN:
                continue
            suite = scenarios.get(name) or paths.expand(name).absolute()
            own = _own(suite, loaded := loaded or workloads_of(experiment), experiment)
            packed.make_root(root := self._folder / "workloads")
            declared = dict.fromkeys(file for workload in own for file in workload.files)
            keys["suite"][place] = self._relative(workload_files.copy(suite, declared, root))
            local = functools.partial(workload_files.value, suite=suite, root=root)
            tables = [keys.get(key, {}) for key in ("set", "vary")]
            tables += [entry.get("set", {}) for entry in keys.get("variant", ())]
            _rewrite(keys.get("option", {}), {name for w in own for name in w.options}, local)
            for table in tables:
                _rewrite(table, {name for w in own for name in w.variables}, local)
        for name, folder in suites.folders(experiment.suite).items():
            if given := experiment.option.get(folder.option):
                folder.copy(paths.expand(given).absolute(), self._folder / name)
                keys["option"][folder.option] = name


def _own(suite: Path, loaded: Sequence[Workload], experiment: Experiment) -> list[Workload]:
    """Its workloads for every variant, whose variables may name other data files."""
    names = {name for workload in loaded for name in workload.variables}
    varied = [[(k, v) for v in values] for k, values in experiment.vary.items() if k in names]
    for own in [entry.set for entry in experiment.variant] or [{}]:
        fixed = {k: v or "" for k, v in (experiment.set | own).items() if k in names}
        for pairs in itertools.product(*varied) if varied or fixed else ():
            loaded = [*loaded, *workloads_of(experiment, fixed | dict(pairs))]
    if experiment.case:  # a file is read, with its data, even if --case passes it by
        with contextlib.suppress(SqldynoError):
            alone = {"suite": (str(suite),), "case": (), "option": {}}
            loaded = [*loaded, *workloads_of(experiment.model_copy(update=alone))]
    return [workload for workload in loaded if workload.files[:1] == (suite,)]


def _rewrite(table: dict[str, Any], names: Collection[str], change: Callable[[str], str]) -> None:
    for key, value in table.items():
        if value and (key in names or key.replace("-", "_") in names):
            table[key] = _each(change, value)
