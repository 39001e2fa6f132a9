"""What a user's own history says about each place in it, and about the moment. One compiled pass for each request."""

import math
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, compiled
from wherenext.data.clock import DAY, HOUR
from wherenext.data.visits import NO_TIME
from wherenext.generators.compact.likeness import SAME_HOUR, alike, is_weekend, minutes_apart, squared_km
from wherenext.generators.compact.situation import Atlas, Situations

LONGEST_HISTORY = 1024
RECENT = 3
FADING = (np.array([0.75, 0.95, 0.99]) ** np.arange(LONGEST_HISTORY)[:, None]).clip(1e-20).astype(np.float32)
"""How much a visit still counts after so many later ones, at three paces. Subnormal numbers would be slow."""


class Habit(IntEnum):
    """Non-negative counts and spans for each remembered place. The network sees their logarithms."""

    # Visits, fading by how many visits or how much time has come since.
    VISITS = 0
    LAST_4_VISITS = auto()
    LAST_20_VISITS = auto()
    LAST_100_VISITS = auto()
    LAST_DAY = auto()
    LAST_WEEK = auto()
    LAST_2_MONTHS = auto()
    TODAY = auto()
    YESTERDAY = auto()
    DAYS = auto()
    # Visits at a time like this one, at the three widths of `SAME_HOUR`.
    HOUR_NARROW = auto()
    HOUR_MEDIUM = auto()
    HOUR_WIDE = auto()
    HOUR_AND_DAY_TYPE_NARROW = auto()
    HOUR_AND_DAY_TYPE_MEDIUM = auto()
    HOUR_AND_DAY_TYPE_WIDE = auto()
    HOUR_AND_WEEKDAY_MEDIUM = auto()
    HOUR_AND_WEEKDAY_WIDE = auto()
    HOUR_LATELY = auto()
    HOUR_OF_LAST_VISIT = auto()
    WEEKDAY = auto()
    DAY_TYPE = auto()
    # Visits that came about as this one would.
    AFTER_LAST = auto()
    AFTER_LAST_LATELY = auto()
    AFTER_LAST_AND_GAP = auto()
    AFTER_LAST_AT_HOUR = auto()
    AFTER_LAST_TWO = auto()
    TWO_AFTER_LAST = auto()
    BEFORE_LAST = auto()
    AFTER_HERE = auto()
    AFTER_HERE_AND_GAP = auto()
    AFTER_CATEGORY = auto()
    AFTER_ITSELF = auto()
    AFTER_GAP = auto()
    AFTER_GAP_AT_HOUR = auto()
    AFTER_LIKE_ABSENCE = auto()
    FIRST_OF_DAY = auto()
    # The latest and the earliest visit.
    IS_LAST = auto()
    IS_SECOND_LAST = auto()
    VISITS_SINCE_LAST = auto()
    HOURS_SINCE_LAST = auto()
    VISITS_SINCE_FIRST = auto()
    DAYS_SINCE_FIRST = auto()


class Summary(IntEnum):
    """The same for the history as a whole."""

    VISITS = 0
    PLACES = auto()
    TODAY = auto()
    THIS_WEEK = auto()
    GAP = auto()
    LIKE_GAPS = auto()
    REPEATS = auto()
    NEW_IN_LAST_4 = auto()
    NEW_IN_LAST_20 = auto()
    FIRST_OF_DAY = auto()


HABITS, SUMMARY = len(Habit), len(Summary)


class Trail(NamedTuple):
    """Visits, with each history oldest first."""

    place: Ints
    time: Ints
    local: Ints
    weight: Floats


class Memory(NamedTuple):
    """The remembered places of a batch. Those of request `i` are `starts[i]:starts[i + 1]`, latest first."""

    starts: Ints
    place: Ints
    habits: Floats
    summary: Floats
    """[requests, SUMMARY]"""
    recent: Ints
    """The last visits' places [requests, RECENT], or −1."""
    gap: Floats
    """Seconds since the last visit."""


@compiled
def recall(
    trail: Trail,
    starts: Ints,
    stops: Ints,
    times: Ints,
    now: Situations,
    atlas: Atlas,
    capacity: int,
    longest_gap: float,
) -> Memory:
    """Read the histories `trail[starts[i]:stops[i]]`. A gap past `longest_gap` counts as that, so habits never fade."""
    place, time, local, weight = trail
    room = np.minimum(stops - starts, capacity).sum()
    bounds = np.zeros(len(starts) + 1, np.int64)
    remembered, habits = np.empty(room, np.int32), np.zeros((room, HABITS), np.float32)
    summary, gaps = np.zeros((len(starts), SUMMARY), np.float32), np.zeros(len(starts), np.float32)
    recent = np.full((len(starts), RECENT), -1, np.int32)

    for request in range(len(starts)):
        first, stop = bounds[request], stops[request]
        rows, count = slice(max(starts[request], stop - LONGEST_HISTORY), stop), 0
        if stop > starts[request] and now.local[request] != NO_TIME:
            for age in range(min(RECENT, stop - starts[request])):
                recent[request, age] = place[stop - 1 - age]
            gaps[request] = min(max(times[request] - time[stop - 1], 0), longest_gap)
            history = Trail(place[rows], time[rows], local[rows], weight[rows])
            own = remembered[first : first + capacity], habits[first : first + capacity], summary[request]
            count = _read_history(history, gaps[request], now.local[request], now.here[request], atlas, own)
        bounds[request + 1] = first + count
    return Memory(bounds, remembered[: bounds[-1]], habits[: bounds[-1]], summary, recent, gaps)


