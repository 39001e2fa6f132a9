"""Adding to the log of visits, and taking people out of it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from wherenext.arrays import Bools, renumbered, ties
from wherenext.data.visits import NAMES, NONE, Visits


def appended(log: Visits, new: Visits) -> Visits:
    """Return both logs as one. A visit that both hold counts as often as in the one that holds it more often."""
    both, source = log.joined(new)
    # Only a visit with the time and place of its neighbour can be a repeat.
    rows = ties(both.time, both.place)
    starts_run = both.take(rows).starts_run()
    run, is_new = np.cumsum(starts_run) - 1, source[rows] >= len(log)
    # The sort is stable, so the old rows of a run come first.
    old_count, new_count = np.bincount(run, ~is_new), np.bincount(run, is_new)
    position = np.arange(len(rows)) - np.flatnonzero(starts_run)[run]
    repeats = rows[position >= np.maximum(old_count, new_count)[run]]
    return both.take(np.delete(np.arange(len(both)), repeats)) if len(repeats) else both


def rows_of(log: Visits, users: Sequence[str]) -> Bools:
    """Return which visits are these users', counting unsigned answers to their searches."""
    theirs = np.isin(log.user, [log.user_numbers[user] for user in users if user in log.user_numbers])
    return np.asarray(theirs | (log.user == NONE) & (log.search != NONE) & np.isin(log.search, log.search[theirs]))


def without(log: Visits, dropped: Bools) -> Visits:
    """Return the other visits, and no user ID, query or search ID that only the dropped ones had."""
    log = log.take(~dropped)
    for column, names in NAMES.items():
        numbers, is_used = renumbered(getattr(log, column), len(getattr(log, names)))
        kept = list(compress(getattr(log, names), is_used))
        log = replace(log, **{column: numbers, names: kept})  # type: ignore[arg-type]
    return log
