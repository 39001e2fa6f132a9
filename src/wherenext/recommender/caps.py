"""At most so many results of one brand or category, in a list that is still as long as it can be."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wherenext.arrays import Ints
from wherenext.data.places import Places
from wherenext.data.request import Request
from wherenext.decode.eligible import Selection
from wherenext.decode.ranking import Ranking
from wherenext.describe.grams import fold
from wherenext.recommender.groups import Groups, Narrowed

Search = Callable[[Ints, list[Selection], Ints], Ranking]
"""Ranks some requests of a batch, given their numbers, their selections and how many places each wants."""
SPARE = 4
"""A repeated search asks for this many times the places that are missing."""


@dataclass
class Shortlist:
    """One request's results so far."""

    k: int
    selection: Selection
    caps: dict[Groups, int]
    scores: dict[int, float] = field(default_factory=dict)
    counts: Counter[tuple[Groups, int]] = field(default_factory=Counter)

    def offer(self, place: int, log_score: float) -> None:
        keys = [(groups, int(groups.of_place[place])) for groups in self.caps if groups.of_place[place]]
        if len(self.scores) < self.k and all(self.counts[key] < self.caps[key[0]] for key in keys):
            self.scores[place] = log_score
            self.counts.update(keys)

    def remaining(self) -> Selection:
        """Return the places that could still join."""
        full = {
            groups: [group for (kind, group), count in self.counts.items() if kind is groups and count == cap]
            for groups, cap in self.caps.items()
        }
        selection, join = self.selection, np.union1d if self.selection.inverted else np.setdiff1d
        places = join(selection.places, np.array(list(self.scores), np.int64))
        return Narrowed(places, selection.inverted, selection.within if isinstance(selection, Narrowed) else {}, full)


class Caps:
    def __init__(self, places: Places) -> None:
        self._brands, self._categories = _grouped(places, "brand"), _grouped(places, "category")

    def rank(self, requests: Sequence[Request], selections: list[Selection], search: Search) -> Ranking:
        """Take the best places that fit the caps, and search again without the full groups while a list is short."""
        lists = [
            Shortlist(request.k, selection, self._caps(request))
            for request, selection in zip(requests, selections, strict=True)
        ]
        k = np.array([request.k for request in requests])
        numbers, wanted = np.arange(len(lists)), k
        while len(numbers):
            found = search(numbers, selections, wanted)
            columns = numbers[found.request].tolist(), found.place.tolist(), found.log_score.tolist()
            for number, place, log_score in zip(*columns, strict=True):
                lists[number].offer(place, log_score)
            missing = k[numbers] - [len(lists[number].scores) for number in numbers]
            goes_on = (missing > 0) & (np.bincount(found.request, minlength=len(numbers)) == wanted)
            numbers, wanted = numbers[goes_on], SPARE * missing[goes_on]
            selections = [lists[number].remaining() for number in numbers]

        owners = np.repeat(np.arange(len(lists)), [len(own.scores) for own in lists])
        places = np.array([place for own in lists for place in own.scores], np.int64)
        scores = np.array([score for own in lists for score in own.scores.values()])
        return Ranking.best(owners, places, scores, k, np.arange(len(owners)))

    def _caps(self, request: Request) -> dict[Groups, int]:
        caps = {self._brands: request.max_per_brand, self._categories: request.max_per_category}
        return {groups: cap for groups, cap in caps.items() if cap}


def _grouped(places: Places, column: str) -> Groups:
    """Group by a column, whatever its case and accents. Group 0 is for places without a value, which have no cap."""
    numbers, names = places.labels(column)
    known = {"": 0}
    return Groups(np.array([known.setdefault(fold(name) or name, len(known)) for name in names])[numbers])
