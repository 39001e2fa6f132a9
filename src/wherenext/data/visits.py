"""The log of visits, as columns of numbers."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, ties

NONE = -1
"""The number of a missing user, query or search."""
NO_TIME = -(1 << 40)
"""The time of a row that has none. It sorts before every real time."""
NAMES = {"user": "users", "query": "queries", "search": "searches"}
"""The columns that hold positions in a list of names, and that list."""


@dataclass(frozen=True, eq=False)
class Visits:
    """Checked visits in one canonical order, so that each user's history is a slice, oldest first."""

    place: Ints
    """int32 rows of `Places`."""
    user: Ints
    """int32 positions in `users`, or NONE. A row with a user has a time."""
    time: Ints
    """int64 instants, or NO_TIME."""
    local: Ints
    """int64 wall-clock times at the place, or NO_TIME."""
    weight: Floats
    """float32, positive."""
    query: Ints
    """int32 positions in `queries`, or NONE."""
    lat: Floats
    """float64: where the user stood, or NaN."""
    lon: Floats
    search: Ints
    """int32 positions in `searches`, or NONE."""
    users: list[str] = field(default_factory=list)
    """The user IDs, sorted, as `queries` and `searches` are."""
    queries: list[str] = field(default_factory=list)
    searches: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.place)

    @classmethod
    def of(cls, place: Ints, **given: Any) -> Self:
        """Return visits in the given order, with every column that is not given marked as missing."""
        missing: dict[str, np.generic] = {
            "user": np.int32(NONE),
            "time": np.int64(NO_TIME),
            "local": np.int64(NO_TIME),
            "weight": np.float32(1),
            "query": np.int32(NONE),
            "lat": np.float64("nan"),
            "lon": np.float64("nan"),
            "search": np.int32(NONE),
        }
        for name, blank in missing.items():
            given[name] = np.asarray(given[name], blank.dtype) if name in given else np.full(len(place), blank)
        return cls(np.asarray(place, np.int32), **given)

    @property
    def columns(self) -> dict[str, Any]:
        """Every array with one value for each visit, by name."""
        values = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, rows: Ints | Bools) -> Self:
        """Return some of the rows. Users, queries and searches keep their numbers."""
        return replace(self, **{name: column[rows] for name, column in self.columns.items()})

    def starts_run(self) -> Bools:
        """Return which rows differ from the one before."""
        differs: Bools = np.arange(len(self)) == 0
        for name, column in self.columns.items():
            if name != "local":  # It follows from the instant, by a zone that an edit may have changed since.
                differs[1:] |= (column[1:] != column[:-1]) & ~(np.isnan(column[1:]) & np.isnan(column[:-1]))
        return differs

    def canonical_order(self) -> Ints:
        """Return the order by user, time and place. The other columns break ties, so input order never matters."""
        # Two logs that are each in order merge in linear time by one key, which leaves few ties for all eight.
        rough = (self.user.astype(np.int64) << 32) + self.time.clip(0, (1 << 32) - 1)
        order = np.argsort(rough, kind="stable")
        tied = ties(rough[order])
        rows = order[tied]
        keys = self.user, self.time, self.place, self.query, self.lat, self.lon, self.search, self.weight
        order[tied] = rows[np.lexsort([key[rows] for key in reversed(keys)])]
        return order

    @cached_property
    def user_starts(self) -> Ints:
        """The rows of user `u` are `user_starts[u]:user_starts[u + 1]`."""
        return np.searchsorted(self.user, np.arange(len(self.users) + 1))

    @cached_property
    def first_answers(self) -> Ints:
        """For each row, the first that has its user and its search. A row of no search is its own."""
        firsts, rows = np.arange(len(self)), np.flatnonzero(self.search != NONE)
        pairs = (self.user[rows].astype(np.int64) << 32) + self.search[rows]
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        firsts[rows] = rows[first[pair]]
        return firsts

    @cached_property
    def user_numbers(self) -> dict[str, int]:
        return {user: number for number, user in enumerate(self.users)}

    def joined(self, other: "Visits") -> tuple["Visits", Ints]:
        """Return both logs as one, and where each of its rows came from: `other`'s rows count on from `len(self)`."""
        theirs = other.columns
        columns: dict[str, Any] = {name: np.append(column, theirs[name]) for name, column in self.columns.items()}
        for column, names in NAMES.items():
            columns[names] = sorted({*getattr(self, names), *getattr(other, names)})
            number_of = {name: number for number, name in enumerate(columns[names])}
            columns[column] = np.concatenate(
                [
                    np.array([*map(number_of.get, getattr(log, names)), NONE], np.int32)[getattr(log, column)]
                    for log in (self, other)
                ]
            )
        both = Visits(**columns)
        order = both.canonical_order()
        return both.take(order), order
