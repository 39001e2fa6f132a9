"""Later visits as test cases. A case's history is every earlier visit of its user, in either log, and never itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from wherenext.arrays import Bools, Ints
from wherenext.config.reading import Reading
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.read import Source, read_cases, read_visits
from wherenext.data.request import MOST_RESULTS
from wherenext.data.visits import NO_TIME, NONE, Visits
from wherenext.errors import InputError
from wherenext.progress import log

if TYPE_CHECKING:
    from wherenext.recommender.model import Recommender

MOST_DOUBLED = 0.1
"""People do check in twice within a minute, but far more seldom than this."""
MOST_EARLY = 0.02
"""A few visits may reach a log late. A random split puts most of its cases before a visit in the model."""


Mark = tuple[str, str]
"""A column, and the value that the cases have in it."""


@dataclass(frozen=True, eq=False)
class Cases:
    contexts: Contexts
    answers: Ints
    groups: Ints
    """Cases of one user, or one search, share a number."""
    is_return: Bools
    """Whether the answer is in the history."""

    def __len__(self) -> int:
        return len(self.answers)

    @classmethod
    def of(cls, known: Visits, later: Visits, is_case: Bools | None = None) -> Self:
        """Return the rows of `later` that are cases, by default all, for a model that was fitted on `known`."""
        is_case = np.ones(len(later), bool) if is_case is None else is_case
        # The visits of users who have no later ones are nobody's history here.
        earlier = known.take(np.isin(known.user, [NONE, *(known.user_numbers.get(user, NONE) for user in later.users)]))
        both, source = earlier.joined(later)
        _check_unseen(both, source >= len(earlier), len(later))
        rows = np.flatnonzero(np.append(np.zeros(len(earlier), bool), is_case)[source])
        _check_later(both, source >= len(earlier), rows)
        known_user = np.array([*(known.user_numbers.get(user, NONE) for user in both.users), NONE], np.int32)
        contexts = Contexts.before(both, rows)

        user, search = both.user[rows].astype(np.int64), both.search[rows].astype(np.int64)
        groups = np.where(user != NONE, 3 * user, np.where(search != NONE, 3 * search + 1, 3 * rows + 2))
        spans = zip(both.place[rows], contexts.start.tolist(), contexts.stop.tolist(), strict=True)
        is_return = np.array([answer in both.place[start:stop] for answer, start, stop in spans], bool)
        return cls(replace(contexts, user=known_user[user]), both.place[rows], groups, is_return)

    @classmethod
    def read(cls, later: Source, places: Places, known: Visits, marked: Mark | None, reading: Reading) -> Self:
        """Return the rows of a table as cases: all of them, or those that are `marked`."""
        if marked is None:
            return cls.of(known, read_visits(later, places, reading))
        if np.shape(marked) != (2,):
            raise InputError(f'"cases" takes a column and a value, such as ("split", "test"), not {marked!r}.')
        return cls.of(known, *read_cases(later, places, *marked, reading))

    def take(self, chosen: Bools) -> Self:
        rows = np.flatnonzero(chosen)
        return type(self)(self.contexts.take(rows), self.answers[rows], self.groups[rows], self.is_return[rows])


def checked_ks(ks: Sequence[int] | None) -> list[int]:
    """Return the distinct list lengths to score, in order."""
    given = [] if ks is None else np.ravel(ks).tolist()
    if not all(isinstance(k, int) and 1 <= k <= MOST_RESULTS for k in given):
        raise InputError(f"Each k must be a whole number between 1 and {MOST_RESULTS:,}.")
    return sorted(set(given))


def check_comparable(models: Mapping[str, "Recommender"]) -> None:
    """Refuse models that cannot be given the same cases."""
    tables = {name: (model.places.ids, model.visits.users, len(model.visits)) for name, model in models.items()}
    first, *others = tables
    for other in others:
        if tables[other] != tables[first]:
            raise InputError(f"{first} and {other} were fitted on different tables. Compare models of the same ones.")


def _check_unseen(both: Visits, is_later: Bools, later: int) -> None:
    """Refuse later visits that are mostly the model's own, since it would be shown each answer."""
    same = (both.user[1:] == both.user[:-1]) & (both.time[1:] == both.time[:-1]) & (both.place[1:] == both.place[:-1])
    is_timed, in_both = both.time[1:] != NO_TIME, same & (is_later[1:] != is_later[:-1])
    # Without times, the same search from the same spot may well be a new one, unless nearly all of them are so.
    same_search = (both.query[1:] == both.query[:-1]) & (both.lat[1:] == both.lat[:-1])
    seen, searched = int((in_both & is_timed).sum()), int((in_both & ~is_timed & same_search).sum())
    if seen > max(0.01 * later, 1) or searched > 0.9 * later:
        raise InputError(
            f"{seen + searched:,} of the {later:,} later visits are already in the model, so it knows their answers.\n"
            "Fit on the earlier visits alone, and evaluate on the rest."
        )
    if seen:
        log.warning("%d of the later visits have the same user, time and place as a visit in the model.", seen)
    doubled = int((same & is_later[1:] & is_later[:-1] & (both.user[1:] != NONE)).sum())
    if doubled > MOST_DOUBLED * later:
        raise InputError(
            f"{doubled:,} of the {later:,} later visits repeat the user, time and place of another, which would give "
            "their answer away.\nDrop the repeated rows, or give the times more precisely."
        )


def _check_later(both: Visits, is_later: Bools, cases: Ints) -> None:
    """Refuse cases that come before their user's visits in the model, since it has learned where they went next."""
    is_fitted, latest = ~is_later & (both.user != NONE), np.full(len(both.users) + 1, NO_TIME)
    np.maximum.at(latest, both.user[is_fitted], both.time[is_fitted])
    early = int((both.time[cases] < latest[both.user[cases]]).sum())
    fault = f"{early:,} of the {len(cases):,} cases are earlier than their user's last visit in the model"
    if early > max(MOST_EARLY * len(cases), 1):
        raise InputError(f"{fault}, so it knows their future.\nSplit the log by time, overall or within each user.")
    if early:
        log.warning(f"{fault}.")
