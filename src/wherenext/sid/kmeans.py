"""The one k-means under every tokenizer: Lloyd's passes while first the codebook and then the sample grows."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.progress import track
from wherenext.sid import kernels
from wherenext.sid.workers import BLOCK_ROWS, Workers

Points = Callable[[slice | Ints], Floats]
"""Builds the float32 points of some rows, so that wide ones need never exist all at once."""

CODEBOOK_GROWTH = 1.3
FIRST_ROWS_PER_CODE = 16
MOST_ROWS_PER_CODE = 256
FEWEST_ROWS = 8192
PASSES = 12


def sample_rows(count: int, size: int, rng: np.random.Generator) -> Ints:
    """Return the rows to learn `size` codes from, shuffled so that any first part of them is a sample too."""
    return rng.choice(count, min(count, max(MOST_ROWS_PER_CODE * size, 4 * FEWEST_ROWS)), replace=False)


def schedule(count: int, size: int) -> list[tuple[int, int]]:
    """Return, for each pass, how many rows it reads and how many codes it leaves."""
    first = min(count, max(FIRST_ROWS_PER_CODE * size, FEWEST_ROWS))
    codes = [min(2, size)]
    while codes[-1] < size:
        codes.append(min(ceil(codes[-1] * CODEBOOK_GROWTH), size))
    return [(first, number) for number in codes] + [(round(rows), size) for rows in np.geomspace(first, count, PASSES)]


@dataclass(frozen=True)
class KMeans:
    workers: Workers
    rng: np.random.Generator

    def fit(self, points: Points, count: int, size: int, spherical: bool = False) -> Floats:
        """Return up to `size` centroids of `count` shuffled points: fewer if there are fewer distinct points.

        With `spherical`, points and centroids have length 1, so the nearest centroid has the highest cosine.
        """
        centroids = points(slice(0, 1)).copy()
        passes = schedule(count, size)
        for rows, codes in track(passes, "Clustering", len(passes)) if self.workers.is_large else passes:
            centroids, errors = self.improve(points, rows, centroids, spherical)
            if len(centroids) < codes:
                centroids = np.vstack([centroids, self._draw(points, errors, codes - len(centroids))])
        return centroids

    def improve(self, points: Points, count: int, centroids: Floats, spherical: bool = False) -> tuple[Floats, Floats]:
        """Make one pass. Return the means of the clusters that are not empty, and each point's squared error before."""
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
        means = (sums[members > 0] / members[members > 0, None]).astype(np.float32)
        if spherical:
            kernels.normalise(means, 0.0)
        return means, errors

    def _draw(self, points: Points, errors: Floats, wanted: int) -> Floats:
        """Draw new centroids as k-means++ does, in proportion to squared error. This also revives dead codes."""
        missed = np.flatnonzero(errors)
        if not len(missed):
            return points(slice(0, 1))[:0]
        # The shortest of exponential waiting times are a weighted draw without replacement.
        waits = self.rng.exponential(size=len(missed)) / errors[missed]
        drawn = missed[np.argsort(waits)]
        # Copies of one point have one error, and a second centroid on them would be wasted.
        firsts = np.sort(np.unique(errors[drawn[: 8 * wanted]], return_index=True)[1])
        return points(drawn[firsts[:wanted]])