@compiled
def _read_history(
    history: Trail, gap: float, now: int, here: Floats, atlas: Atlas, out: tuple[Ints, Floats, Floats]
) -> int:
    """Fill in one request's places, habits and summary, from the latest visit back. Return how many places."""
    place, time, local, weight = history
    remembered, habits, summary = out
    points, category = atlas.points, atlas.category
    last, today, opens_day = place[-1], now // DAY, local[-1] // DAY != now // DAY
    later_visit, count = np.empty(len(remembered), np.int64), 0

    for age in range(len(place)):
        row, slot = len(place) - 1 - age, 0
        fast, medium, slow = FADING[age, 0], FADING[age, 1], FADING[age, 2]
        elapsed, day, w = gap + time[-1] - time[row], local[row] // DAY, weight[row]
        summary[Summary.TODAY] += day == today
        summary[Summary.THIS_WEEK] += elapsed < 7 * DAY
        while slot < count and remembered[slot] != place[row]:
            slot += 1
        if slot < len(remembered):
            seen, hours = habits[slot], SAME_HOUR[minutes_apart(local[row], now)]
            if slot == count:
                remembered[slot], count = place[row], count + 1
                seen[Habit.VISITS_SINCE_LAST], seen[Habit.HOURS_SINCE_LAST] = age, elapsed / HOUR
                seen[Habit.IS_LAST], seen[Habit.IS_SECOND_LAST] = age == 0, age == 1
                seen[Habit.HOUR_OF_LAST_VISIT], seen[Habit.DAYS] = hours[1], 1
            else:
                absence = time[later_visit[slot]] - time[row]
                seen[Habit.AFTER_LIKE_ABSENCE] += slow * alike(absence, seen[Habit.HOURS_SINCE_LAST] * HOUR)
                seen[Habit.DAYS] += local[later_visit[slot]] // DAY != day
            later_visit[slot] = row
            seen[Habit.VISITS_SINCE_FIRST], seen[Habit.DAYS_SINCE_FIRST] = age, elapsed / DAY

            fortnight = math.exp(np.float32(-min(elapsed / (14 * DAY), 20)))
            seen[Habit.VISITS] += w
            seen[Habit.LAST_4_VISITS] += w * fast
            seen[Habit.LAST_20_VISITS] += w * medium
            seen[Habit.LAST_100_VISITS] += w * slow
            seen[Habit.LAST_DAY] += w * math.exp(np.float32(-min(elapsed / DAY, 30)))
            seen[Habit.LAST_WEEK] += w * fortnight * fortnight
            seen[Habit.LAST_2_MONTHS] += w * math.sqrt(math.sqrt(fortnight))
            seen[Habit.TODAY] += day == today
            seen[Habit.YESTERDAY] += day == today - 1

            same_type, same_day = is_weekend(local[row]) == is_weekend(now), (today - day) % 7 == 0
            for width in range(3):
                seen[Habit.HOUR_NARROW + width] += w * slow * hours[width]
                seen[Habit.HOUR_AND_DAY_TYPE_NARROW + width] += w * slow * hours[width] * same_type
            seen[Habit.HOUR_AND_WEEKDAY_MEDIUM] += w * hours[1] * same_day
            seen[Habit.HOUR_AND_WEEKDAY_WIDE] += w * slow * hours[2] * same_day
            seen[Habit.HOUR_LATELY] += w * fortnight * hours[1]
            seen[Habit.WEEKDAY] += w * same_day
            seen[Habit.DAY_TYPE] += w * slow * same_type

            seen[Habit.BEFORE_LAST] += age > 0 and place[row + 1] == last
            if row > 0:
                previous, like_gap = place[row - 1], alike(time[row] - time[row - 1], gap)
                if previous == last:
                    seen[Habit.AFTER_LAST] += 1
                    seen[Habit.AFTER_LAST_LATELY] += medium
                    seen[Habit.AFTER_LAST_AND_GAP] += like_gap
                    seen[Habit.AFTER_LAST_AT_HOUR] += slow * hours[2]
                    seen[Habit.AFTER_LAST_TWO] += row > 1 and place[row - 2] == place[-2]
                nearness = 1 / (1 + squared_km(points, previous, here) / 0.25)
                seen[Habit.AFTER_HERE] += slow * nearness
                seen[Habit.AFTER_HERE_AND_GAP] += slow * nearness * like_gap
                seen[Habit.AFTER_ITSELF] += previous == place[row]
                seen[Habit.AFTER_GAP] += slow * like_gap
                seen[Habit.AFTER_GAP_AT_HOUR] += slow * like_gap * hours[1]
                seen[Habit.AFTER_CATEGORY] += slow * (category[previous] == category[last])
                seen[Habit.TWO_AFTER_LAST] += slow * (row > 1 and place[row - 2] == last)
                seen[Habit.FIRST_OF_DAY] += slow * (opens_day and local[row - 1] // DAY != day)
                summary[Summary.LIKE_GAPS] += medium * like_gap
                summary[Summary.REPEATS] += medium * (previous == place[row])

    for slot in range(count):
        summary[Summary.NEW_IN_LAST_4] += FADING[int(habits[slot, Habit.VISITS_SINCE_FIRST]), 0]
        summary[Summary.NEW_IN_LAST_20] += FADING[int(habits[slot, Habit.VISITS_SINCE_FIRST]), 1]
    summary[Summary.VISITS], summary[Summary.PLACES] = len(place), count
    summary[Summary.GAP], summary[Summary.FIRST_OF_DAY] = gap / 600, opens_day
    return count
