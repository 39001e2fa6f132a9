"""Measures of a ranking against the answers, each with a 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, positions
from wherenext.data.places import Places
from wherenext.decode.ranking import Ranking
from wherenext.geo import EARTH_RADIUS_KM, distance_km

Z_95 = 1.96
SHOWN = 10
"""Distance, spread, category consistency and coverage describe this many places from the top of each list."""


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float | None
    """Half the width of the 95% interval, where one can be had."""


def estimate(values: Floats | Bools, groups: Ints) -> Estimate | None:
    """Return the mean of the values that are not NaN. Cases of one group (a user) are alike, and widen the interval."""
    known = ~np.isnan(values)
    if not known.any():
        return None
    mean = float(values[known].mean())
    _, members = np.unique(groups[known], return_inverse=True)
    deviations = np.bincount(members, values[known] - mean)
    if len(deviations) < 2:
        return Estimate(mean, None)
    variance = (deviations**2).sum() * len(deviations) / (len(deviations) - 1)
    return Estimate(mean, Z_95 * float(np.sqrt(variance) / known.sum()))


def ranks_of(ranking: Ranking, answers: Ints) -> Floats:
    """Return the position of each answer in its list, from 1, or infinity where it is missing."""
    ranks, is_answer = np.full(len(answers), np.inf), ranking.place == answers[ranking.request]
    ranks[ranking.request[is_answer]] = 1 + positions(ranking.request)[is_answer]
    return ranks


def accuracy(ranks: Floats, ks: Sequence[int]) -> dict[str, Floats | Bools]:
    """Return each measure for each case. With one answer for a case, Acc@k is Hit@k."""
    measures: dict[str, Floats | Bools] = {f"Acc@{k}": ranks <= k for k in ks}
    measures |= {f"NDCG@{k}": (ranks <= k) / np.log2(1 + ranks) for k in ks if k >= min(SHOWN, max(ks))}
    return measures | {f"MRR@{max(ks)}": 1 / ranks}


def geography(ranking: Ranking, places: Places, answers: Ints, lat: Floats, lon: Floats) -> dict[str, Floats]:
    """Return each list's mean distance from the user and, as in Pro-GEO's Fig. 9, its extents and its consistency."""
    position = positions(ranking.request)
    top = position < SHOWN
    request, place, position = ranking.request[top], ranking.place[top], position[top]

    def by_case(values: Floats | Bools) -> np.ma.MaskedArray:
        grid = np.full((len(answers), SHOWN), np.nan)
        grid[request, position] = values
        return np.ma.masked_invalid(grid)

    # Measured from the answer, longitudes do not jump at the 180th meridian.
    degrees_east = (places.lon[place] - places.lon[answers[request]] + 180) % 360 - 180
    east_km = EARTH_RADIUS_KM * np.radians(degrees_east) * np.cos(np.radians(places.lat[answers[request]]))
    category, names = places.categories
    is_consistent = np.where(category[place] == category[answers[request]], 1.0, 0.0) if any(names) else np.nan * place
    measures = {
        "km": by_case(distance_km(lat[request], lon[request], places.lat[place], places.lon[place])).mean(axis=1),
        "E–W km": by_case(east_km).ptp(axis=1),
        "N–S km": by_case(EARTH_RADIUS_KM * np.radians(places.lat[place])).ptp(axis=1),
        "same category": by_case(is_consistent).mean(axis=1),
    }
    return {name: values.filled(np.nan) for name, values in measures.items()}


def coverage(ranking: Ranking, places: Places, cases: Bools) -> Estimate:
    """Return the share of the catalogue that is shown to any of these cases."""
    shown = ranking.place[(positions(ranking.request) < SHOWN) & cases[ranking.request]]
    return Estimate(len(np.unique(shown)) / len(places), None)
