import numpy as np
import pytest

from wherenext.sid import add_suffix, measure

KM_PER_DEGREE = 111.195
CODES = np.array([[0, 0, 0], [0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0]])
LAT, LON = [0, 0, 0, 10, 20], [179, 180, -179, 0, 0]


def test_the_figures_of_a_case_worked_by_hand():
    quality = measure(add_suffix(CODES), LAT, LON, (2, 2, 2), ["bar", "bar", "gym", "gym", ""])
    assert (quality.distinct_ids, quality.largest_collision, quality.codes_used) == (3, 3, (2, 2, 1))
    assert (quality.cur, quality.icr, quality.icr_by_places, quality.purity) == (3 / 8, 2 / 3, 2 / 5, 3 / 4)
    distances = quality.mean_km, quality.p90_km, quality.p95_km
    assert distances == pytest.approx(np.array([2 / 5, 1, 1]) * KM_PER_DEGREE, rel=1e-4)


def test_opq_levels_count_as_ids_but_distances_stay_those_of_three_levels():
    quality = measure(np.column_stack([CODES, range(5), range(5)]), LAT, LON, (2, 2, 2, 5, 5))
    assert quality.mean_km == measure(CODES, LAT, LON, (2, 2, 2)).mean_km
    assert "5 (3 at level 3)" in str(quality)


def test_there_is_no_purity_without_categories():
    assert measure(CODES, LAT, LON, (2, 2, 2), [""] * 5).purity is None
