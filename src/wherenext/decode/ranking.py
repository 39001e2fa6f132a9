"""The best places of each request of a batch, in flat arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, compiled


@dataclass(frozen=True, eq=False)
class Ranking:
    """Ordered by request, then best first."""

    request: Ints
    place: Ints
    log_score: Floats

    @classmethod
    def best(cls, request: Ints, place: Ints, log_score: Floats, k: Ints, tie_break: Ints | Floats) -> Self:
        """Keep each request's `k` best. Among equal scores the lower `tie_break` wins."""
        order = np.lexsort((tie_break, -log_score, request))
        order = order[positions(request[order]) < k[request[order]]]
        return cls(request[order], place[order], log_score[order])


def positions(groups: Ints) -> Ints:
    """Return each item's position within its group, from 0. `groups` is sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


@compiled
def strongest(request: Ints, scores: Floats, allowed: Bools, widths: Ints) -> Ints:
    """Return, in order, the indices of each request's `widths` best allowed scores. `request` is sorted."""
    kept = np.empty(len(scores), np.int64)
    total = start = 0
    while start < len(scores):
        stop, found = start, 0
        while stop < len(scores) and request[stop] == request[start]:
            kept[total + found] = stop
            found += allowed[stop]
            stop += 1
        width = widths[request[start]]
        if found > width:
            candidates = kept[total : total + found].copy()
            own = scores[candidates]
            bar = np.partition(own, found - width)[found - width]
            ties, found = width - (own > bar).sum(), 0
            for index in candidates:
                if scores[index] > bar or (scores[index] == bar and ties > 0):
                    ties -= scores[index] == bar
                    kept[total + found] = index
                    found += 1
        total, start = total + found, stop
    return kept[:total]
