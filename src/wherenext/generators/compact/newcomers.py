"""A start for places that were added after training.

To the network, a place without visits looks unpopular, so nobody would be sent there and it would never get any.
Until it has visitors of its own, a newcomer draws on the probability of the similar places around it.
"""

import numpy as np
from scipy.spatial import cKDTree

from wherenext.arrays import Floats, Ints, offsets, positions, spread, unit_rows
from wherenext.data.places import Places
from wherenext.generators.seam import Added

NEIGHBOURS = 32
TWIN_SHARE = 0.2
"""Of a place's probability, for a newcomer with the same text at the same spot."""
ANY_NEIGHBOUR = 0.3
"""The likeness of places with nothing in common but their street."""
HALF_AT_KM = 0.2
HALF_AT_VISITORS = 10
MOST_LENT = 0.5
MOST_LOANS = 16
"""Of one place, so that a request costs little more however many places were added."""


class Newcomers:
    def __init__(self, places: Places, added: Added, visitors: Floats) -> None:
        rows, vectors = added.rows, added.vectors
        settled = np.delete(np.arange(len(places)), rows)
        ranks = list(range(1, min(NEIGHBOURS, len(settled)) + 1))
        km, nearest = cKDTree(places.points[settled]).query(places.points[rows], ranks)
        lenders = settled[nearest]
        own = unit_rows(vectors[rows])
        cosine = np.column_stack([(own * unit_rows(vectors[column])).sum(axis=1) for column in lenders.T])
        likeness = ANY_NEIGHBOUR + (1 - ANY_NEIGHBOUR) * cosine.clip(0) ** 2
        shares = TWIN_SHARE * likeness / (1 + (km / HALF_AT_KM) ** 2) / (1 + visitors[rows, None] / HALF_AT_VISITORS)

        lenders, shares = lenders.ravel(), shares.ravel()
        loans = np.lexsort((-shares, lenders))
        loans = loans[positions(lenders[loans]) < MOST_LOANS]
        lenders, self._borrowers, shares = lenders[loans], rows[loans // len(ranks)], shares[loans]
        self._starts = offsets(np.bincount(lenders, minlength=len(places)))
        self._shares = shares / np.maximum(np.bincount(lenders, shares)[lenders] / MOST_LENT, 1)

    def drawing_on(self, places: Ints) -> tuple[Ints, Ints, Floats]:
        """Return loans: the lender's position in `places`, the newcomer, and its share of the lender's probability."""
        lender, loans = spread(self._starts[places], self._starts[places + 1])
        return lender, self._borrowers[loans], self._shares[loans]
