"""Filters on whole brands or categories, whose places could make a list as long as the catalogue."""

from dataclasses import dataclass, field

import numpy as np

from wherenext.arrays import Ints, offsets
from wherenext.decode.eligible import Selection


class Groups:
    """The places, by a number that each has."""

    def __init__(self, of_place: Ints) -> None:
        self.of_place = of_place
        self._order, self._starts = np.argsort(of_place), offsets(np.bincount(of_place))

    def members(self, group: int) -> Ints:
        return self._order[self._starts[group] : self._starts[group + 1]]


@dataclass(frozen=True)
class Narrowed(Selection):
    """A selection that keeps to some groups, and out of others."""

    within: dict[Groups, list[int]] = field(default_factory=dict)
    outside: dict[Groups, list[int]] = field(default_factory=dict)

    def passing(self, rows: Ints) -> Ints:
        for chosen, is_barred in ((self.within, False), (self.outside, True)):
            for groups, numbers in chosen.items():
                rows = rows[np.isin(groups.of_place[rows], numbers, invert=is_barred)]
        return rows
