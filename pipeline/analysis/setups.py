"""Warnings about what the variants are: their builds and their settings."""

from collections.abc import Iterator, Sequence

from pipeline.analysis.findings import Finding, about_cells, about_variants, listed
from pipeline.analysis.result import Comparison
from pipeline.model.run import VariantFacts
from pipeline.model.units import truth

_DURABILITY = (
    "innodb_flush_log_at_trx_commit",
    "innodb_flush_log_at_timeout",
    "innodb_doublewrite",
    "innodb_flush_method",
    "innodb_use_fdatasync",
    "innodb_log_file_write_through",
    "innodb_data_file_write_through",
    "log_bin",
    "sync_binlog",
    "aria_sync_log_dir",
    "aria_group_commit",
    "delay_key_write",
    "flush",
    "debug_no_sync",
)
# Layout alone moved throughput by up to 1.4%, and an estimate adds its own noise to that.
_LAYOUT_PCT = 2.0


def check(variants: Sequence[VariantFacts], comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    yield from _builds(variants)
    for candidate in variants[1:]:
        yield from _durability(variants[0], candidate)
    yield from _layout(variants, comparisons)
    yield from _training(variants, comparisons)


def _builds(variants: Sequence[VariantFacts]) -> Iterator[Finding]:
    remedy = "Its speed says little about a release build; try --profile amd64-max."
    if names := [variant.name for variant in variants if variant.optimised is False]:
        cause = f"A server was built without optimisation: {listed(names)}."
        yield about_variants("unoptimised", f"{cause} {remedy}", names)
    if names := [variant.name for variant in variants if variant.assertions]:
        cause = f"A server was built with assertions on: {listed(names)}."
        yield about_variants("assertions", f"{cause} {remedy}", names)


def _setting(variant: VariantFacts, name: str) -> str | bool | None:
    if name not in variant.variables:
        return None
    if name == "sync_binlog" and _setting(variant, "log_bin") is False:
        return None
    value = variant.variables[name].strip().upper()
    # MySQL 5.7 shows its default method as an empty string.
    if name == "innodb_flush_method" and not value:
        return "FSYNC"
    switch = value == "DETECT_AND_RECOVER" or truth(value)
    return value if switch is None else switch


def _durability(baseline: VariantFacts, candidate: VariantFacts) -> Iterator[Finding]:
    differences = [
        f"{name} is {candidate.variables[name] or 'unset'}"
        f" against {baseline.variables[name] or 'unset'}"
        for name in _DURABILITY
        if len(values := {_setting(baseline, name), _setting(candidate, name)}) == 2
        and None not in values
    ]
    if differences:
        message = (
            f"Durability settings differ between {candidate.name} and the baseline:"
            f" {', '.join(differences)}. On writes, one may be buying speed with safety."
            " Unless that is what you are comparing, make them equal with --set."
        )
        yield about_variants("durability-differs", message, [candidate.name])


def _layout(
    variants: Sequence[VariantFacts], comparisons: Sequence[Comparison]
) -> Iterator[Finding]:
    exposed = {
        candidate.name
        for candidate in variants[1:]
        if len({variants[0].binary_sha256, candidate.binary_sha256} - {""}) == 2
        and not (variants[0].shuffled and candidate.shuffled)
    }
    places = [
        (c.cell, c.candidate)
        for c in comparisons
        if c.candidate in exposed and c.changed and abs(c.change_pct or 0) < _LAYOUT_PCT
    ]
    yield from about_cells(
        "layout",
        places,
        "The binaries differ and their layouts were not shuffled; where the linker happened to"
        " put the code can cause a change of about 1% by itself.",
        "To rule that out, install mold and build both with --rev or --patch, without LTO or PGO.",
    )


def _training(
    variants: Sequence[VariantFacts], comparisons: Sequence[Comparison]
) -> Iterator[Finding]:
    guided = {
        variant.name: variant.binary_sha256
        for variant in variants
        if (variant.build or {}).get("profile_content", {}).get("train") is not None
    }
    base = guided.get(variants[0].name) if variants else None
    yield from about_cells(
        "trained-apart",
        [
            (c.cell, c.candidate)
            for c in comparisons
            if c.changed and base and guided.get(c.candidate, base) != base
        ],
        "Each build was guided by a training run of its own, and no two give the same code."
        " More rounds do not remove that difference.",
        "To judge a change in the source, compare with a profile that has no [train].",
    )
