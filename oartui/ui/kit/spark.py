"""A series of numbers in a few cells."""

import math
from collections.abc import Sequence

_LEVELS = "▁▂▃▄▅▆▇█"
_MOST_CELLS = 16


def sparkline(values: Sequence[float]) -> str:
    """Draw the values' trend, with a cross for NaN or infinity. Fewer than three values give an empty string."""
    values = values[-_MOST_CELLS:]
    finite = [value for value in values if math.isfinite(value)]
    if len(values) < 3 or not finite:
        return ""
    low = min(finite) / 2  # halves, whose difference cannot overflow
    height = max(finite) / 2 - low or 1
    top = len(_LEVELS) - 1
    return "".join(_LEVELS[round((v / 2 - low) / height * top)] if math.isfinite(v) else "×" for v in values)


def levels(values: Sequence[float | None], most: float | None = None) -> str:
    """Draw values on a scale from 0 to `most`, or to the highest value. An unknown value is a gap."""
    top = most or max((value for value in values if value), default=1)
    steps = len(_LEVELS) - 1
    return "".join(" " if value is None else _LEVELS[round(min(value / top, 1) * steps)] for value in values)
