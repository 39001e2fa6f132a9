"""The best places of each request of a batch, in flat arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, compiled
from wherenext.topk import top_k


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
    kept, candidates, own = np.empty(len(scores), np.int64), np.empty(len(scores), np.int64), np.empty(len(scores))
    total = found = 0
    for index in range(len(scores)):
        candidates[found], own[found] = index, scores[index]
        found += allowed[index]
        if index + 1 == len(scores) or request[index + 1] != request[index]:
            for chosen in top_k(own[:found], widths[request[index]]):
                kept[total] = candidates[chosen]
                total += 1
            found = 0
    return kept[:total]
