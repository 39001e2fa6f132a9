from typing import NamedTuple

import numpy as np
import pytest


class Catalogue(NamedTuple):
    vectors: np.ndarray
    lat: np.ndarray
    lon: np.ndarray

    def part(self, rows):
        return Catalogue(*(array[rows] for array in self))


@pytest.fixture(scope="session")
def kinds():
    return np.arange(1200) % 8


@pytest.fixture(scope="session")
def catalogue(kinds):
    """Eight clear kinds of place, each in four styles, spread evenly over a city of about 20 km."""
    rng = np.random.default_rng(0)
    styles = rng.normal(size=(4, 16))[rng.integers(4, size=len(kinds))]
    vectors = 3 * rng.normal(size=(8, 16))[kinds] + 0.5 * styles + 0.1 * rng.normal(size=styles.shape)
    lat, lon = rng.uniform(40.6, 40.8, len(kinds)), rng.uniform(-74.1, -73.9, len(kinds))
    return Catalogue(vectors.astype(np.float32), lat, lon)
