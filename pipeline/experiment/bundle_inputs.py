"""The experiment in a bundle, fitted to the machine that repeats it."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pipeline.model.errors import InputError
from pipeline.model.units import counted
from pipeline.model.values import listed
from pipeline.sources.tree import without_credentials
from pipeline.system import bundle_file, files, paths

INPUTS, FILE = "inputs", "experiment.json"
# An empty file in the folder of a run that was imported from a bundle.
IMPORTED = ".imported"


def unpack(bundle: Path) -> Path:
    """The experiment's file. It stays, as `resume` and `explain` read what it names."""
    folder = paths.home() / "bundles" / files.sha256(bundle)[:16]
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as draft:
            bundle_file.extract(bundle, Path(draft), only=f"{INPUTS}/")
            if not Path(draft, INPUTS, FILE).is_file():
                raise InputError(
                    f"The bundle {bundle} holds results, but no experiment to repeat.",
                    "`sqldyno import` shows them.",
                )
            files.publish(Path(draft, INPUTS), folder)
    return folder / FILE


def drop_foreign_cpus(stored: dict[str, Any]) -> None:
    keys = ("server_cpus", "client_cpus", "replica_cpus")
    lists = [stored.get(key, []) for key in keys]
    usable = list(os.sched_getaffinity(0))
    if any(cpu not in usable for cpus in lists if isinstance(cpus, list) for cpu in cpus):
        stored.update({key: [] for key in keys})
        _note(stored, "The CPUs that the run was pinned to cannot be used here: none is pinned.")


def fit(stored: dict[str, Any], given: dict[str, Any]) -> None:
    """Move the flags that stand in for the author's sources and servers into `stored`.

    Laid over it like others, they would put the pinned revisions out of force.
    """
    stored.pop("tune", None)  # only the person at this machine may ask for it
    if "rev" not in given:
        for key in ("source", "server"):
            if key in given and _stand_in(stored, key, listed(given[key])):
                del given[key]
    if stored.get("variant") and not given.keys() & {"source", "rev", "server"}:
        _over_entries(stored, given)
    if not given.keys() & {"source", "server"}:
        for key in ("source", "server")[: 1 if "rev" in given else 2]:
            for place in _places(stored, key):
                path = place.partition("#sha256=")[0].removeprefix("file://")
                if path.startswith("/") and not os.path.exists(path):  # noqa: PTH110 - never raises
                    raise InputError(
                        f"The bundle's {key}, {path}, is not on this machine.",
                        f"Give your own with --{key}. {' '.join(stored.get('notes', ()))}".strip(),
                    )


def _over_entries(stored: dict[str, Any], given: dict[str, Any]) -> None:
    for key in given.keys() & {"patch", "profile", "template"}:
        values = listed(given.pop(key))
        if key == "patch" or len(values) > 1 or any(key in entry for entry in stored["variant"]):
            raise InputError(
                f"The bundle lists its variants one by one, so this --{key} does not fit them.",
                "Leave it out, or name the variants anew with --source and --rev.",
            )
        stored[key] = values


def _slots(stored: dict[str, Any], key: str) -> Iterator[tuple[Any, Any, str, str]]:
    """Where each source or server is written: container, index, the place, and what follows it."""
    for index, place in enumerate(stored.get(key, ())):
        yield stored[key], index, place, ""
    for entry in stored.get("variant", ()):
        if entry.get(key):
            yield entry, key, entry[key], ""
    if key == "source" and not stored.get("source"):
        for index, rev in enumerate(stored.get("rev", ())):
            head, marker, tail = rev.partition("@revid:")
            place, at, number = (head, marker, tail) if marker else rev.rpartition("@")
            if place:
                yield stored["rev"], index, place, at + number


def _places(stored: dict[str, Any], key: str) -> list[str]:
    return list(dict.fromkeys(place for _, _, place, _ in _slots(stored, key)))


def _stand_in(stored: dict[str, Any], key: str, own: Sequence[str]) -> bool:
    theirs = _places(stored, key)
    entries = [entry for entry in stored.get("variant", ()) if entry.get("source")]
    by_revision = stored.get("rev") or (entries and all(entry.get("rev") for entry in entries))
    if key == "source" and len(own) == 1 and by_revision:
        own = [*own] * len(theirs)  # one clone can hold the commits of several forks
    if not theirs or (key == "server" and len(own) != len(theirs)):
        return False
    if len(own) != len(theirs):
        raise InputError(
            f"The bundle has {counted(len(theirs), 'source')}: {', '.join(theirs)}.",
            "Give one --source for each, in that order.",
        )
    mapping = dict(zip(theirs, own, strict=True))
    for container, index, place, rest in list(_slots(stored, key)):
        mine, (_, marker, digest) = mapping[place], place.partition("#sha256=")
        checked = marker not in mine and not os.path.isdir(mine)  # noqa: PTH112 - never raises
        container[index] = mine + (marker + digest if checked else "") + rest
    for place, mine in mapping.items():
        _note(stored, f"--{key} {without_credentials(mine)} stands in for {place}.")
    if key == "server" and theirs != [*own] and not stored.get("variant"):
        stored.pop("names", None)  # they are the other machine's paths
    return True


def _note(stored: dict[str, Any], text: str) -> None:
    stored["notes"] = [*listed(stored.get("notes", [])), text]
