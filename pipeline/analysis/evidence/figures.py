"""What the measured kinds of evidence share."""

from pipeline.model.sample import ESTIMATED, Sample

# The chance that noise alone puts anything forward, for each kind of evidence.
ALPHA = 0.01


def queries(sample: Sample) -> float:
    """The client's count, or the server's where the client has none, or only an estimate."""
    counted = 0 if ESTIMATED in sample.marks else sample.metrics.get("queries", 0)
    asked = sample.counters.get("Questions", 0)
    # One side of a program may be an estimate and the other not, and both need the same divisor.
    return (asked or counted) if sample.cell.is_program else (counted or asked)


def shown(value: float, unit: str = "", sign: str = "") -> str:
    digits = f"{value:{sign},.0f}" if abs(value) >= 999.5 else f"{value:{sign}.3g}"
    return f"{digits} {unit}".strip()
