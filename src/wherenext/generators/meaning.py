"""Matching a query to places by what it means."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from wherenext.arrays import Floats

MOST_REMEMBERED = 100_000


class Meaning:
    """A neural encoder, and its vector [N, M] for each place."""

    def __init__(self, encode: Callable[[list[str]], Floats], vectors: Floats) -> None:
        self._encode, self.vectors = encode, vectors
        self._remembered: dict[str, Floats] = {}

    def embed_queries(self, queries: list[str]) -> Floats:
        """Return each query's vector. Queries repeat, and the encoder costs far more than the rest of a request."""
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered = {}
        remembered = self._remembered
        if new := [query for query in dict.fromkeys(queries) if query not in remembered]:
            remembered.update(zip(new, self._encode(new), strict=True))
        return np.stack([remembered[query] for query in queries])

    def cosines(self, query: Floats) -> Floats:
        """Return a query vector's product with each place's vector, scaled to length 1 [N]."""
        return np.asarray(self.vectors @ query / self._lengths)

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.vectors, axis=1).clip(1e-12))
