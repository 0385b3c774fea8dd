"""How two variants were set up differently: effective variables, compiler flags and code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipeline.model.experiment import REPLICA_OPTION
from pipeline.model.explanation import Evidence
from pipeline.model.run import VariantFacts
from pipeline.model.units import truth

# Places that need not look like one, and values that each host, start or binary has its own of.
_PRIVATE = re.compile(
    r".*(dir|_(log|query|info)_file|_basename|socket|_address|_key_path)|log_error|relay_log"
    r"|(.*_)?port|hostname|wsrep_node_name|server_uu?id|timestamp|gtid_(executed|purged)"
    r"|ssl_(ca|cert|key)"
    r"|gtid_.*_(pos|state)|secure_file_priv|version.*|(innodb|wsrep_patch)_version|build_id"
    # From the head of an imported RUN file.
    r"|Date of test|TOTALS"
)
_OFTEN_TELLING = re.compile(
    r"buffer|cache|flush|sync|doublewrite|log_bin$|hash_index|optimizer_switch|isolation"
    r"|performance_schema$|(character_set|collation)_server|thread_handling|io_capacity"
)
_TOOLS = {"cxx": "C++ compiler", "cc": "C compiler", "ld": "linker", "libc": "C library"}
_STEPS = {"cxx": "C++", "c": "C", "link": "link"}


def variables(baseline: VariantFacts, candidate: VariantFacts) -> list[Evidence]:
    """Those that both servers have. The ones that an option set differently come first."""
    options = set(baseline.options) ^ set(candidate.options)
    chosen = {re.sub(r"^--(loose-)?(skip-)?|=.*", "", o.replace("_", "-")) for o in options}
    found = []
    for name in sorted(baseline.variables.keys() & candidate.variables.keys()):
        before, after = baseline.variables[name], candidate.variables[name]
        if _has_path(before, after) or not (values := _difference(before, after)):
            continue
        if name.replace("_", "-") in chosen:
            text, weight = "The variants' options set it differently.", 0.9
        elif _PRIVATE.fullmatch(name):
            continue
        else:
            text, weight = "", 0.28 if _OFTEN_TELLING.search(name) else 0.1
        found.append(Evidence("variable", name, values[0], values[1], text, weight=weight))
    found.sort(key=lambda evidence: -evidence.weight)
    # An option that no variable shows is a difference all the same, unless the version chose it.
    hidden = chosen - {name.replace("_", "-") for name in baseline.variables | candidate.variables}
    for name in sorted(hidden if same_version(baseline, candidate) else ()):
        before, after = (_option(variant, name) for variant in (baseline, candidate))
        if not _has_path(before, after):
            text = "An option that the server shows no variable for."
            found.insert(0, Evidence("variable", name, before, after, text, weight=0.9))
    return found


def surroundings(baseline: VariantFacts, candidate: VariantFacts) -> Iterator[Evidence]:
    """What was chosen to differ outside the server's options."""

    def chosen(variant: VariantFacts) -> dict[str, str]:
        return {
            "connection": "TLS" if variant.tls else "TCP" if variant.tcp else "socket",
            "replicas": str(variant.replicas),
            **{f"env.{name}": value for name, value in variant.env.items()},
            **{f"option.{name}": value for name, value in variant.client_options.items()},
        }

    before, after = chosen(baseline), chosen(candidate)
    for name in before | after:
        old, new = (side.get(name, "not given") for side in (before, after))
        if old != new:
            yield Evidence("variable", name, old, new, "The variants differ in it.", weight=0.9)


def replicas(baseline: VariantFacts, candidate: VariantFacts) -> Iterator[Evidence]:
    """What differs between their replicas, and not in the same way between their primaries."""
    if baseline.replica and candidate.replica:
        pairs = (baseline, candidate), (baseline.replica, candidate.replica)
        shared, own = ([*variables(*pair), *code(*pair)] for pair in pairs)
        for each in (each for each in own if each not in shared):
            name = (
                REPLICA_OPTION + each.name if each.kind == "variable" else f"replicas' {each.name}"
            )
            yield replace(each, name=name)


