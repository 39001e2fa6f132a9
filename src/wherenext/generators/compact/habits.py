"""What a user's own history says about each place in it, and about the moment. One compiled pass for each request."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, compiled
from wherenext.data.clock import DAY, HOUR
from wherenext.data.visits import NO_TIME

LONGEST_HISTORY = 1024
HABITS = 44
"""Non-negative counts and spans for each remembered place. The network sees their logarithms."""
SUMMARY = 10
RECENT = 3

# The two habits that also say where the user tends to be.
LATELY, AT_THIS_HOUR = 3, 9

_HOURS_APART = np.minimum(np.arange(1440), 1440 - np.arange(1440)) / 60
SAME_HOUR = np.exp(-0.5 * (_HOURS_APART[:, None] / np.array([0.3, 1.0, 3.0])) ** 2).astype(np.float32)
"""How alike two times of day are [minutes apart, 3 widths]."""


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
def alike(span: float, other: float) -> float:
    """Return 1 for equal spans of seconds, falling towards 0 as their ratio grows."""
    ratio = (min(span, other) + 300) / (max(span, other) + 300)
    return ratio * ratio


@compiled
def minutes_apart(local: int, other: int) -> int:
    return abs(local % DAY - other % DAY) // 60


@compiled
def is_weekend(local: int) -> bool:
    return (local // DAY + 3) % 7 >= 5


@compiled
def squared_km(points: Floats, place: int, point: Floats) -> float:
    x, y, z = points[place, 0] - point[0], points[place, 1] - point[1], points[place, 2] - point[2]
    return float(x * x + y * y + z * z)


@compiled
def recall(
    trail: tuple[Ints, Ints, Ints, Floats],
    requests: tuple[Ints, Ints, Ints, Ints, Floats],
    points: Floats,
    category: Ints,
    capacity: int,
    longest_gap: float,
) -> tuple[Ints, Ints, Floats, Floats, Ints, Floats]:
    """Return the fields of `Memory`.

    `trail` is the visits' place, time, local time and weight; `requests` is each history's start and stop, and the
    request's time, local time and point in space. A gap past `longest_gap` counts as that long, so habits never fade.
    """
    place, time, local, weight = trail
    starts, stops, now, local_now, here = requests
    room = np.minimum(stops - starts, capacity).sum()
    bounds = np.zeros(len(starts) + 1, np.int64)
    remembered, habits = np.empty(room, np.int32), np.empty((room, HABITS), np.float32)
    summary, gaps = np.zeros((len(starts), SUMMARY), np.float32), np.zeros(len(starts), np.float32)
    recent = np.full((len(starts), RECENT), -1, np.int32)
    later_visit = np.empty(capacity, np.int64)

    for request in range(len(starts)):
        first, stop = bounds[request], stops[request]
        start, count = max(starts[request], stop - LONGEST_HISTORY), 0
        bounds[request + 1] = first
        if stop == start or local_now[request] == NO_TIME:
            continue
        for age in range(min(RECENT, stop - start)):
            recent[request, age] = place[stop - 1 - age]
        last, before_last = recent[request, 0], recent[request, 1]
        gap = gaps[request] = min(max(now[request] - time[stop - 1], 0), longest_gap)
        today, weekend = local_now[request] // DAY, is_weekend(local_now[request])
        opens_day = local[stop - 1] // DAY != today
        fast = medium = slow = 1.0

        for row in range(stop - 1, start - 1, -1):
            age, elapsed = stop - 1 - row, gap + time[stop - 1] - time[row]
            slot = 0
            while slot < count and remembered[first + slot] != place[row]:
                slot += 1
            day = local[row] // DAY
            summary[request, 0] += day == today
            summary[request, 1] += elapsed < 7 * DAY
            if slot < capacity:
                seen = habits[first + slot]
                hours = SAME_HOUR[minutes_apart(local[row], local_now[request])]
                w = weight[row]
                if slot == count:
                    count += 1
                    remembered[first + slot] = place[row]
                    seen[:] = 0
                    seen[31], seen[32], seen[35], seen[37], seen[40] = age, elapsed / HOUR, age == 0, age == 1, hours[1]
                    seen[42] = 1
                else:
                    # Do this place's earlier returns come after a wait like the present one?
                    seen[39] += slow * alike(time[later_visit[slot]] - time[row], seen[32] * HOUR)
                    seen[42] += local[later_visit[slot]] // DAY != day
                later_visit[slot] = row

                fortnight = math.exp(-elapsed / (14 * DAY))
                same_type, same_day = is_weekend(local[row]) == weekend, (today - day) % 7 == 0
                seen[0] += w
                seen[1] += w * fast
                seen[2] += w * medium
                seen[LATELY] += w * slow
                seen[4] += w * math.exp(-elapsed / DAY)
                seen[5] += w * fortnight * fortnight
                seen[6] += w * math.exp(-elapsed / (60 * DAY))
                for width in range(3):
                    seen[7 + width] += w * slow * hours[width]
                    seen[10 + width] += w * slow * hours[width] * same_type
                seen[13] += w * hours[1] * same_day
                seen[14] += w * hours[2] * same_day * slow
                seen[15] += w * same_day
                seen[16] += w * hours[1] * fortnight
                seen[17] += w * same_type * slow
                seen[33], seen[34] = elapsed / DAY, age
                seen[36] += day == today
                seen[41] += day == today - 1

                if row > start:
                    previous, like_gap = place[row - 1], alike(time[row] - time[row - 1], gap)
                    if previous == last:
                        seen[18] += 1
                        seen[19] += medium
                        seen[20] += like_gap
                        seen[21] += hours[2] * slow
                        seen[22] += row > start + 1 and place[row - 2] == before_last
                    nearness = 1 / (1 + squared_km(points, previous, here[request]) / 0.25)
                    seen[23] += slow * nearness
                    seen[43] += slow * nearness * like_gap
                    seen[25] += previous == place[row]
                    seen[26] += slow * like_gap
                    seen[27] += slow * (category[previous] == category[last])
                    seen[28] += slow * (row > start + 1 and place[row - 2] == last)
                    seen[29] += slow * like_gap * hours[1]
                    seen[30] += slow * (opens_day and local[row - 1] // DAY != day)
                    summary[request, 2] += medium * like_gap
                    summary[request, 3] += medium * (previous == place[row])
                seen[24] += age > 0 and place[row + 1] == last
            fast, medium, slow = 0.75 * fast, 0.95 * medium, 0.99 * slow

        bounds[request + 1] = first + count
        for slot in range(first, first + count):
            # How many of the latest visits were first visits: the user's appetite for new places.
            summary[request, 4] += 0.75 ** habits[slot, 34]
            summary[request, 5] += 0.95 ** habits[slot, 34]
        summary[request, 6], summary[request, 7], summary[request, 8] = stop - start, count, gap / 600
        summary[request, 9] = opens_day
    return bounds, remembered[: bounds[-1]], habits[: bounds[-1]], summary, recent, gaps
