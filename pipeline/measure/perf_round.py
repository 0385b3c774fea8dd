"""Rounds under perf. They are apart from the measured ones, as sampling slows the server."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.measure import perf
from pipeline.measure.conditions import ReadyVariant
from pipeline.measure.rounds import Round
from pipeline.model.errors import SqldynoError
from pipeline.model.sample import Sample


def profile(
    plain: Round, variants: Sequence[ReadyVariant], seconds: float
) -> list[tuple[Sample, perf.Recording]]:
    """Run `plain` under perf, for each variant in order. `seconds` is a side's expected time."""
    samples: dict[str, Sample] = {}
    recordings: dict[str, perf.Recording] = {}
    cores = len(plain.experiment.server_cpus or os.sched_getaffinity(0))
    per_second = perf.frequency(seconds * min(plain.work.cell.threads, cores))

    @contextlib.contextmanager
    def watch(name: str, pid: int) -> Iterator[None]:
        with perf.recording(pid, per_second) as recordings[name]:
            yield

    def record(sample: Sample) -> None:
        if sample.status != "ok":
            raise SqldynoError(f"{sample.variant} {sample.status}: {sample.reason}")
        if not sample.within:
            samples[sample.variant] = sample

    replace(plain, purpose="profile", watch_server=watch, record=record).measure(variants, ())
    for recording in recordings.values():
        if recording.failure:
            raise SqldynoError(recording.failure)
    return [(samples[each.name], recordings[each.name]) for each in variants]
