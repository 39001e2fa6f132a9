"""The whole log, indexed so that any statistic can be read as it stood before a given row. No target sees itself."""

from typing import NamedTuple, Self

import numpy as np

from wherenext.arrays import Floats, Ints, compiled, offsets
from wherenext.data.clock import DAY
from wherenext.data.visits import NO_TIME, NONE, Visits
from wherenext.generators.compact.likeness import is_weekend

# The columns of `Crowd.totals`. Four harmonics of the hour of day follow them.
WEIGHT, VISITORS, WEEKEND, REPEATS, HARMONICS = range(5)
# The columns of `Crowd.moves`: who came, from where, and where they went on to, when, and after how long.
VISITOR, CAME_FROM, NEXT_PLACE, NEXT_TICK, NEXT_SECOND, NEXT_GAP, THIRD_PLACE, THIRD_TICK = range(8)
NEVER = np.iinfo(np.int32).max


class Crowd(NamedTuple):
    """The log by user, as it is stored, and again by place. Both are oldest first."""

    place: Ints
    tick: Ints
    """For each row, how many rows are strictly earlier."""
    user_starts: Ints
    place_starts: Ints
    """The visits to place `p` are `place_starts[p]:place_starts[p + 1]` in the arrays below."""
    ticks: Ints
    totals: Floats
    """Running totals for each place."""
    moves: Ints

    @classmethod
    def of(cls, visits: Visits, places: int) -> Self:
        # Rows without a time come first, in a fixed order that has nothing to do with their place.
        untimed = np.flatnonzero(visits.time == NO_TIME)
        moments = visits.time.copy()
        moments[untimed] += np.random.default_rng(0).permutation(len(untimed))
        by_time = np.argsort(moments, kind="stable")
        tick = np.empty(len(visits), np.int32)
        tick[by_time] = np.searchsorted(moments[by_time], moments[by_time])

        rows = by_time[np.argsort(visits.place[by_time], kind="stable")].astype(np.int32)
        place_starts = offsets(np.bincount(visits.place, minlength=places))
        totals = _running_totals(rows, place_starts, visits.place, visits.user, visits.local, visits.weight)
        moves = _moves(rows, visits.place, visits.user, visits.time, visits.local, tick)
        return cls(visits.place, tick, visits.user_starts, place_starts, tick[rows], totals, moves)


@compiled
def harmonics(local: int) -> tuple[float, float, float, float]:
    """Return the time of day as two points on a circle, or zeros if there is no time."""
    if local == NO_TIME:
        return 0.0, 0.0, 0.0, 0.0
    angle = 2 * np.pi * (local % DAY) / DAY
    cos, sin = np.cos(angle), np.sin(angle)
    return cos, sin, cos * cos - sin * sin, 2 * sin * cos


@compiled
def _running_totals(rows: Ints, place_starts: Ints, place: Ints, user: Ints, local: Ints, weight: Floats) -> Floats:
    totals = np.zeros((len(rows), HARMONICS + 4), np.float32)
    last_place_of = np.full(user.max() + 1 if len(user) else 0, -1, np.int32)
    for index, row in enumerate(rows):
        if index > place_starts[place[row]]:
            for column in range(HARMONICS + 4):
                totals[index, column] = totals[index - 1, column]
        totals[index, WEIGHT] += weight[row]
        totals[index, WEEKEND] += local[row] != NO_TIME and is_weekend(local[row])
        for offset, value in enumerate(harmonics(local[row])):
            totals[index, HARMONICS + offset] += value
        if user[row] == NONE:
            totals[index, VISITORS] += 1
        else:
            totals[index, VISITORS] += last_place_of[user[row]] != place[row]
            totals[index, REPEATS] += row > 0 and user[row - 1] == user[row] and place[row - 1] == place[row]
            last_place_of[user[row]] = place[row]
    return totals


@compiled
def _moves(rows: Ints, place: Ints, user: Ints, time: Ints, local: Ints, tick: Ints) -> Ints:
    moves = np.full((len(rows), THIRD_TICK + 1), NEVER, np.int32)
    for index, row in enumerate(rows):
        visitor = moves[index, VISITOR] = user[row]
        moves[index, CAME_FROM] = place[row - 1] if row > 0 and user[row - 1] == visitor else NONE
        if row + 1 < len(user) and user[row + 1] == visitor:
            moves[index, NEXT_PLACE], moves[index, NEXT_TICK] = place[row + 1], tick[row + 1]
            moves[index, NEXT_SECOND] = local[row + 1] % DAY
            moves[index, NEXT_GAP] = min(time[row + 1] - time[row], NEVER)
        if row + 2 < len(user) and user[row + 2] == visitor:
            moves[index, THIRD_PLACE], moves[index, THIRD_TICK] = place[row + 2], tick[row + 2]
    return moves
