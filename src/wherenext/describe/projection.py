"""Centring and reducing vectors, so that every encoder hands the tokenizer the same kind of input."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from wherenext.arrays import Floats

POWER_STEPS = 2
SPARE_DIRECTIONS = 16
NOISE = 1e-6
"""A direction with less than this share of the strongest one's variance holds only rounding."""


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear map from an encoder's F features onto D orthonormal directions. D is even."""

    directions: Floats
    """float32 [F, D]. The last may be zero, to make D even."""
    centre: Floats
    """float32 [D]: where the mean text lands. It is taken off every place's vector."""

    @classmethod
    def fit(cls, rows: Floats | csr_array, dimensions: int, rng: np.random.Generator) -> Self:
        """Return the principal directions of `rows` [N, F]. Rows that are narrow enough are only centred."""
        mean = np.asarray(rows.mean(axis=0, dtype=np.float64), np.float32)
        if len(mean) <= dimensions:
            directions = cls.keep(len(mean)).directions
        else:
            directions = _even(_principal_directions(rows, mean, dimensions, rng))
        return cls(directions, mean @ directions)

    @classmethod
    def keep(cls, features: int) -> Self:
        """Return the map that changes nothing."""
        directions = _even(np.eye(features))
        return cls(directions, np.zeros(directions.shape[1], np.float32))


def _even(directions: Floats) -> Floats:
    count = directions.shape[1]
    return np.ascontiguousarray(np.pad(directions, ((0, 0), (0, count % 2 if count else 2))), np.float32)


def _principal_directions(rows: Floats | csr_array, mean: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Randomised subspace iteration. The mean is taken off inside each product, so sparse rows stay sparse."""

    def spread_along(basis: Floats) -> Floats:
        return np.asarray(rows @ basis - mean @ basis)

    width = min(count + SPARE_DIRECTIONS, *rows.shape)
    basis: Floats = rng.standard_normal((len(mean), width), np.float32)
    for _ in range(POWER_STEPS + 1):
        spread = spread_along(basis)
        basis = np.linalg.qr(rows.T @ spread - np.outer(mean, spread.sum(axis=0))).Q
    spread = spread_along(basis).astype(np.float64)
    variances, turns = np.linalg.eigh(spread.T @ spread)
    strongest = np.flatnonzero(variances > NOISE * variances[-1])[::-1][:count]
    return np.asarray(basis @ turns[:, strongest], np.float32)
