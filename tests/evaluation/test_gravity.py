import numpy as np
import pytest

from wherenext.evaluation.gravity import SOFTENING_KM2, Gravity


@pytest.mark.parametrize("count", [1, 40, 5000])
def test_the_strongest_places_are_those_of_scoring_them_all(count):
    rng = np.random.default_rng(0)
    # On a grid, many places tie.
    points, popularity = rng.integers(30, size=(2000, 3)) / 2, rng.zipf(1.6, 2000) - 1
    gravity = Gravity(points, popularity)
    for here in (points[0], rng.uniform(0, 15, 3), np.full(3, 4000.0)):
        pulls = popularity / (SOFTENING_KM2 + ((points - here) ** 2).sum(axis=1))
        expected = np.flatnonzero((pulls > 0) & (pulls >= np.sort(pulls)[-count:][0]))
        places, found = gravity.strongest(here, count)
        assert places.tolist() == expected.tolist()
        assert found == pytest.approx(pulls[expected])


def test_nothing_pulls_when_every_place_is_closed():
    assert len(Gravity(np.zeros((3, 3)), np.zeros(3, int)).strongest(np.ones(3), 2)[0]) == 0
