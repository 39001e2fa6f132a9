"""The places that pull hardest on a spot, by popularity over squared distance, found without scoring them all."""

import numpy as np
from scipy.spatial import cKDTree

from wherenext.arrays import Floats, Ints

SOFTENING_KM2 = 0.1
"""Within a few hundred metres, distance hardly matters."""
TIER_RATIO = 8


class Gravity:
    """Places of like popularity share a tree, which is searched only as far out as its most popular could matter."""

    def __init__(self, points: Floats, popularity: Ints) -> None:
        self._points, self._popularity = points, popularity
        pulling = np.flatnonzero(popularity)
        tier = np.floor(np.log(popularity[pulling]) / np.log(TIER_RATIO))
        tiers = (pulling[tier == value] for value in np.unique(tier))
        self._tiers = [(rows, cKDTree(points[rows], balanced_tree=False), popularity[rows].max()) for rows in tiers]

    def strongest(self, here: Floats, count: int) -> tuple[Ints, Floats]:
        """Return, in the order of their rows, the `count` strongest places with any that tie, and their pulls."""
        if not self._tiers:
            return np.empty(0, np.int64), np.empty(0)
        nearest = [rows[np.ravel(tree.query(here, min(count, len(rows)))[1])] for rows, tree, _ in self._tiers]
        bar = self._weakest(self._pull(np.concatenate(nearest), here), count)
        within = [
            rows[tree.query_ball_point(here, np.sqrt(max(most / bar - SOFTENING_KM2, 0)) + 1e-6)]
            for rows, tree, most in self._tiers
        ]
        places = np.sort(np.concatenate(within))
        pulls = self._pull(places, here)
        is_strong = pulls >= self._weakest(pulls, count)
        return places[is_strong], pulls[is_strong]

    def _pull(self, places: Ints, here: Floats) -> Floats:
        return np.asarray(
            self._popularity[places] / (SOFTENING_KM2 + np.square(self._points[places] - here).sum(axis=1))
        )

    @staticmethod
    def _weakest(pulls: Floats, count: int) -> float:
        return float(np.sort(pulls)[-count:][0])
