"""Places of one brand or category, which a cap bars together."""

from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Ints, offsets
from wherenext.data.places import Places
from wherenext.decode.eligible import Selection
from wherenext.describe.grams import fold


class Groups:
    """The places that share a value of one column, whatever its case and accents."""

    def __init__(self, places: Places, column: str) -> None:
        numbers, names = places.labels(column)
        known = {"": 0}
        merged = [known.setdefault(fold(name) or name, len(known)) for name in names]
        self.of_place: Ints = np.array(merged)[numbers]
        """Group 0 is for places without a value, which are never capped."""
        self._order, self._starts = np.argsort(self.of_place), offsets(np.bincount(self.of_place))

    def members(self, group: int) -> Ints:
        return self._order[self._starts[group] : self._starts[group + 1]]


Full = dict[Groups, list[int]]
"""The groups that have reached their caps."""


@dataclass(frozen=True)
class Outside(Selection):
    """An inverted selection that also leaves out whole groups. Listing their places could take most of a catalogue."""

    full: Full


def outside(full: Full, rows: Ints) -> Ints:
    for groups, numbers in full.items():
        rows = rows[~np.isin(groups.of_place[rows], numbers)]
    return rows
