import numpy as np
import pytest
from towns import places_at

from wherenext.data.read import read_places
from wherenext.describe.grams import count_grams
from wherenext.generators.matching import COVERAGE, ENOUGH_NEARBY, LIGHTEST_GRAM, WEAKEST_MATCH, TextIndex

COUNT = 40_000


@pytest.fixture(scope="module")
def places():
    rng = np.random.default_rng(0)
    names = rng.choice(["noodle house", "corner bakery", "city gym"], COUNT).tolist()
    names[7] = "quixote noodle house"
    return read_places(places_at(38 + rng.random(COUNT), -98 + rng.random(COUNT), name=names))


@pytest.fixture(scope="module")
def index(places):
    return TextIndex(places)


@pytest.mark.parametrize("query", ["noodle", "quixote noodle", "bakery gym", "nodle huose"])
def test_coverage_equals_a_plain_count_over_every_place(places, index, query):
    numbers, names = places.labels("name")
    grams = count_grams([query]).indices
    holds = (count_grams([f"{name} " for name in names])[:, grams].toarray() > 0)[numbers]
    weights = np.log((COUNT + 2) / (holds.sum(axis=0) + 1)) ** 2
    rarest = weights[holds.any(axis=0)].max()
    weights = np.minimum(weights, rarest) * (weights >= LIGHTEST_GRAM * rarest)
    coverage = holds @ weights / weights.sum()
    matches = index.match([query])
    np.testing.assert_array_equal(matches.place, np.flatnonzero(coverage >= WEAKEST_MATCH * coverage.max() ** 2))
    np.testing.assert_allclose(matches.measures[:, COVERAGE], coverage[matches.place], rtol=1e-4)


def test_a_common_query_is_matched_around_each_request_as_it_would_be_everywhere(places, index):
    whole, points = index.match(["noodle"]), places.points[:30]
    near, found_at = index.match_near(["noodle"], np.zeros(len(points), int), points)
    for point, at in zip(points, found_at, strict=True):
        own = slice(near.starts[at], near.starts[at + 1])
        nearest = whole.place[np.argsort(np.linalg.norm(places.points[whole.place] - point, axis=1))[:200]]
        assert ENOUGH_NEARBY <= len(near.place[own]) < len(whole.place) / 2
        assert np.isin(nearest, near.place[own]).all()
        np.testing.assert_array_equal(near.measures[own], whole.measures[np.searchsorted(whole.place, near.place[own])])


def test_a_rare_name_is_found_from_anywhere_and_matched_once_for_all_who_ask(places, index):
    asked = np.array([0, -1, 0, 0])
    matches, found_at = index.match_near(["quixote noodle house"], asked, places.points[100:104])
    assert found_at.tolist() == [0, -1, 0, 0]
    assert places.ids[matches.place[matches.measures[:, COVERAGE].argmax()]] == "p7"
