"""Reachable means open at the request's time, and near enough to deliver to its location."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from wherenext.arrays import Bools, Ints
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.visits import NO_TIME
from wherenext.decode.eligible import Eligible, Leaves, Selection
from wherenext.geo import chord_km, distance_km, to_points
from wherenext.recommender.hours import Hours

NOTHING = Selection(np.empty(0, np.int64), inverted=False)
WORD = 64


class Reach:
    """Narrows the selections of a batch by the catalogue's opening hours and delivery ranges, if it has any."""

    def __init__(self, places: Places, leaves: Leaves) -> None:
        self._places, self._leaves = places, leaves
        self._hours = Hours(places) if places.table["opening_hours"].null_count < len(places) else None
        self._range_km = places.numbers("delivery_km")
        self._ranged = np.flatnonzero(~np.isnan(self._range_km))
        self._ranged_tree: cKDTree[Any] = cKDTree(places.points[self._ranged])
        self._longest_chord = chord_km(self._range_km[self._ranged].max(initial=0)) + 1e-6
        self._unlimited = np.isnan(self._range_km)[leaves.trie.order]
        self._latest_open: tuple[int, Bools] | None = None

    @property
    def has_ranges(self) -> bool:
        return len(self._ranged) > 0

    def eligible(self, selections: Sequence[Selection], contexts: Contexts) -> Eligible:
        """Return what is reachable of each selection. A request without a time or a location is not limited by it."""
        if self._hours is None and not self.has_ranges:
            return Eligible(self._leaves, selections)
        listed, marked = list(selections), {}
        lat, lon = contexts.here(self._places)
        situations = zip(selections, contexts.time.tolist(), lat.tolist(), lon.tolist(), strict=True)
        for number, (selection, time, *here) in enumerate(situations):
            if not selection.inverted:
                listed[number] = Selection(self._reachable(selection.places, time, *here), inverted=False)
            elif len(self._ranged) == len(self._places) and not np.isnan(here[0]):
                rows = np.setdiff1d(self._may_deliver(*here), selection.places, assume_unique=True)
                listed[number] = Selection(self._reachable(rows, time, *here), inverted=False)
            else:
                listed[number], marked[number] = NOTHING, self._marks(selection.places, time, *here)
        return Marked(self._leaves, listed, marked) if marked else Eligible(self._leaves, listed)

    def _reachable(self, rows: Ints, time: int, lat: float, lon: float) -> Ints:
        if self.has_ranges:
            rows = self._in_range(rows, lat, lon)
        return rows if self._hours is None or time == NO_TIME else rows[self._hours.are_open(rows, time)]

    def _in_range(self, rows: Ints, lat: float, lon: float) -> Ints:
        # NaN, for no range or no location, is never too far.
        return rows[~(distance_km(lat, lon, self._places.lat[rows], self._places.lon[rows]) > self._range_km[rows])]

    def _may_deliver(self, lat: float, lon: float) -> Ints:
        near = self._ranged_tree.query_ball_point(to_points(lat, lon), self._longest_chord)
        return self._ranged[np.array(near, np.int64)]

    def _marks(self, barred: Ints, time: int, lat: float, lon: float) -> Ints:
        """Return a bit for each place in the trie's order, set if it is reachable and not barred."""
        position, marks = self._leaves.position, self._open_at(time).copy()
        if self.has_ranges and not np.isnan(lat):
            in_range = self._unlimited.copy()
            in_range[position[self._in_range(self._may_deliver(lat, lon), lat, lon)]] = True
            marks &= in_range
        marks[position[barred]] = False
        return np.packbits(marks, bitorder="little")

    def _open_at(self, time: int) -> Bools:
        """Return, in the trie's order, the places in business and open. A server asks about one minute many times."""
        latest, order = self._latest_open, self._leaves.trie.order
        if latest is None or latest[0] != time // 60:
            is_open = ~self._leaves.closed[order]
            if self._hours and time != NO_TIME:
                is_open &= self._hours.are_open(order, time)
            latest = self._latest_open = time // 60, is_open
        return latest[1]


class Marked(Eligible):
    """Where much of a catalogue is out of reach, a bit for each place is far smaller than a list of them."""

    def __init__(self, leaves: Leaves, selections: Sequence[Selection], marks: dict[int, Ints]) -> None:
        """The requests with `marks` have empty selections."""
        self._trie = leaves.trie
        # The first row stays empty, for the other requests.
        self._row = np.zeros(len(selections), np.int64)
        self._row[list(marks)] = 1 + np.arange(len(marks))
        self._words = np.zeros((1 + len(marks), len(leaves.position) // WORD + 1), "<u8")
        for words, own in zip(self._words[1:], marks.values(), strict=True):
            words.view(np.uint8)[: len(own)] = own
        self._marks_up_to = np.bitwise_count(self._words).cumsum(axis=1, dtype=np.int32)
        super().__init__(leaves, selections)

    def under(self, requests: Ints, nodes: Ints) -> Ints:
        rows, first = self._row[requests], self._trie.first_leaf[nodes]
        marked = self._before(rows, first + self._trie.size[nodes]) - self._before(rows, first)
        return super().under(requests, nodes) + marked

    def _before(self, rows: Ints, positions: Ints) -> Ints:
        word, bit = np.divmod(positions, WORD)
        return np.asarray(self._marks_up_to[rows, word] - np.bitwise_count(self._words[rows, word] >> bit.astype("u8")))
