"""An experiment from flags, a TOML file or a bundle, or a file with flags laid over it."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.experiment import bundled
from pipeline.experiment.schema import Experiment
from pipeline.model.errors import InputError
from pipeline.system import files, paths, sealed, tomlfile

_TABLES = ("set", "vary", "option")
_PATH_KEYS = ("source", "patch", "profile", "server", "template", "suite")
_NAMING = ("source", "rev", "patch", "profile", "server", "template", "vary")
# A flag on the left puts the file's keys on the right out of force.
_DISPLACES = {
    "rounds": ("budget",),
    "budget": ("rounds",),
    "rev": ("variant", "server"),
    "source": ("variant", "server"),
    "patch": ("variant", "server"),
    "profile": ("variant", "server"),
    "server": ("variant", "source", "rev", "patch", "profile"),
}


def load(flags: Mapping[str, Any], file: str | None = None, full: bool = False) -> Experiment:
    """`flags` holds the flags that were given, as typed. They replace the file's keys."""
    given = {key: _table(key, value) if key in _TABLES else value for key, value in flags.items()}
    if file is not None:
        path = paths.find_named("experiments", file, ".toml", "experiment")
        is_bundle = sealed.is_sealed(path)
        stored = _read(bundled.unpack(path) if is_bundle else path, full, is_bundle)
        if is_bundle:
            bundled.fit(stored, given)
        given = _lay_over(stored, given) | {"file": str(path)}
    elif full:
        raise InputError("--full needs an experiment file.", "Add --experiment NAME_OR_FILE.")
    return tomlfile.validate(
        Experiment, given, lambda key: f"--{key.split('.')[0].replace('_', '-')}"
    )


def _lay_over(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    displaced = {key for name in above for key in _DISPLACES.get(name, ())}
    if above.keys() & _NAMING:
        displaced.add("names")
    merged = {key: value for key, value in below.items() if key not in displaced}
    for key, value in above.items():
        merged[key] = {**merged.get(key, {}), **value} if key in _TABLES else value
    return merged


def _read(path: Path, full: bool, is_bundle: bool) -> dict[str, Any]:
    stored = _json(path) if path.suffix == ".json" else tomlfile.read(path)
    larger = stored.pop("full", None)
    if is_bundle:
        bundled.drop_foreign_cpus(stored)
    checked = tomlfile.validate(Experiment, stored, tomlfile.in_file(path))
    if is_bundle:  # in one spelling, whoever wrote it
        stored = checked.model_dump(mode="json", exclude_defaults=True)
    if larger is not None:
        tomlfile.validate(Experiment, larger, lambda key: f"{path}: full.{key}".rstrip("."))
    if full:
        if larger is None:
            raise InputError(f"{path} has no [full] table.", "Add one, or leave --full out.")
        stored = _lay_over(stored, larger)
    for table in (stored, *stored.get("variant", ())):
        for key in table.keys() & _PATH_KEYS:
            table[key] = _beside(path, table[key])
    if "sql-bench" in str(stored.get("suite")) and "dir" in stored.get("option", {}):
        stored["option"]["dir"] = str(path.parent / paths.expand(str(stored["option"]["dir"])))
    return stored


def _json(path: Path) -> dict[str, Any]:
    """A packed experiment."""
    try:
        return dict(json.loads(files.read_text(path)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not an experiment: {error}.", "Give a TOML file or a bundle."
        ) from error


def _beside(file: Path, value: Any) -> Any:
    """A relative path in a file counts from that file's folder. A bare word is a name."""
    if isinstance(value, list):
        return [_beside(file, item) for item in value]
    text = str(value)
    path = file.parent / text
    return str(path) if re.search(r"[./]", text) and path.exists() else value


def _table(flag: str, pairs: Sequence[str]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        key = key.strip().removeprefix("--")
        if not key or (not equals and flag != "set"):
            example = "KEY=VALUE1,VALUE2" if flag == "vary" else "KEY=VALUE"
            raise InputError(f"--{flag} '{pair}' is not of the form {example}.")
        if key in table:
            raise InputError(
                f"--{flag} names '{key}' twice.",
                "Give it once; --vary KEY=VALUE1,VALUE2 compares values.",
            )
        if flag == "vary":
            table[key] = [part.replace(r"\,", ",") for part in re.split(r"(?<!\\),", value)]
        else:
            table[key] = value if equals else None
    return table
