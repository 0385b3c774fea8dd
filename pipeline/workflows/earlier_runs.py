"""The first release stored options that its servers did not know, with any credentials in them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from pipeline.formats.redaction import Redactor
from pipeline.model.run import Run
from pipeline.model.sample import Caveat
from pipeline.results.records import Manifest
from pipeline.servers import stripping, variable_for

# Options that take effect although the server shows no variable for them.
_NO_VARIABLE = re.compile(r"plugin[-_]load|performance[-_]schema[-_]|character[-_]set[-_]")
_SETTING = re.compile(r"[\w.-]+=\S+?(?=[:']?\.?(\s|$))")


def unused_options(manifest: Manifest) -> Callable[[str], bool]:
    variables = {name: "" for variant in manifest.variants for name in variant.variables}

    def is_unused(name: str) -> bool:
        is_unknown = re.match("(?i)loose[-_]", name) and not variable_for(name, variables)
        return stripping.is_left_out(name) or bool(is_unknown and not _NO_VARIABLE.search(name))

    return is_unused


def redacted(run: Run, manifest: Manifest) -> Run:
    """As it may be shown. Its folder stays as it is."""
    redactor = Redactor(unused_options(manifest))
    clean = {option: redactor.argument(option) for v in run.variants for option in v.options}

    def message(caveat: Caveat) -> str:
        text = redactor.text(caveat.message, learn=False)
        is_about_options = caveat.code in ("option-ignored", "option-replaced")
        return _SETTING.sub(lambda m: redactor.argument(m[0]), text) if is_about_options else text

    def warnings(each: Iterable[Caveat]) -> tuple[Caveat, ...]:
        return tuple(replace(caveat, message=message(caveat)) for caveat in each)

    run = replace(
        run, command=tuple(redactor.command(run.command)), warnings=warnings(run.warnings)
    )
    if all(old == new for old, new in clean.items()):
        return run
    variants = (
        replace(
            variant,
            options=tuple(map(clean.__getitem__, variant.options)),
            variables=Redactor().options(variant.variables),
        )
        for variant in run.variants
    )
    samples = (
        replace(
            sample,
            commands={k: [clean.get(x, x) for x in words] for k, words in sample.commands.items()},
            reason=sample.reason and redactor.text(sample.reason, learn=False),
            warnings=warnings(sample.warnings),
        )
        for sample in run.samples
    )
    return replace(run, variants=tuple(variants), samples=tuple(samples))
