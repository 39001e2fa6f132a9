"""The encoder that needs no download: TF-IDF over character n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from wherenext.arrays import Floats, Ints, offsets
from wherenext.describe.grams import BUCKETS, count_grams

MOST_GRAMS = 8192
"""Rarer grams tell few places apart, and each one costs a row of the stored projection."""


@dataclass(frozen=True, eq=False)
class NgramEncoder:
    """Gives each line of a text the same weight, so that a long profile does not drown a short category."""

    buckets: Ints
    """The grams that are kept [G]."""
    rarity: Floats
    """Their inverse document frequencies [G]."""

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        holders = np.bincount(count_grams(texts).indices, minlength=BUCKETS)
        seen = np.flatnonzero(holders)
        buckets = seen[np.argsort(-holders[seen], kind="stable")[:MOST_GRAMS]]
        return cls(buckets.astype(np.int32), np.log((len(texts) + 1) / holders[buckets]).astype(np.float32))

    def encode(self, texts: Sequence[str]) -> csr_array:
        """Return a row of unit length for each text [N, G], or of zeros where no gram is known."""
        lines_of = [text.split("\n") for text in texts]
        # Categories and profiles repeat, so each distinct line is counted once.
        number_of: dict[str, int] = {}
        numbers = np.array([number_of.setdefault(line, len(number_of)) for lines in lines_of for line in lines])
        bounds = offsets(np.array([len(lines) for lines in lines_of]))
        holds = csr_array((np.ones(len(numbers), np.float32), numbers, bounds), shape=(len(texts), len(number_of)))
        counts = count_grams(list(number_of))
        counts.data = np.sqrt(counts.data)
        return _unit_rows(holds @ _unit_rows(counts @ self._weigh_kept_grams))

    @cached_property
    def _weigh_kept_grams(self) -> csr_array:
        columns = np.arange(len(self.buckets), dtype=np.int32)
        return csr_array((self.rarity, (self.buckets, columns)), shape=(BUCKETS, len(self.buckets)))


def _unit_rows(matrix: csr_array) -> csr_array:
    squares = csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    matrix.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(matrix.indptr))
    return matrix
