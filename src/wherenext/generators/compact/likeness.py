"""How alike two times, waits or spots are, for the compiled loops."""

import numpy as np

from wherenext.arrays import Floats, compiled
from wherenext.data.clock import DAY

FAR_KM = 100
"""Past this, places are taken to be unlikely until a log shows otherwise. The log of one city cannot teach it."""
REMOTE_HANDICAP = 3
"""A logit starts out lower by this many times the input that says how far past that a place or a node is."""

_HOURS_APART = np.minimum(np.arange(1440), 1440 - np.arange(1440)) / 60
SAME_HOUR = np.exp(-0.5 * (_HOURS_APART[:, None] / np.array([0.3, 1.0, 3.0])) ** 2).astype(np.float32)
"""How alike two times of day are [minutes apart, 3 widths]."""


def squash(counts: Floats) -> Floats:
    """Turn counts and spans into inputs of about one, in place."""
    counts *= 4
    np.log1p(counts, out=counts)
    counts /= 2
    return counts


@compiled
def alike(span: float, other: float) -> float:
    """Return 1 for equal spans of seconds, falling towards 0 as their ratio grows."""
    ratio = (min(span, other) + 300) / (max(span, other) + 300)
    return ratio * ratio


@compiled
def minutes_apart(local: int, other: int) -> int:
    return abs(local % DAY - other % DAY) // 60


@compiled
def is_weekend(local: int) -> bool:
    return (local // DAY + 3) % 7 >= 5


@compiled
def squared_km(points: Floats, place: int, point: Floats) -> float:
    x, y, z = points[place, 0] - point[0], points[place, 1] - point[1], points[place, 2] - point[2]
    return float(x * x + y * y + z * z)
