"""A request's filters, turned into the places that it may be given."""

from functools import cached_property

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.data.places import SEPARATORS, Places
from wherenext.data.request import Request
from wherenext.data.visits import NONE
from wherenext.decode.eligible import EVERYWHERE, Selection
from wherenext.describe.grams import fold
from wherenext.geo import ROUNDING_KM, chord_km, is_within
from wherenext.recommender.groups import Groups, Narrowed
from wherenext.recommender.situate import note_unknown

NOWHERE = np.empty(0, np.int64)


class Filters:
    def __init__(self, places: Places) -> None:
        self._places = places

    def select(self, request: Request, visited: Ints, here: Floats, notes: list[str]) -> Selection:
        """Return the places that pass every filter, for a request at the point `here`, which may be NaN."""
        allowed = None if request.include is None else self._rows(request.include, "include", notes)
        if request.radius_km is not None:
            allowed = self._within(allowed, here, request.radius_km, notes)
        within = {} if request.categories is None else self._of_categories(request.categories, notes)

        barred = self._rows(request.exclude, "exclude", notes) if request.exclude else NOWHERE
        if request.new_only:
            barred = np.union1d(barred, visited)
        if allowed is not None and len(barred):
            allowed = np.setdiff1d(allowed, barred, assume_unique=True)
        places = barred if allowed is None else allowed
        if within:
            return Narrowed(places, allowed is None, within)
        return Selection(places, allowed is None) if allowed is not None or len(barred) else EVERYWHERE

    def _rows(self, ids: list[str], key: str, notes: list[str]) -> Ints:
        rows = self._places.rows(ids)
        note_unknown([ids[index] for index in np.flatnonzero(rows == NONE)], f'places in "{key}"', notes)
        return np.unique(rows[rows != NONE])

    def _within(self, allowed: Ints | None, here: Floats, radius_km: float, notes: list[str]) -> Ints | None:
        if np.isnan(here[0]):
            notes.append('A radius needs a location. Give "lat" and "lon", or a user with a history.')
            return NOWHERE
        if allowed is not None:
            return allowed[is_within(self._places.points[allowed], here, radius_km)]
        tree, chord = self._places.tree, chord_km(radius_km) + ROUNDING_KM
        farthest_corner = np.maximum(tree.maxes - here, here - tree.mins)
        if farthest_corner @ farthest_corner <= chord * chord:
            return None
        return np.array(tree.query_ball_point(here, chord), np.int64)

    def _of_categories(self, names: list[str], notes: list[str]) -> dict[Groups, list[int]]:
        groups, called = self._categories
        note_unknown([name for name in names if fold(name) not in called], "categories", notes)
        return {groups: list({number for name in names for number in called.get(fold(name), ())})}

    @cached_property
    def _categories(self) -> tuple[Groups, dict[str, list[int]]]:
        """The places by category, and the numbers that each folded name, or part of a name, calls for."""
        category, names = self._places.categories
        called: dict[str, list[int]] = {}
        for number, name in enumerate(names):
            for part in {fold(part) for part in (name, *SEPARATORS.split(name))} - {""}:
                called.setdefault(part, []).append(number)
        return Groups(category), called
