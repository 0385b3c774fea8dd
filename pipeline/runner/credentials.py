"""What a run may store of its servers' settings: those that took effect, with no credentials."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.experiment.withholding import withhold
from pipeline.formats.redaction import Redactor, is_plain, unnumbered
from pipeline.measure.conditions import ReadyVariant
from pipeline.model.experiment import REPLICA_OPTION, Experiment
from pipeline.model.run import VariantFacts


class Stored:
    def __init__(self, variants: Sequence[ReadyVariant]) -> None:
        configs = [each.config for v in variants for each in v.and_replica]
        self._variables = {name for variant in variants for name in variant.variables}
        self._unused = {o.spelling for c in configs for o in (*c.unknown, *c.left_out)}
        self._unused -= {option.spelling for config in configs for option in config.asked}
        # Without one of these, the template's value would come back into force.
        self._overriding = {
            option.spelling
            for config in configs
            for option in config.left_out
            if option.target in {each.target for each in config.from_template}
        }
        for names in (self._unused, self._overriding):
            names |= {REPLICA_OPTION + name for name in names}
        self.redactor = Redactor(self._unused.__contains__)

    def experiment(self, experiment: Experiment) -> dict[str, Any]:
        keys = experiment.to_dict()
        self._withhold([keys, *keys["variant"]])
        return keys

    def settings(self, fixed: dict[str, Any], varied: dict[str, str]) -> list[tuple[str, Any]]:
        tables = {"set": fixed, "vary": varied}
        self._withhold([tables])
        return [*tables["set"].items(), *tables["vary"].items()]

    def _withhold(self, tables: list[dict[str, Any]]) -> None:
        """An unused option in --set goes, or gets a path for its value, which leaves it unused."""
        for table in tables:
            table["set"] = {
                name: "/" if name in self._overriding else value
                for name, value in table["set"].items()
                if name in self._overriding or name not in self._unused or is_plain(value)
            }
        withhold(tables, self.redactor, self._variables)

    def facts(self, facts: VariantFacts, variant: ReadyVariant) -> VariantFacts:
        if facts.replica and variant.replica:
            facts = replace(facts, replica=self.facts(facts.replica, variant.replica))
        self.redactor.options({"init_sql": variant.config.init_sql})
        options = tuple(map(self.redactor.argument, facts.options))
        shown = Redactor().options(facts.variables)  # an unused option's variable has its default
        variables = {
            name: self.redactor.without_known(
                value if value == shown[name] else self.redactor.value(name, value)
            )
            for name, value in facts.variables.items()
        }
        env = self.redactor.options(facts.env)
        return replace(facts, options=options, variables=variables, env=env)


def comparable(arguments: Sequence[str]) -> list[str]:
    """Equal for options that differ in their credentials alone, be they stored or real."""
    return [unnumbered(Redactor().argument(argument)) for argument in arguments]
