"""A warning for the false alarm that a large table of few rounds is most likely to hold."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist, fmean, median

from pipeline.analysis.findings import Finding, about_cells
from pipeline.analysis.intervals import ALPHA, spread
from pipeline.analysis.result import Comparison
from pipeline.analysis.series import Series, log_ratios

_FEW_ROUNDS = 5
# How many comparisons it takes to know the usual spread, and how far below it is suspect.
_ENOUGH, _CLOSER = 8, 4


def check(
    pairs: Sequence[tuple[Series, Series]], comparisons: Sequence[Comparison]
) -> Iterator[Finding]:
    """`pairs` holds each baseline and candidate that shared their rounds."""
    # An operation is a small part of its test, and so much noisier that it is no yardstick.
    ratios = {
        (new.facts.cell, new.variant): log_ratios(base, new, base.facts.metric)
        for base, new in pairs
        if not new.within
    }
    spreads = {place: found for place, each in ratios.items() if (found := spread(each))}
    if len(spreads) < _ENOUGH:
        return
    usual = median(spreads.values())
    chance = usual * NormalDist().inv_cdf(1 - ALPHA / len(pairs) / 2)
    yield from about_cells(
        "lucky-rounds",
        [
            place
            for c in comparisons
            if c.changed
            and c.rounds <= _FEW_ROUNDS
            and spreads.get(place := (c.cell, c.candidate), usual) < usual / _CLOSER
            and abs(fmean(ratios[place])) * math.sqrt(c.rounds) < chance
        ],
        "A verdict rests on a few rounds that agree far more closely than the rest of this run's."
        " With the usual spread it would not stand, so it may be luck.",
        "Repeat that cell alone, with more --rounds.",
    )
