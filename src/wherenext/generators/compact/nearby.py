"""Each place's neighbourhood at several scales: the nearest of all places, of the popular ones, of the famous ones."""

import numpy as np
from scipy.spatial import cKDTree

from wherenext.arrays import Floats, Ints
from wherenext.data.places import Places

TIERS = 5
PER_TIER = 24


class Nearby:
    """Neighbourhoods are found when first asked for, so a large catalogue opens at once."""

    def __init__(self, places: Places, visitors: Floats) -> None:
        self._points = places.points
        # Shuffling first spreads equally popular places over the map, whatever their IDs are.
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(~places.closed | places.closed.all()))
        ranked = shuffled[np.argsort(-visitors[shuffled], kind="stable")].astype(np.int32)
        self._per_tier = min(PER_TIER, len(ranked))
        sizes = [round(size) for size in np.geomspace(len(ranked), self._per_tier, TIERS + 1)[:-1]]
        self._tiers = [(ranked[:size], cKDTree(self._points[ranked[:size]], balanced_tree=False)) for size in sizes]

        # The extra last row serves place −1: with no location, the neighbourhood is the most popular places.
        self._table = np.zeros((len(places) + 1, TIERS * self._per_tier), np.int32)
        self._table[-1] = np.resize(ranked, self._table.shape[1])
        self._is_known = np.arange(len(places) + 1) == len(places)

    def around(self, places: Ints) -> Ints:
        """Return the neighbours of each place, along a new last axis. Some are repeated."""
        if not (is_known := self._is_known[places]).all():
            missing = np.unique(places[~is_known])
            ranks = list(range(1, self._per_tier + 1))
            found = [members[tree.query(self._points[missing], ranks)[1]] for members, tree in self._tiers]
            self._table[missing] = np.hstack(found)
            self._is_known[missing] = True
        return self._table.take(places, axis=0)
