"""Choosing a cell's schedule, warm-up and turn length from how its pilots behaved."""

import math
from collections.abc import Sequence

from pipeline.measure import pilot
from pipeline.measure.conditions import CellWork
from pipeline.model.experiment import Experiment
from pipeline.model.run import Pace
from pipeline.model.sample import Caveat, Schedule
from pipeline.model.units import format_size

DEFAULT_SECONDS: dict[Schedule, float] = {"turns": 2.0, "whole": 5.0}
MIN_WARMUP = 0.3
MIN_TURN, MAX_TURN = 0.025, 0.5
# Below this share of CPU use, a workload is waiting for something that a freeze does not stop.
BUSY = 0.75
STEADY_STATE_SECONDS = 60
MAX_REPEATS = 1000


def needs_pilot(experiment: Experiment, work: CellWork, variants: int) -> bool:
    to_find = work.workload.min_seconds if work.workload.finite else experiment.fixed_warmup is None
    return bool(to_find) or (variants > 1 and experiment.fixed_schedule != "whole")


def choose(
    experiment: Experiment,
    work: CellWork,
    variants: int,
    seen: Sequence[pilot.Behaviour],
    free_memory: int,
) -> tuple[Pace, list[Caveat]]:
    cell, warnings = work.cell, []
    asked = experiment.time or work.workload.min_seconds
    objection = _against_turns(seen, free_memory, 0 if work.workload.finite else asked or 0)
    if work.workload.fixed_rate:
        objection = "a fixed rate follows the wall clock"
    schedule: Schedule
    if variants == 1:
        schedule, reason = "whole", "there is one variant"
    elif experiment.fixed_schedule:
        schedule, reason = (
            experiment.fixed_schedule,
            "--cold-cache needs them" if experiment.cold_cache else "asked",
        )
        if schedule == "turns" and objection:
            message = f"{cell}: turns may mislead, as {objection}. Try --schedule whole."
            warnings.append(Caveat("turns-invalid", message))
    elif objection:
        schedule, reason = "whole", objection
    else:
        schedule, reason = "turns", "the work is bound by the CPU and fits in memory"

    # A turn holds many queries of each thread, and leaves every thread time to be woken.
    slowest = max((one.query_seconds for one in seen), default=0)
    turn = min(max(MIN_TURN, 20 * slowest, cell.threads / 1000), MAX_TURN)
    if work.workload.finite:
        # The quickest variant's count, so that all do the same work and none ends too soon.
        least = pilot.least_seconds(experiment, work)
        quickest = min((one.duration for one in seen if one.duration), default=math.inf)
        repeats = min(max(math.ceil(least / quickest), 1), MAX_REPEATS)
        turn = max(min(turn, repeats * quickest / 8), MIN_TURN)
        return Pace(schedule, reason, least, 0, round(turn, 4), repeats), warnings

    warmup = experiment.fixed_warmup
    if warmup is None:
        # The slowest variant's, so that all have done the same time of work when measuring starts.
        needed = [pilot.MAX_SECONDS if one.warmup is None else one.warmup for one in seen]
        warmup = round(max([MIN_WARMUP, *needed]), 1)
        if any(one.warmup is None for one in seen):
            message = f"{cell}: the rate was not level after {warmup:.0f} s. Try a longer --warmup."
            warnings.append(Caveat("not-warm", message))

    seconds = asked or DEFAULT_SECONDS[schedule]
    return Pace(schedule, reason, seconds, warmup, round(min(turn, seconds / 4), 4)), warnings


def _against_turns(seen: Sequence[pilot.Behaviour], free_memory: int, seconds: float) -> str | None:
    if (busy := min((one.busy for one in seen), default=1)) < BUSY:
        return f"the work waits (it used {busy:.0%} of the CPU open to it), which turns would hide"
    if (needed := sum(one.memory_bytes for one in seen)) > 0.8 * free_memory:
        return f"all variants at once need {format_size(needed)} of {format_size(free_memory)} free"
    if seconds >= STEADY_STATE_SECONDS:
        return "in a long run, timers and background flushing are part of the work"
    return None
