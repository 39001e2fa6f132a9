"""Adding to the log of visits, and taking people out of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wherenext.arrays import Bools
from wherenext.data.visits import NONE, Visits


def appended(log: Visits, new: Visits) -> Visits:
    """Return both logs as one. A visit that both hold counts as often as in the one that holds it more often."""
    both, source = log.joined(new)
    starts_run = np.arange(len(both)) == 0
    for name, column in both.columns.items():
        if name != "local":  # It follows from the instant, by a zone that an edit may have changed since.
            starts_run[1:] |= (column[1:] != column[:-1]) & ~(np.isnan(column[1:]) & np.isnan(column[:-1]))
    run, is_new = np.cumsum(starts_run) - 1, source >= len(log)
    # The sort is stable, so the old rows of a run come first.
    old_count, new_count = np.bincount(run, ~is_new), np.bincount(run, is_new)
    position = np.arange(len(both)) - np.flatnonzero(starts_run)[run]
    return both.take(position < np.maximum(old_count, new_count)[run])


def rows_of(log: Visits, users: Sequence[str]) -> Bools:
    """Return which visits are these users', counting unsigned answers to their searches."""
    theirs = np.isin(log.user, [log.user_numbers[user] for user in users if user in log.user_numbers])
    return np.asarray(theirs | (log.user == NONE) & (log.search != NONE) & np.isin(log.search, log.search[theirs]))


def without(log: Visits, dropped: Bools) -> Visits:
    """Return the other visits, and no user ID, query or search ID that only the dropped ones had."""
    log = log.take(~dropped)
    for column, names in (("user", "users"), ("query", "queries"), ("search", "searches")):
        used, numbers = np.unique(np.append(NONE, getattr(log, column)), return_inverse=True)
        kept = [getattr(log, names)[number] for number in used[1:].tolist()]
        log = replace(log, **{column: (numbers[1:] - 1).astype(np.int32), names: kept})  # type: ignore[arg-type]
    return log
