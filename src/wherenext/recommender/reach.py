"""Reachable means open at the request's time, and near enough to deliver to its location."""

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
from wherenext.geo import chord_km, distance_km, to_points
from wherenext.recommender.hours import Hours

NOTHING = Selection(np.empty(0, np.int64), inverted=False)
WORD = 64
MOST_REMEMBERED = 512
"""Sets of open places. Hours change at a few hundred moments of the week."""


class Reach:
    """Narrows the selections of a batch by the catalogue's opening hours and delivery ranges, if it has any."""

    def __init__(self, places: Places, leaves: Leaves) -> None:
        self._places, self._leaves = places, leaves
        self._hours = Hours(places) if places.table["opening_hours"].null_count < len(places) else None
        self._range_km = places.numbers("delivery_km")
        self.has_ranges = not np.isnan(self._range_km).all()

    def eligible(self, selections: Sequence[Selection], contexts: Contexts) -> Eligible:
        """Return what is reachable of each selection. A request without a time or a location is not limited by it."""
        if self._hours is None and not self.has_ranges:
            return Eligible(self._leaves, selections)
        listed, marked = [], {}
        lat, lon = contexts.here(self._places)
        situations = zip(selections, contexts.time.tolist(), lat.tolist(), lon.tolist(), strict=True)
        for number, (selection, time, *here) in enumerate(situations):
            rows = selection.places
            if selection.inverted:
                # The places that deliver here are listed. Those without a range are marked, once for all who ask.
                checks_range = self.has_ranges and not np.isnan(here[0])
                marked[number] = self._open_places.at(time, checks_range), rows
                rows = np.setdiff1d(self._may_deliver(*here), rows, assume_unique=True) if checks_range else rows[:0]
            listed.append(Selection(self._reachable(rows, time, *here) if len(rows) else rows, inverted=False))
        return Marked(self._leaves, listed, marked) if marked else Eligible(self._leaves, listed)

    def _reachable(self, rows: Ints, time: int, lat: float, lon: float) -> Ints:
        if self.has_ranges:
            # NaN, for no range or no location, is never too far.
            rows = rows[~(distance_km(lat, lon, self._places.lat[rows], self._places.lon[rows]) > self._range_km[rows])]
        return rows if self._hours is None or time == NO_TIME else rows[self._hours.are_open(rows, time)]

    def _may_deliver(self, lat: float, lon: float) -> Ints:
        here = to_points(lat, lon)
        return np.concatenate([rows[tree.query_ball_point(here, chord)] for rows, tree, chord in self._couriers])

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


class Marks:
    """Some of the places, as a bit for each in the trie's order."""

    def __init__(self, is_marked: Bools) -> None:
        padded = np.append(is_marked, np.zeros(WORD - len(is_marked) % WORD, bool))
        self._words = np.packbits(padded, bitorder="little").view("<u8")
        self._up_to = np.bitwise_count(self._words).cumsum(dtype=np.int32)

    def between(self, starts: Ints, stops: Ints) -> Ints:
        """Return how many of the positions `starts[i]:stops[i]` are marked."""
        word, bit = np.divmod(np.stack([starts, stops]), WORD)
        before = self._up_to[word] - np.bitwise_count(self._words[word] >> bit.astype("u8"))
        return np.asarray(before[1] - before[0])


class OpenPlaces:
    """The places in business and open. A new minute costs a look at each kind of hours, not at each place."""

    def __init__(self, leaves: Leaves, hours: Hours | None, is_unlimited: Bools) -> None:
        order, self._hours = leaves.trie.order, hours
        self._examples, kind = hours.kinds() if hours else (np.zeros(1, np.int64), np.zeros(len(order), np.int64))
        self._kind, self._in_business, self._is_unlimited = kind[order], ~leaves.closed[order], is_unlimited[order]
        self._latest: tuple[int, Bools, bytes] | None = None
        self._remembered: dict[tuple[bytes, bool], Marks] = {}

    def at(self, time: int, unlimited_only: bool) -> Marks:
        latest = self._latest
        if latest is None or latest[0] != time // 60:
            is_open = np.ones(len(self._examples), bool)
            if self._hours and time != NO_TIME:
                is_open = self._hours.are_open(self._examples, time)
            latest = self._latest = time // 60, is_open, np.packbits(is_open).tobytes()
        _, is_open, pattern = latest
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered = {}
        remembered = self._remembered
        if (pattern, unlimited_only) not in remembered:
            marks = is_open[self._kind] & self._in_business
            remembered[pattern, unlimited_only] = Marks(marks & self._is_unlimited if unlimited_only else marks)
        return remembered[pattern, unlimited_only]


class Marked(Eligible):
    """Where much of a catalogue is out of reach, shared bits are far smaller than a list for each request."""

    def __init__(self, leaves: Leaves, selections: Sequence[Selection], marked: dict[int, tuple[Marks, Ints]]) -> None:
        """Beyond its selection, a request in `marked` may have the marked places but for the barred rows."""
        self._trie = leaves.trie
        numbers: dict[Marks | None, int] = {None: 0}
        self._marks_of, barred = np.zeros(len(selections), np.int64), [NOTHING] * len(selections)
        for request, (marks, rows) in marked.items():
            self._marks_of[request] = numbers.setdefault(marks, len(numbers))
            if len(rows):
                at = leaves.position[rows]
                barred[request] = Selection(rows[marks.between(at, at + 1) > 0], inverted=False)
        self._marks = list(numbers)
        self._barred = Eligible(leaves, barred) if any(len(each.places) for each in barred) else None
        super().__init__(leaves, selections)

    def under(self, requests: Ints, nodes: Ints) -> Ints:
        counts = super().under(requests, nodes) - (self._barred.under(requests, nodes) if self._barred else 0)
        numbers, first = self._marks_of[requests], self._trie.first_leaf[nodes]
        last = first + self._trie.size[nodes]
        for start, stop in pairwise(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()):
            if marks := self._marks[numbers[start]]:
                counts[start:stop] += marks.between(first[start:stop], last[start:stop])
        return counts
