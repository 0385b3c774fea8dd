"""What the measured kinds of evidence share."""

from pipeline.model.sample import Sample

# The chance that noise alone puts anything forward, for each kind of evidence.
ALPHA = 0.01


def whole(sample: Sample, metric: str) -> float:
    """`queries` or `seconds` of a whole window, which may have repeated a short test."""
    return sample.metrics.get(metric, 0) * sample.metrics.get("repeats", 1)


def queries(sample: Sample) -> float:
    """The client's count, or the server's where the client keeps none."""
    return whole(sample, "queries") or sample.counters.get("Questions", 0)


def shown(value: float, unit: str = "", sign: str = "") -> str:
    digits = f"{value:{sign},.0f}" if abs(value) >= 999.5 else f"{value:{sign}.3g}"
    return f"{digits} {unit}".strip()
