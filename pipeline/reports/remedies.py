"""What the search for a remedy found, in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import shorten

from pipeline.analysis.series import OWN_LATENCY
from pipeline.model.remedy import Cure, Effect, Remedy
from pipeline.model.units import counted
from pipeline.reports import phrases
from pipeline.reports.blocks import Block, Items, Paragraph
from pipeline.reports.phrases import joined

_NOUNS = {
    "setting": "A setting",
    "hint": "A hint",
    "statistics": "New statistics",
    "index": "An index",
}
_PRICES = {
    "durability": "what survives a crash",
    "answers": "answers, or what can be stored",
    "security": "security",
}
_SHORT, _MOST_HARMED = 100, 5


def sentence(cure: Cure) -> str:
    """For the headline. It is empty if no remedy was looked for."""
    if best := next(iter(cure.remedies), None):
        change = f": {best.change}" * (len(best.change) < _SHORT and "\n" not in best.change)
        return f"{_recovers(best, cure)}{', but slows other work' * _harms(best)}{change or '.'}"
    if cause := next(iter(cure.causes), None):
        return (
            f"The cause is a setting that bears on {_PRICES[cause.kind]}, so no remedy is offered."
        )
    return "No remedy was found." * bool(cure.ruled_out or cure.untried)


def _harms(remedy: Remedy) -> bool:
    whole = remedy.whole
    is_worse = bool(whole and whole.is_shown and whole.speed_change_pct < 0)
    return is_worse or any(each.is_shown for each in remedy.harm)


def _recovers(remedy: Remedy, cure: Cure) -> str:
    noun = _NOUNS[remedy.kind]
    if remedy.kind == "setting" and "\n" in remedy.change:
        noun = "These settings"
    ending = "s" * noun.startswith("A")
    if cure.error:
        some = f" in {remedy.recovered_pct:.0f}% of the executions" * (remedy.recovered_pct < 100)
        return f"{noun} cure{ending} it{some}"
    return f"{noun} recover{ending} {_share(remedy)}"


def _share(remedy: Remedy) -> str:
    low, high = math.ceil(remedy.low_pct) - 1, math.floor(remedy.high_pct) + 1
    return f"{round(remedy.recovered_pct):,}% of the loss ({low:,}% to {high:,}%)"


def blocks(cure: Cure, case: str, *, in_a_terminal: bool = True) -> Iterator[Block]:
    """`case` is the one that is explained. Only the user in a terminal is told of flags."""
    if cure.cured_case not in ("", case) and (cure.remedies or cure.causes or cure.ruled_out):
        statement = shorten(cure.cured_statement, 2 * _SHORT, placeholder=" ...")
        yield Paragraph(
            joined(f"The loss that follows is that of {cure.cured_case}", statement, between=": ")
        )
    yield from (Paragraph(f"The candidate warns: {each}.") for each in cure.server_warnings)
    for remedy in cure.remedies:
        rounds = f", in {counted(remedy.rounds, 'fresh round')}" * (not cure.error)
        where = "Put this under [mysqld], and restart." * remedy.needs_restart
        yield Paragraph(
            joined(f"{_recovers(remedy, cure)}{rounds}.", remedy.why, where, between=" ")
        )
        yield Paragraph(remedy.change, "commands")
        yield from _elsewhere(remedy)
    for cause in cure.causes:
        does = "cures it" if cure.error else f"recovers {_share(cause)}"
        yield Paragraph(
            f"The baseline's value {does}. It is no remedy, as it bears on {_PRICES[cause.kind]}:"
        )
        yield Paragraph(cause.change, "commands")
    if defaults := cure.defaults:
        count = counted(len(defaults.change.splitlines()), "setting")
        yield Paragraph(
            f"With the baseline's values of {count} that the two have otherwise, the candidate "
            f"recovers {_share(defaults)}.{' --json lists them.' * in_a_terminal}"
        )
    if not cure.remedies and not cure.causes:
        title = (
            "None of these cured it" if cure.error else "In trials, none of these recovered half"
        )
        yield Items(title, cure.ruled_out)
        yield Items(
            "A longer --budget would decide these" if in_a_terminal else "Not decided", cure.untried
        )
    yield Items("", cure.remedy_notes * in_a_terminal)


def _elsewhere(remedy: Remedy) -> Iterator[Block]:
    said = (
        [_effect(replace(remedy.whole, case="With it, the whole case")) + "."]
        if remedy.whole
        else []
    )
    if count := remedy.others_measured:
        others = counted(count, "other statement or case", "other statements or cases")
        said += [f"It was measured on {others}, and none was shown to be slower."] * (
            not remedy.harm
        )
    if count := remedy.others_unmeasured:
        said.append(f"There was no time for {counted(count, 'further case')}.")
    yield Paragraph(" ".join(said))
    yield Items("It harms other work", _harmed(remedy.harm))


def _harmed(harm: Sequence[Effect]) -> list[str]:
    more = [f"and {len(harm) - _MOST_HARMED} more, which --json has"] * (len(harm) > _MOST_HARMED)
    own = (
        joined(_effect(e), shorten(e.statement, _SHORT, placeholder=" ..."), between=": ")
        for e in harm
    )
    return [*list(own)[:_MOST_HARMED], *more]


def _effect(effect: Effect) -> str:
    """As a change in time."""
    if effect.speed_change_pct <= -100:
        return f"{effect.case} fails"
    speeds = (effect.speed_change_pct, effect.high_pct, effect.low_pct)
    change, low, high = (None if s is None else phrases.speed(s, OWN_LATENCY) for s in speeds)
    size = phrases.than(change or 0, OWN_LATENCY).rpartition(" ")[0]
    said = (
        size if effect.is_shown else f"may {size.replace('is', 'be', 1).replace('takes', 'take')}"
    )
    return f"{effect.case} {said} ({phrases.bounds(low, high)})"
