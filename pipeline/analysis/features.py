"""Warnings about the features and libraries that the servers were built with."""

import re
from collections.abc import Iterator, Sequence

from pipeline.analysis.findings import Finding, about_variants, listed
from pipeline.model.run import VariantFacts
from pipeline.model.units import truth

_NATIVE_IO = re.compile(r"--((loose|skip|disable|enable).)*innodb.use.native.aio")


def check(variants: Sequence[VariantFacts]) -> Iterator[Finding]:
    yield from _simulated_io(variants)
    for candidate in variants[1:]:
        yield from _differences(variants[0], candidate)


def _differences(baseline: VariantFacts, candidate: VariantFacts) -> Iterator[Finding]:
    """A server that lacks a library does without its feature, and says nothing."""
    differences = []
    if baseline.libraries is not None and candidate.libraries is not None:
        for one, other in ((baseline, candidate), (candidate, baseline)):
            # Native I/O without a library to show for it has been linked in statically.
            hidden = _native_io(other) and not any("I/O" in name for name in other.features)
            own = [n for n in one.features if n not in other.features]
            if own := [name for name in own if not (hidden and "I/O" in name)]:
                differences.append(f"only {one.name} has {' and '.join(own)}")
        differences += [
            f"{candidate.name} loads {file} and {baseline.name} loads {baseline.libraries[name]}"
            for name, file in candidate.libraries.items()
            # Debian gave some libraries this suffix without changing them.
            if baseline.libraries.get(name, file).removesuffix("t64") != file.removesuffix("t64")
        ]
    # A server also falls back on simulated I/O where the kernel refuses it the real thing.
    chosen = any(_NATIVE_IO.match(o) for o in {*baseline.options} ^ {*candidate.options})
    native = {_native_io(side): side.name for side in (baseline, candidate)}
    if not chosen and native.keys() == {True, False}:
        differences.append(f"InnoDB simulates asynchronous I/O in {native[False]} alone")
    if differences:
        message = (
            f"The servers differ in their features or libraries: {'; '.join(differences)}."
            " That may be a cause of any change. Builds of one version that are made on one"
            " machine do not differ in this."
        )
        yield about_variants("features-differ", message, [candidate.name])


def _native_io(variant: VariantFacts) -> bool | None:
    return truth(variant.variables.get("innodb_use_native_aio", "unknown"))


def _simulated_io(variants: Sequence[VariantFacts]) -> Iterator[Finding]:
    names = [
        each.name
        for each in variants
        if each.build and each.libraries is not None and _native_io(each) is False
        if not any(map(_NATIVE_IO.match, each.options))
    ]
    if names:
        message = (
            f"Unlike a release, InnoDB simulates asynchronous I/O in {listed(names)}. Install"
            " libaio-dev and liburing-dev, and build it again. If the build has those, the"
            " server's log says why the kernel refused them."
        )
        yield about_variants("simulated-io", message, names)
