"""The arrays that a tokenizer is given, checked once and then read block by block."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wherenext.arrays import Floats, Ints
from wherenext.errors import InputError

LARGEST_VALUE = 1e12
"""Squares of larger values come too near the limit of float32."""


@dataclass(frozen=True, eq=False)
class Inputs:
    vectors: Floats
    """[N, M], of any type of number, and perhaps mapped from a file."""
    lat: Floats
    lon: Floats

    @classmethod
    def check(cls, vectors: ArrayLike, lat: ArrayLike | None, lon: ArrayLike | None) -> Self:
        vectors = np.asarray(vectors)
        if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "fiu":
            raise InputError(
                f"The vectors must be a table of numbers with one row for each place, "
                f"but they have shape {vectors.shape} and type {vectors.dtype}."
            )
        return cls(vectors, _degrees("lat", lat, 90, len(vectors)), _degrees("lon", lon, 180, len(vectors)))

    def __len__(self) -> int:
        return len(self.vectors)

    def read(self, rows: slice | Ints) -> Floats:
        """Return a float32 copy of some vectors, with a zero added to an odd width: rotation and OPQ need halves."""
        block = self.vectors[rows]
        if not -LARGEST_VALUE < float(block.min()) <= float(block.max()) < LARGEST_VALUE:
            bad = np.arange(len(self))[rows][~(np.abs(block.astype(np.float64)) < LARGEST_VALUE).all(axis=1)]
            raise InputError(
                f"The vector at index {bad[0]:,} holds NaN, infinity or a value beyond ±{LARGEST_VALUE:g}. "
                "Embed that place again, or leave it out."
            )
        width = block.shape[1]
        copy = np.empty((len(block), width + width % 2), np.float32)
        copy[:, :width], copy[:, width:] = block, 0
        return copy


def _degrees(name: str, values: ArrayLike | None, limit: int, count: int) -> Floats:
    if values is None:
        return np.broadcast_to(0.0, count)
    degrees = np.asarray(values, np.float64)
    if degrees.shape != (count,):
        raise InputError(f'"{name}" must hold one number for each of the {count:,} vectors, not shape {degrees.shape}.')
    if len(bad := np.flatnonzero(~(np.abs(degrees) <= limit))):
        raise InputError(
            f'"{name}" must lie between -{limit} and {limit} degrees, but {len(bad):,} values do not '
            f"(index {bad[0]:,}: {degrees[bad[0]]:g}). The order of the arguments is vectors, lat, lon."
        )
    return degrees
