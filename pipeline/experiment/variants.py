"""The variants of an experiment: multiplied out, validated and named, with nothing fetched."""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline import builds, servers
from pipeline.experiment.recipes import Recipe, recipes_of
from pipeline.model.errors import InputError
from pipeline.model.experiment import BUILT_BY, FOR_A_HOST, Experiment, NamedVariant
from pipeline.servers import releases
from pipeline.system import files

PACKAGED = "packaged"
DEFAULT_TEMPLATE = "default"

Setting = tuple[str, str | None]


@dataclass(frozen=True)
class Existing:
    """A server that needs no build: an installed one, a release, or the latest built here."""

    label: str
    path: Path
    build: builds.Build | None = None

    @property
    def portable(self) -> str:
        """As --server, in any folder, and for a package on any machine."""
        is_package = self.label == PACKAGED or releases.is_release(self.label)
        return self.label if is_package else str(self.path)


@dataclass(frozen=True)
class Variant:
    name: str
    origin: Recipe | Existing
    template: Path
    settings: tuple[Setting, ...] = ()
    varied: tuple[tuple[str, str], ...] = ()
    # Its own values of a scenario's variables.
    variables: dict[str, str] = field(default_factory=dict)


def _installed(server: str, notes: list[str]) -> Existing:
    if releases.is_release(server):
        if not (FOR_A_HOST.get() or releases.is_installed(server)):
            notes.append(f"{server} is not in the cache yet: its first use installs it.")
        return Existing(server, releases.prefix_of(server))
    if FOR_A_HOST.get():
        return Existing(server, Path(server))
    if server == PACKAGED:
        return Existing(server, servers.packaged().binary)
    # The path that `build` printed stands for that build, with its record.
    build = builds.at(Path(server))
    binary = servers.find_installation(Path(server)).binary
    return Existing(server, binary, build if build and build.server.samefile(binary) else None)


def _fallback(notes: list[str]) -> Existing:
    if FOR_A_HOST.get():
        return _installed(PACKAGED, notes)
    if build := builds.latest():
        notes.append(
            f"No server named: using the latest build, {build.server}. "
            f"--server {PACKAGED} takes the packaged one."
        )
        return Existing("latest-build", build.server, build)
    packaged = _installed(PACKAGED, notes)
    notes.append(f"No server named and nothing built yet: using the packaged {packaged.path}.")
    return packaged


def _origins(experiment: Experiment, notes: list[str], unpatched: bool) -> list[Recipe | Existing]:
    origins: list[Recipe | Existing] = []
    if experiment.source or experiment.rev or experiment.patch or experiment.profile:
        origins += recipes_of(experiment, notes, unpatched=unpatched)
    origins += [_installed(server, notes) for server in experiment.server]
    return origins or [_fallback(notes)]


def _named(entry: NamedVariant, experiment: Experiment, notes: list[str]) -> Variant:
    """The experiment's own single values stand in for those that an entry leaves out."""
    own = {key: (value,) for key, value in entry if value and key not in ("name", "set")}
    displaced = BUILT_BY if entry.server else ("server",) if own.keys() & BUILT_BY else ()
    merged = experiment.model_copy(update={**dict.fromkeys(displaced, ()), **own})
    origins = _origins(merged, notes, unpatched=False)
    if len(origins) > 1 or len(merged.template) > 1:
        raise InputError(
            f"The variant '{entry.name}' stands for more than one server or template.",
            "Give each [[variant]] one server or one revision, and the keys above them one value.",
        )
    settings = tuple({**experiment.set, **entry.set}.items())
    return Variant(entry.name, origins[0], _templates(merged, notes)[0], settings)


def _templates(experiment: Experiment, notes: list[str]) -> list[Path]:
    if not experiment.template:
        notes.append(f"No --template: using {DEFAULT_TEMPLATE}.")
    return [servers.check_template(name) for name in experiment.template or [DEFAULT_TEMPLATE]]


def expand(experiment: Experiment, notes: list[str], *, unpatched: bool = True) -> list[Variant]:
    """Every variant, the baseline first. The defaults taken are added to `notes`."""
    if experiment.variant:
        bases = [_named(entry, experiment, notes) for entry in experiment.variant]
        for name, count in Counter(base.name for base in bases).items():
            if count > 1:
                raise InputError(f"Two variants are named '{name}'.", "Rename one.")
    else:
        origins, templates = _origins(experiment, notes, unpatched), _templates(experiment, notes)
        settings = tuple(experiment.set.items())
        bases = [Variant("", *pair, settings) for pair in itertools.product(origins, templates)]
    choices = ([(key, value) for value in values] for key, values in experiment.vary.items())
    combinations = list(itertools.product(*choices))
    named = _with_names([replace(base, varied=each) for base in bases for each in combinations])
    if len(set(experiment.names)) == len(experiment.names) == len(named):
        return [replace(v, name=name) for v, name in zip(named, experiment.names, strict=True)]
    return named


def _labels(variant: Variant) -> dict[str, tuple[str, str]]:
    """For each choice that makes the variant, a short label and one that leaves no doubt."""
    origin, template = variant.origin, variant.template
    labels = {"template": (template.name.removesuffix(".cnf.j2"), str(template))}
    if variant.name:
        labels = {"server": (variant.name, variant.name)}
    elif isinstance(origin, Existing):
        labels = {"server": (origin.label, origin.label), **labels}
    else:
        rev, patch, profile = origin.rev or "", origin.patch, origin.profile.name
        is_hash = len(rev) == 40 and rev.isalnum()
        labels = {
            "source": (origin.source.name, str(origin.source)),
            "rev": (rev[:10] if is_hash else rev, rev),
            "patch": (f"+{patch.name}", f"+{patch}") if patch else ("unpatched", "unpatched"),
            "profile": (profile, f"{profile}-{files.key_of(origin.profile.content)[:6]}"),
            **labels,
        }
    return labels | {f"vary {k}": (f"{k}={v}", f"{k}={v}") for k, v in variant.varied}


def _with_names(variants: list[Variant]) -> list[Variant]:
    """A name says only what sets its variant apart. Twins in an A/A test get a number."""
    labels = [_labels(variant) for variant in variants]
    origins_differ = len({"server" in each for each in labels}) > 1
    seen: Counter[str] = Counter()
    named = []
    for variant, mine in zip(variants, labels, strict=True):
        apart = []
        for key, (short, exact) in mine.items():
            if rivals := {other[key] for other in labels if key in other} - {(short, exact)}:
                apart.append(exact if short in dict(rivals) else short)
        identity = mine["server"][0] if "server" in mine else mine["rev"][0] or mine["profile"][0]
        if (variant.name or origins_differ) and identity not in apart:
            apart.insert(0, identity)
        name = " ".join(filter(None, apart)) or identity
        seen[name] += 1
        named.append(replace(variant, name=name if seen[name] == 1 else f"{name} #{seen[name]}"))
    return named
