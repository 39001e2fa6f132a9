"""The published ways to turn raw check-ins into training rows and test cases."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from wherenext.arrays import Bools, Ints
from wherenext.data.clock import DAY
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.visits import NONE, Visits
from wherenext.errors import InputError
from wherenext.progress import log

TRAIN, VALID, TEST = range(3)
FEWEST_VISITS = 10


@dataclass(frozen=True)
class Protocol:
    cuts: tuple[float, float]
    """The shares of the visits, by time, at which validation and test begin."""
    case: Literal["user", "trajectory"]
    """A case is the last visit of each of these."""
    unseen: Literal["users", "cases", "rows"]
    """What goes for being absent from training: the cases of such users, those of such users or places, or, before
    the cases are chosen, every later row of either."""
    drops_isolated: bool = True
    gives_time: bool = True
    history: int | None = None


PROTOCOLS = {
    "gnpr-sid": Protocol((0.8, 0.8), "user", "users", drops_isolated=False),
    "sthgcn": Protocol((0.8, 0.9), "trajectory", "cases", gives_time=False),
    "llm4poi": Protocol((0.8, 0.9), "trajectory", "rows"),
    "blcsrec": Protocol((0.8, 0.9), "user", "rows", history=50),
}


@dataclass(frozen=True, eq=False)
class Checkins:
    places: Places
    visits: Visits
    is_california: bool = False
    """Gowalla's worldwide log, which is cut to two states, and which STHGCN filters twice."""
    part: Ints | None = None
    """TRAIN, VALID or TEST for each visit, where the publisher has filtered and split them already."""
    trajectory: Ints | None = None


@dataclass(frozen=True, eq=False)
class Split:
    """Tables in the form that `fit` and `evaluate` read. The `case` column of `later` says "valid" or "test"."""

    places: pa.Table
    train: pa.Table
    later: pa.Table
    usual_gap: int
    """The median seconds between a training visit and the one before it in its trajectory."""


def split(checkins: Checkins, protocol: Protocol) -> Split:
    """Apply a protocol, logging what is left after each step."""
    visits = checkins.visits
    rows = _counted("read", visits, np.flatnonzero(visits.user != NONE))
    if checkins.part is None:
        rows, part = _filter_and_cut(checkins, rows, protocol)
    else:
        part = checkins.part
    # Trajectories are found first: dropping an unseen place does not end one.
    trajectory = np.zeros(len(visits), np.int64)
    trajectory[rows] = (
        np.cumsum(_follows_a_break(visits, rows)) if checkins.trajectory is None else checkins.trajectory[rows]
    )
    train = _counted("training rows", visits, rows[part[rows] == TRAIN])
    is_seen = np.isin(visits.user, visits.user[train])
    if protocol.unseen != "users":
        is_seen &= np.isin(visits.place, visits.place[train])
    if protocol.unseen == "rows":
        rows = _counted("without users and places unseen in training", visits, rows[is_seen[rows]])

    case = np.full(len(visits), "", "U5")
    for name, number in [("valid", VALID)] * bool((part[rows] == VALID).any()) + [("test", TEST)]:
        if protocol.case == "user":
            last = _last_of_each(visits.user, rows[part[rows] == number])
        else:  # A trajectory's first visit is never a case.
            last = np.setdiff1d(_last_of_each(trajectory, rows), _last_of_each(trajectory, rows[::-1]))
        case[_counted(f"{name} cases", visits, last[(part[last] == number) & is_seen[last]])] = name

    later = rows[part[rows] != TRAIN]
    gaps = np.diff(visits.time[train])[np.diff(trajectory[train]) == 0]
    return Split(
        checkins.places.table.take(np.unique(visits.place[rows])).drop_columns("zone"),
        _table(checkins, train),
        _table(checkins, later).append_column("case", pa.array(case[later].tolist())),
        int(np.median(gaps)) if len(gaps) else 0,
    )


def restrict(contexts: Contexts, protocol: Protocol, usual_gap: int) -> Contexts:
    """Return the cases with only what the protocol lets a model know."""
    if protocol.history:
        contexts = replace(contexts, start=np.maximum(contexts.start, contexts.stop - protocol.history))
    if not protocol.gives_time:
        trails, last = contexts.trails, contexts.stop - 1
        contexts = replace(contexts, time=trails.time[last] + usual_gap, local=trails.local[last] + usual_gap)
    return contexts


def _filter_and_cut(checkins: Checkins, rows: Ints, protocol: Protocol) -> tuple[Ints, Ints]:
    places, visits = checkins.places, checkins.visits
    if checkins.is_california:
        # The two states are the part of the US Pacific time zone that lies south of Oregon.
        is_inside = (np.array(places.text("zone")) == "America/Los_Angeles") & (places.lat <= 42)
        rows = _counted("in California and Nevada", visits, rows[is_inside[visits.place[rows]]])
    part = np.zeros(len(visits), np.int8)
    for _ in range(2 if checkins.is_california and protocol.drops_isolated else 1):
        for name, column in ("places", visits.place), ("users", visits.user):
            is_common = np.bincount(column[rows])[column[rows]] >= FEWEST_VISITS
            rows = _counted(f"{name} with {FEWEST_VISITS} visits or more", visits, rows[is_common])
        by_time = rows[np.argsort(visits.time[rows], kind="stable")]
        part[by_time] = np.searchsorted([int(len(rows) * cut) for cut in protocol.cuts], np.arange(len(rows)), "right")
        if protocol.drops_isolated:
            starts = _follows_a_break(visits, rows)
            rows = _counted("within 24 h of another visit", visits, rows[~(starts & np.append(starts[1:], True))])
    return rows, part


def _follows_a_break(visits: Visits, rows: Ints) -> Bools:
    """Return which rows are their user's first, or come more than a day after the one before."""
    return np.append(True, (np.diff(visits.user[rows]) != 0) | (np.diff(visits.time[rows]) > DAY))


def _last_of_each(groups: Ints, rows: Ints) -> Ints:
    return rows[::-1][np.unique(groups[rows[::-1]], return_index=True)[1]]


def _counted(step: str, visits: Visits, rows: Ints) -> Ints:
    users, places = len(np.unique(visits.user[rows])), len(np.unique(visits.place[rows]))
    log.info(f"{step:<45}{len(rows):>11,} visits{users:>9,} users{places:>11,} places")
    if not len(rows):
        raise InputError(f'No visit is left after the step "{step}". This log is too small or sparse for the protocol.')
    return rows


def _table(checkins: Checkins, rows: Ints) -> pa.Table:
    visits = checkins.visits
    return pa.table(
        {
            "user_id": pa.array(visits.users).take(visits.user[rows]),
            "place_id": checkins.places.table["place_id"].take(visits.place[rows]),
            "time": pa.array(visits.time[rows], pa.timestamp("s", "UTC")),
        }
    )
