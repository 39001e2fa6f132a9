"""The one k-means under every tokenizer: Lloyd's passes while first the codebook and then the sample grows."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.sid import kernels
from wherenext.sid.workers import BLOCK_ROWS, Workers

Points = Callable[[slice | Ints], Floats]
"""Builds the float32 points of some rows, so that wide ones need never exist all at once."""

CODEBOOK_GROWTH = 1.5
SPLIT_STEP = 0.01
FIRST_ROWS_PER_CODE = 16
MOST_ROWS_PER_CODE = 256
FEWEST_ROWS = 8192
PASSES = 9
SMALL_JOB_PASSES = 27
SMALL_JOB = 5e8
"""Multiplications in one pass, below which more passes cost next to nothing."""
SETTLING_SHARE = 1 / 3
"""The last passes move no code from one cluster to another."""
OVERSHOOT = 0.8
"""While settling, centroids drift the same way pass after pass. Going past the mean saves about half of the passes."""
MOST_MOVED_SHARE = 0.1
CHEAP_MERGE = 0.3
"""As a share of the mean cluster's squared error."""


def sample_rows(count: int, size: int, rng: np.random.Generator) -> Ints:
    """Return the rows to learn `size` codes from, shuffled so that any first part of them is a sample too."""
    return rng.choice(count, min(count, max(MOST_ROWS_PER_CODE * size, 4 * FEWEST_ROWS)), replace=False)


def schedule(count: int, size: int, width: int) -> tuple[list[tuple[int, int]], list[int]]:
    """Return the passes that split clusters, as rows read and codes left, and the rows read by those that settle."""
    first = min(count, max(FIRST_ROWS_PER_CODE * size, FEWEST_ROWS))
    passes = SMALL_JOB_PASSES if count * size * width < SMALL_JOB else PASSES
    samples, settling = [round(rows) for rows in np.geomspace(first, count, passes)], round(SETTLING_SHARE * passes)
    codes = [min(2, size)]
    while codes[-1] < size:
        codes.append(min(ceil(codes[-1] * CODEBOOK_GROWTH), size))
    return [(first, number) for number in codes] + [(rows, size) for rows in samples[:-settling]], samples[-settling:]


@dataclass(frozen=True)
class KMeans:
    workers: Workers
    rng: np.random.Generator

    def fit(self, points: Points, count: int, size: int, spherical: bool = False) -> Floats:
        """Return up to `size` centroids of `count` shuffled points: fewer if there are fewer distinct points.

        With `spherical`, points and centroids have length 1, so the nearest centroid has the highest cosine.
        """
        centroids = points(slice(0, 1))
        splitting, settling = schedule(count, size, centroids.shape[1])
        for rows, codes in self.workers.track(splitting, "Splitting clusters", len(splitting)):
            means, labels, errors = self.improve(points, rows, centroids, spherical)
            spare = self._spare(means, labels, errors) if len(means) == size else np.empty(0, np.int64)
            drawn = self._draw(errors, codes - len(means) + len(spare))
            # A centroid put on the drawn point itself, as in k-means++, often wins no other point in many dimensions.
            # One put just beside the point's centroid takes half of that cluster.
            twins = _towards(means[labels[drawn]], points(drawn), SPLIT_STEP, spherical)
            centroids = np.vstack([np.delete(means, spare[: len(drawn)], axis=0), twins])
        for rows in self.workers.track(settling[:-1], "Settling clusters", len(settling) - 1):
            means = self.improve(points, rows, centroids, spherical)[0]
            centroids = _towards(centroids, means, 1 + OVERSHOOT, spherical) if len(means) == len(centroids) else means
        return self.improve(points, count, centroids, spherical)[0]

    def improve(
        self, points: Points, count: int, centroids: Floats, spherical: bool = False
    ) -> tuple[Floats, Ints, Floats]:
        """Make one pass. Return the clusters' means, each point's cluster, and its squared error before the pass.

        Clusters that won no point are dropped.
        """
        search, size = self.workers.search(centroids), len(centroids)
        labels, errors = np.empty(count, np.int32), np.empty(count)

        def sum_block(rows: slice) -> Floats:
            block = points(rows)
            labels[rows], errors[rows] = search(block)
            return kernels.sum_by_label(block, labels[rows], size)

        sums = np.zeros(centroids.shape)
        for block_sums in self.workers.map(sum_block, count, max(BLOCK_ROWS, 4 * size)):
            sums += block_sums
        members = np.bincount(labels, minlength=size)
        alive = members > 0
        means = (sums[alive] / members[alive, None]).astype(np.float32)
        if spherical:
            kernels.normalise(means, 0.0)
        return means, (np.cumsum(alive) - 1)[labels], errors

    def _spare(self, means: Floats, labels: Ints, errors: Floats) -> Ints:
        """Return the few codes that would do more good elsewhere: merged with a neighbour, they add little error."""
        centred, members = means - means.mean(axis=0, dtype=np.float64), np.bincount(labels)
        squares, rank = np.square(centred).sum(axis=1), np.argsort(np.argsort(members, kind="stable"))

        def merging_costs(rows: slice) -> Floats:
            distances = squares[rows, None] + squares - 2 * centred[rows] @ centred.T
            costs = distances / (1 / members[rows, None] + 1 / members)
            # Only the smaller of two clusters may go.
            return np.asarray(costs.min(axis=1, where=rank[rows, None] < rank, initial=np.inf))

        costs = np.concatenate(list(self.workers.map(merging_costs, len(means), block=256)))
        cheapest = np.argsort(costs)[: ceil(MOST_MOVED_SHARE * len(means))]
        return np.asarray(cheapest[costs[cheapest] < CHEAP_MERGE * errors.sum() / len(means)])

    def _draw(self, errors: Floats, wanted: int) -> Ints:
        """Draw points in proportion to their squared errors."""
        if wanted <= 0 or not errors.any():
            return np.empty(0, np.int64)
        drawn = self.rng.choice(len(errors), 8 * wanted, p=errors / errors.sum())
        # Copies of a point have one error, and a second split towards them would be wasted.
        firsts = np.sort(np.unique(errors[drawn], return_index=True)[1])
        return np.asarray(drawn[firsts[:wanted]])


def _towards(starts: Floats, goals: Floats, share: float, spherical: bool) -> Floats:
    moved = starts + share * (goals - starts)
    if spherical:
        kernels.normalise(moved, 0.0)
    return moved
