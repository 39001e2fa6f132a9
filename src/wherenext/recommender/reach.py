"""Reachable means open at the request's time, and near enough to deliver to its location."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from wherenext.arrays import Bools, Floats, Ints
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.visits import NO_TIME
from wherenext.decode.eligible import Eligible, Leaves, Selection
from wherenext.decode.marks import Marked, Marks, Patch
from wherenext.geo import chord_km, is_within, to_points
from wherenext.recommender.groups import Groups, Narrowed
from wherenext.recommender.hours import Hours

MOST_REMEMBERED = 512
"""Sets of open places. Hours change at a few hundred moments of the week."""


class Reach:
    """Narrows the selections of a batch by the catalogue's opening hours and delivery ranges, if it has any."""

    def __init__(self, places: Places, leaves: Leaves) -> None:
        self._places, self._leaves = places, leaves
        self._hours = Hours(places) if places.table["opening_hours"].null_count < len(places) else None
        self._range_km = places.numbers("delivery_km")
        self.has_ranges = not np.isnan(self._range_km).all()
        self._patches: dict[tuple[Groups, int], Patch] = {}

    def eligible(self, selections: Sequence[Selection], contexts: Contexts) -> Eligible:
        """Return what is reachable of each selection. A request without a time or a location is not limited by it."""
        if self._hours is None and not self.has_ranges and not any(isinstance(each, Narrowed) for each in selections):
            return Eligible(self._leaves, selections)
        listed, marked = [], {}
        points = to_points(*contexts.here(self._places))
        for number, (selection, time, here) in enumerate(zip(selections, contexts.time.tolist(), points, strict=True)):
            rows = selection.places
            if selection.inverted:
                # The places that deliver here are listed. Those without a range are marked, once for all who ask.
                checks_range = self.has_ranges and not math.isnan(here[0])
                marked[number] = self._narrowed(self._open_places.at(time, checks_range), selection), rows
                near = self._may_deliver(here) if checks_range else rows[:0]
                rows = np.setdiff1d(near, rows, assume_unique=True) if len(rows) else near
            listed.append(selection.passing(rows) if isinstance(selection, Narrowed) else rows)
        reachable = [Selection(rows, inverted=False) for rows in self._reachable(listed, contexts.time, points)]
        return Marked(self._leaves, reachable, marked) if marked else Eligible(self._leaves, reachable)

    def _reachable(self, listed: list[Ints], times: Ints, points: Floats) -> list[Ints]:
        rows, owner = np.concatenate(listed), np.arange(len(listed)).repeat([len(own) for own in listed])
        keep = np.ones(len(rows), bool)
        if self.has_ranges:
            at = (~np.isnan(self._range_km[rows])).nonzero()[0]
            keep[at] = is_within(
                self._places.points.take(rows[at], 0), points.take(owner[at], 0), self._range_km[rows[at]]
            )
        if self._hours:
            at = (keep & (times != NO_TIME)[owner]).nonzero()[0]
            keep[at] = self._hours.are_open(rows[at], times[owner[at]])
        rows, bounds = rows[keep], owner[keep].searchsorted(np.arange(len(listed) + 1))
        return [rows[start:stop] for start, stop in pairwise(bounds.tolist())]

    def _narrowed(self, marks: Marks, selection: Selection) -> Marks:
        if isinstance(selection, Narrowed):
            for chosen, inside in ((selection.within, True), (selection.outside, False)):
                for groups, numbers in chosen.items():
                    marks = marks.narrowed((self._patch(groups, number) for number in numbers), inside)
        return marks

    def _patch(self, groups: Groups, number: int) -> Patch:
        if (groups, number) not in self._patches:
            self._patches[groups, number] = Patch.of(self._leaves.position[groups.members(number)])
        return self._patches[groups, number]

    def _may_deliver(self, here: Floats) -> Ints:
        near = [rows[np.array(tree.query_ball_point(here, chord), np.int64)] for rows, tree, chord in self._couriers]
        return np.concatenate(near)

    @cached_property
    def _couriers(self) -> list[tuple[Ints, "cKDTree[Any]", Floats]]:
        """The places by the order of their range, so that one that ships nationwide does not widen every search."""
        order = np.floor(np.log10(self._range_km.clip(min=1)))
        tiers = (np.flatnonzero(order == value) for value in np.unique(order[~np.isnan(order)]))
        points, ranges = self._places.points, self._range_km
        return [(rows, cKDTree(points[rows]), chord_km(ranges[rows].max()) + 1e-6) for rows in tiers]

    @cached_property
    def _open_places(self) -> "OpenPlaces":
        return OpenPlaces(self._leaves, self._hours, np.isnan(self._range_km))


class OpenPlaces:
    """The places in business and open. A new minute costs a look at each kind of hours, not at each place."""

    def __init__(self, leaves: Leaves, hours: Hours | None, is_unlimited: Bools) -> None:
        order, self._hours = leaves.trie.order, hours
        all_alike: tuple[Ints, Ints] = np.zeros(1, np.int64), np.zeros(len(order), np.int64)
        self._examples, kind = hours.kinds() if hours else all_alike
        self._kind, self._in_business, self._is_unlimited = kind[order], ~leaves.closed[order], is_unlimited[order]
        self._latest: tuple[int, Bools, bytes] | None = None
        self._remembered: dict[tuple[bytes, bool], Marks] = {}

    def at(self, time: int, unlimited_only: bool) -> Marks:
        latest = self._latest
        if latest is None or latest[0] != time // 60:
            is_open = np.ones(len(self._examples), bool)
            if self._hours and time != NO_TIME:
                is_open = self._hours.are_open(self._examples, np.full(len(self._examples), time))
            latest = self._latest = time // 60, is_open, np.packbits(is_open).tobytes()
        _, is_open, pattern = latest
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered = {}
        remembered = self._remembered
        if (pattern, unlimited_only) not in remembered:
            marks = is_open[self._kind] & self._in_business
            remembered[pattern, unlimited_only] = Marks.of(marks & self._is_unlimited if unlimited_only else marks)
        return remembered[pattern, unlimited_only]
