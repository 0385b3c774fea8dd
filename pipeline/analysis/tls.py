"""Warnings about the TLS that the variants' clients really had."""

import re
from collections.abc import Iterator, Sequence

from pipeline.analysis.findings import Finding, about_variants
from pipeline.model.run import VariantFacts
from pipeline.model.sample import Sample

_CHOOSES = re.compile(r"--(loose.)?(tls.version|tls.ciphersuites|ssl.cipher)=")


def negotiated(variant: VariantFacts, samples: Sequence[Sample]) -> str:
    """The protocol and the cipher in words, or nothing without TLS."""
    own = (sample.tls for sample in samples if sample.variant == variant.name and sample.tls)
    return " and ".join(dict.fromkeys("{protocol} with {cipher}".format_map(tls) for tls in own))


def check(variants: Sequence[VariantFacts], samples: Sequence[Sample]) -> Iterator[Finding]:
    had = [negotiated(variant, samples) for variant in variants]
    for candidate, after in zip(variants[1:], had[1:], strict=True):
        baseline, before = variants[0], had[0]
        chosen = any(map(_CHOOSES.match, {*baseline.options} ^ {*candidate.options}))
        differ = f"{baseline.name} and {candidate.name} differ in their TLS options, but"
        if chosen and not (baseline.tls or candidate.tls):
            message = f"{differ} their clients were not told to use TLS. Add --tls."
            yield about_variants("setting-overridden", message, [candidate.name])
        elif chosen and before and before == after:
            message = (
                f"{differ} both clients had {before}. For ciphers of TLS 1.2, also give "
                "--set tls_version=TLSv1.2."
            )
            yield about_variants("setting-overridden", message, [candidate.name])
        elif not chosen and before and after and before != after:
            message = (
                f"{baseline.name} had {before}, and {candidate.name} had {after}. That may be a "
                "cause of any change. To make them agree, set tls_version and ssl_cipher."
            )
            yield about_variants("tls-differs", message, [candidate.name])
