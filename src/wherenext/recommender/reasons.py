"""A few words for each result. They are facts that anyone can count in the log, not the network's own account."""

import math
from collections.abc import Iterator

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.data.clock import DAY, HOUR
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.visits import Visits
from wherenext.describe.grams import fold
from wherenext.generators.matching import tidy

SAME_HOUR_SECONDS = HOUR
FEWEST_FOR_A_PATTERN = 2
MATCHED_COLUMNS = ("name", "brand", "category", "address", "description")


class Reasons:
    def __init__(self, places: Places, log: Visits) -> None:
        self._places = places
        self._visits = np.bincount(log.place, minlength=len(places))
        self._category, self._category_names = places.categories

    def of(self, contexts: Contexts, number: int, places: Ints, distances: Floats) -> Iterator[str]:
        """Yield a reason for each result of one of the contexts."""
        span = slice(contexts.start[number], contexts.stop[number])
        history, local = contexts.trails.place[span], contexts.trails.local[span]
        apart = (local - contexts.local[number] + DAY // 2) % DAY - DAY // 2
        at_this_hour = history[np.abs(apart) <= SAME_HOUR_SECONDS]
        after_last = history[1:][history[:-1] == history[-1:]]
        query = tidy(contexts.query[number])

        for place, km in zip(places.tolist(), distances.tolist(), strict=True):
            if visits := int((history == place).sum()):
                habit = _returning(visits, int((at_this_hour == place).sum()), int((after_last == place).sum()))
            else:
                habit = self._new(place, history)
            parts = self._match(place, query), habit, "" if math.isnan(km) else f"{km:,.1f} km"
            yield "; ".join(filter(None, parts))

    def _match(self, place: int, query: str) -> str:
        for column in MATCHED_COLUMNS if query else ():
            if query in fold(self._places.table[column][place].as_py() or ""):
                return f"its {column} matches"
        return ""

    def _new(self, place: int, history: Ints) -> str:
        count, category = self._visits[place], self._category[place]
        popularity = f"{count:,} {'visit' if count == 1 else 'visits'} in all" if count else "no visits yet"
        if not len(history):
            return popularity
        alike, name = int((self._category[history] == category).sum()), self._category_names[category]
        if name and alike >= FEWEST_FOR_A_PATTERN:
            return f"new to you, like your {alike:,} {name} visits"
        return f"new to you, {popularity}"


def _returning(visits: int, at_this_hour: int, after_last: int) -> str:
    visited = f"visited {_times(visits)}"
    if at_this_hour >= FEWEST_FOR_A_PATTERN and 2 * at_this_hour > visits:
        return f"{visited}, usually at this hour"
    if after_last >= FEWEST_FOR_A_PATTERN:
        return f"{visited}, {_times(after_last)} right after your last place"
    return visited


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
