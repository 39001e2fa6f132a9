"""What a generator knows when it predicts: a batch of requests or log rows, as arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.data.places import Places
from wherenext.data.visits import NONE, Visits


@dataclass(frozen=True, eq=False)
class Contexts:
    """B situations. The history of number `i` is the rows `start[i]:stop[i]` of `trails`, oldest first."""

    trails: Visits
    """Where this is a generator's very own log, the situations are its rows, and are shown nothing that came later."""
    start: Ints
    stop: Ints
    user: Ints
    """Numbers in the model's own log, or NONE."""
    time: Ints
    local: Ints
    lat: Floats
    """NaN where the caller gave no location."""
    lon: Floats
    query: list[str]
    """Empty where there is none."""

    def __len__(self) -> int:
        return len(self.start)

    @classmethod
    def before(cls, visits: Visits, rows: Ints) -> Self:
        """Return the situation just before each of these visits. The answers are `visits.place[rows]`."""
        user, stop = visits.user[rows], np.array(rows, np.int64)
        if (visits.search[rows] != NONE).any():
            # One answer to a search is no history for another.
            stop = visits.first_answers[rows].astype(np.int64)
        return cls(
            trails=visits,
            start=np.where(user == NONE, stop, visits.user_starts[user]),
            stop=stop,
            user=user,
            time=visits.time[rows],
            local=visits.local[rows],
            lat=visits.lat[rows],
            lon=visits.lon[rows],
            query=["" if query == NONE else visits.queries[query] for query in visits.query[rows].tolist()],
        )

    def take(self, rows: Ints) -> Self:
        arrays: dict[str, Any] = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, query=[self.query[row] for row in rows.tolist()], **arrays)

    def last_places(self) -> Ints:
        """Return the place of each history's last visit, or NONE."""
        last = np.full(len(self), NONE, np.int32)
        has_history = self.stop > self.start
        last[has_history] = self.trails.place[self.stop[has_history] - 1]
        return last

    def here(self, places: Places) -> tuple[Floats, Floats]:
        """Return each user's latitude and longitude: as given, else at their last visit, else NaN."""
        last = self.last_places()
        at_last = np.isnan(self.lat) & (last != NONE)
        return np.where(at_last, places.lat[last], self.lat), np.where(at_last, places.lon[last], self.lon)
