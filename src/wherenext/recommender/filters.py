"""A request's filters, turned into the places that it may be given."""

import re
from functools import cached_property

import numpy as np

from wherenext.arrays import Ints
from wherenext.data.places import Places
from wherenext.data.request import Request
from wherenext.data.visits import NONE
from wherenext.decode.eligible import EVERYWHERE, Selection
from wherenext.describe.grams import fold
from wherenext.geo import chord_km, distance_km, to_points
from wherenext.recommender.groups import Groups, Narrowed
from wherenext.recommender.situate import note_unknown

NOWHERE = np.empty(0, np.int64)
# A category may be a list or a path: "Bars, Tacos", "Gym / Fitness" or "Dining > Bar".
CATEGORY_PARTS = re.compile("[,;>/|]")


class Filters:
    def __init__(self, places: Places) -> None:
        self._places = places

    def select(self, request: Request, visited: Ints, lat: float, lon: float, notes: list[str]) -> Selection:
        """Return the places that pass every filter. The work grows with the narrowest filter, not the catalogue."""
        allowed = None if request.include is None else self._rows(request.include, "include", notes)
        if request.radius_km is not None:
            allowed = self._within(allowed, lat, lon, request.radius_km, notes)
        within = {} if request.categories is None else self._of_categories(request.categories, notes)

        barred = self._rows(request.exclude, "exclude", notes) if request.exclude else NOWHERE
        if request.new_only:
            barred = np.union1d(barred, visited)
        places = barred if allowed is None else np.setdiff1d(allowed, barred, assume_unique=True)
        if within:
            return Narrowed(places, allowed is None, within)
        return Selection(places, allowed is None) if allowed is not None or len(barred) else EVERYWHERE

    def _rows(self, ids: list[str], key: str, notes: list[str]) -> Ints:
        rows = self._places.rows(ids)
        note_unknown([ids[index] for index in np.flatnonzero(rows == NONE)], f'places in "{key}"', notes)
        return np.unique(rows[rows != NONE])

    def _within(self, allowed: Ints | None, lat: float, lon: float, radius_km: float, notes: list[str]) -> Ints:
        places = self._places
        if np.isnan(lat):
            notes.append('A radius needs a location. Give "lat" and "lon", or a user with a history.')
            return NOWHERE
        if allowed is None:
            # The tree gets a millimetre of slack; the great circle decides.
            allowed = np.array(places.tree.query_ball_point(to_points(lat, lon), chord_km(radius_km) + 1e-6), np.int64)
        return allowed[distance_km(lat, lon, places.lat[allowed], places.lon[allowed]) <= radius_km]

    def _of_categories(self, names: list[str], notes: list[str]) -> dict[Groups, list[int]]:
        groups, called = self._categories
        note_unknown([name for name in names if fold(name) not in called], "categories", notes)
        return {groups: list({number for name in names for number in called.get(fold(name), ())})}

    @cached_property
    def _categories(self) -> tuple[Groups, dict[str, list[int]]]:
        """The places by category, and the numbers that each folded name, or part of a name, calls for."""
        category, names = self._places.labels("category")
        called: dict[str, list[int]] = {}
        for number, name in enumerate(names):
            for part in {fold(part) for part in (name, *CATEGORY_PARTS.split(name))} - {""}:
                called.setdefault(part, []).append(number)
        return Groups(category), called