def _option(variant: VariantFacts, name: str) -> str:
    given = (o for o in reversed(variant.options) if name in o.partition("=")[0].replace("_", "-"))
    return next(given, "not given")


def _has_path(*values: str) -> bool:
    return any(re.search(r"(^|[=;: ])\.?/", value) for value in values)


def _difference(before: str, after: str) -> tuple[str, str] | None:
    """Of two lists, only the items that differ. Of switches, only those that both servers have."""
    items = [{_plain(item): item for item in value.split(",")} for value in (before, after)]
    keys = [{item.partition("=")[0] for item in side} for side in items]
    own = [
        ",".join(
            item
            for plain, item in mine.items()
            if plain not in theirs and ("=" not in plain or plain.partition("=")[0] in known)
        )
        for mine, theirs, known in zip(items, items[::-1], keys[::-1], strict=True)
    ]
    return (own[0] or "(none)", own[1] or "(none)") if any(own) else None


def _plain(value: str) -> str:
    value = value.strip().lower().replace("utf8mb3", "utf8")
    switch = truth(value)
    return re.sub(r"^(\d+)\.0+$", r"\1", value) if switch is None else str(int(switch))


def same_version(baseline: VariantFacts, candidate: VariantFacts) -> bool:
    return (baseline.flavour, baseline.version) == (candidate.flavour, candidate.version)


def flags(baseline: Mapping[str, Any], candidate: Mapping[str, Any]) -> Iterator[Evidence]:
    """From the records of two builds: what the compiler was really given."""
    steps: dict[tuple[str, str], list[str]] = {}
    for step, label in _STEPS.items():
        before, after = (build.get("flags", {}).get(step) for build in (baseline, candidate))
        if before is not None and after is not None and before != after:
            steps.setdefault(_own_words(before, after), []).append(label)
    for (before, after), labels in steps.items():
        yield Evidence("flags", f"{', '.join(labels)} flags", before, after, weight=0.85)
    for tool, label in _TOOLS.items():
        before, after = (build.get("toolchain", {}).get(tool) for build in (baseline, candidate))
        if before and after and before != after:
            yield Evidence("flags", label, before, after, weight=0.85)
    before, after = (build.get("plugins") for build in (baseline, candidate))
    if before and after and before != after:
        before, after = _own_words(before, after)
        yield Evidence("flags", "plugins", before, after, weight=0.25)


def _own_words(before: Sequence[str], after: Sequence[str]) -> tuple[str, str]:
    if set(before) == set(after):  # then the order decides, as the last one counts
        return " ".join(before), " ".join(after)
    first, second = (
        " ".join(word for word in dict.fromkeys(mine) if word not in theirs) or "(none)"
        for mine, theirs in ((before, after), (after, before))
    )
    return first, second


def code(baseline: VariantFacts, candidate: VariantFacts) -> Iterator[Evidence]:
    """What is known of the code without asking its repository."""
    before, after = baseline.build or {}, candidate.build or {}
    if before.get("patch_sha256") != after.get("patch_sha256") and before and after:
        old, new = (build.get("patch", "").rpartition("/")[2] for build in (before, after))
        yield Evidence("commit", "patch", old or "(none)", new or "(none)", weight=0.29)
    if not same_version(baseline, candidate):
        old, new = (f"{v.flavour} {v.version}".strip() or "unknown" for v in (baseline, candidate))
        yield Evidence("commit", "server version", old, new, weight=0.29)
    elif not (before and after) and baseline.binary_sha256 != candidate.binary_sha256:
        old, new = baseline.binary, candidate.binary
        new = new if new != old else "another file at the same path"
        yield Evidence("commit", "server binary", old, new, weight=0.29)
