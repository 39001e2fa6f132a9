"""The best places of each request of a batch, in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wherenext.arrays import Floats, Ints, compiled, positions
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

    @classmethod
    def joined(cls, parts: Sequence[tuple[int, Self]]) -> Self:
        """Join the rankings of consecutive batches, each given with the number of its first request."""
        columns = [(first + part.request, part.place, part.log_score) for first, part in parts]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))


@compiled
def strongest(request: Ints, scores: Floats, places: Ints, floor: Floats, k: Ints, most: Ints) -> Ints:
    """Return, in order, the indices of each request's `most` best scores that have any `places`. `request` is sorted.

    Scores under the request's `floor` are left out, as long as the others have `k` places between them.
    """
    kept, candidates, own = np.empty(len(scores), np.int64), np.empty(len(scores), np.int64), np.empty(len(scores))
    total = start = 0
    while start < len(scores):
        number, stop, reaching = request[start], start, 0
        while stop < len(scores) and request[stop] == number:
            reaching += places[stop] * (scores[stop] >= floor[number])
            stop += 1
        bar, found = floor[number] if reaching >= k[number] else -np.inf, 0
        for index in range(start, stop):
            candidates[found], own[found] = index, scores[index]
            found += (places[index] > 0) & (scores[index] >= bar)
        for chosen in top_k(own[:found], most[number]):
            kept[total] = candidates[chosen]
            total += 1
        start = stop
    return kept[:total]
