"""What the training log was like. It decides the network's inputs, so it stays with the weights when the log grows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wherenext.data.clock import HOUR
from wherenext.data.visits import NO_TIME, NONE, Visits


@dataclass(frozen=True)
class Facts:
    longest_gap: float
    """The longest wait between a user's visits that is common enough to learn from, or 0 if nobody came twice."""
    has_times: bool
    has_searches: bool

    @classmethod
    def of(cls, visits: Visits) -> Self:
        follows = (visits.user[1:] == visits.user[:-1]) & (visits.user[1:] != NONE)
        gap = max(float(np.quantile(np.diff(visits.time)[follows], 0.998)), HOUR) if follows.any() else 0.0
        return cls(gap, bool((visits.time != NO_TIME).any()), bool(visits.queries))
