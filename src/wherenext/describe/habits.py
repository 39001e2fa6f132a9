"""What the visits say about each user and each place, as arrays. Both kinds of profile are written from these."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array

from wherenext.arrays import Floats, Ints
from wherenext.data.clock import DAY, HOUR, weekday
from wherenext.data.places import Places
from wherenext.data.visits import NO_TIME, NONE, Visits

PARTS_OF_DAY = ("mornings", "lunchtimes", "afternoons", "evenings", "nights")
PART_OF_HOUR = np.repeat([4, 0, 1, 2, 3, 4], [5, 6, 3, 4, 4, 2])
PERIODS = tuple(f"{days} {part}" for days in ("weekday", "weekend") for part in PARTS_OF_DAY)
TASTES = 3
FEWEST_VISITORS = 3
"""The tastes of fewer visitors than this would describe a person rather than a place."""


@dataclass(frozen=True, eq=False)
class Habits:
    """BLCSRec's two stages (§3.1.1) as counts: first each user's tastes, then each place's visitors and times."""

    categories: list[str]
    attendance: csr_array
    """How often each user went to each place [places, users]."""
    periods: Floats
    """Each place's visits in each of `PERIODS`, by weight [places, 10]."""
    visitor_tastes: Ints
    """The other categories that each place's visitors favour most [places, TASTES], padded with NONE."""

    @property
    def visitors(self) -> Ints:
        """How many users went to each place."""
        return np.diff(self.attendance.indptr)

    @classmethod
    def of(cls, places: Places, visits: Visits) -> Self:
        category, names = places.categories
        known = visits.user != NONE
        place, user = visits.place[known], visits.user[known]
        attendance = _tally(place, user, (len(places), len(visits.users)))

        by_category = _tally(user, category[place], (len(visits.users), len(names)))
        # Nearly everyone goes home and to work, so what sets a user apart is a category that fewer people visit.
        rarity = np.log((len(np.unique(user)) + 1) / np.bincount(by_category.indices, minlength=len(names)).clip(1))
        rarity[[name == "" for name in names]] = 0
        by_category.data = np.log1p(by_category.data) * rarity[by_category.indices]
        user_tastes = strongest(by_category, TASTES)

        fans, rank = np.nonzero(user_tastes != NONE)
        votes = csr_array(attendance.sign() @ _tally(fans, user_tastes[fans, rank], by_category.shape))
        votes.data[(votes.indices == np.repeat(category, np.diff(votes.indptr))) | (votes.data < 2)] = 0
        return cls(names, attendance, _count_periods(visits, len(places)), strongest(votes, TASTES))


def _count_periods(visits: Visits, count: int) -> Floats:
    timed = visits.local != NO_TIME
    local = visits.local[timed]
    # The small hours belong to the night before.
    period = (weekday(local - 5 * HOUR) >= 5) * len(PARTS_OF_DAY) + PART_OF_HOUR[local % DAY // HOUR]
    cells = visits.place[timed].astype(np.int64) * len(PERIODS) + period
    return np.asarray(np.bincount(cells, visits.weight[timed], count * len(PERIODS)), float).reshape(count, -1)


def strongest(scores: csr_array, count: int) -> Ints:
    """Return the columns of each row's highest positive scores [N, count], padded with NONE. Ties go to the first."""
    scores = scores.sorted_indices()
    best = np.full((scores.shape[0], count), NONE, np.int32)
    lengths = np.diff(scores.indptr)
    rows = np.flatnonzero(lengths)
    for rank in range(count if len(rows) else 0):
        highest = np.repeat(np.maximum.reduceat(scores.data, scores.indptr[rows]), lengths[rows])
        winners = np.flatnonzero(scores.data == highest)
        first = winners[np.searchsorted(winners, scores.indptr[rows])]
        best[rows, rank] = np.where(scores.data[first] > 0, scores.indices[first], NONE)
        scores.data[first] = 0
    return best


def _tally(rows: Ints, columns: Ints, shape: tuple[int, ...]) -> csr_array:
    return coo_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape).tocsr()
