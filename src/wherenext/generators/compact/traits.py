"""How a candidate place relates to a request: how near it is, how popular, how usual at this hour and for this user."""

import math

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, compiled
from wherenext.generators.compact.crowd import (
    HARMONICS,
    REPEATS,
    VISITORS,
    WEEKEND,
    WEIGHT,
    Crowd,
    end_before,
    harmonics,
)
from wherenext.generators.compact.habits import Habit
from wherenext.generators.compact.likeness import FAR_KM, is_weekend, squared_km

TRAITS = 18
ANCHORS = 48
"""How many of the user's latest places outline their part of town."""


@compiled
def traits(
    crowd: Crowd,
    requests: tuple[Ints, Ints, Floats, Bools],
    memory: tuple[Ints, Ints, Floats],
    candidates: tuple[Ints, Ints],
    points: Floats,
    category: Ints,
) -> Floats:
    """Return non-negative traits [candidates, TRAITS]. The network sees their logarithms.

    `requests` is each one's clock, local time, point in space, and whether that point is known.
    """
    clocks, local_now, here, is_located = requests
    memory_starts, remembered, habits = memory
    starts, places = candidates
    found = np.zeros((len(places), TRAITS), np.float32)
    anchors = np.empty((5, ANCHORS), np.float32)
    anchor_category = np.empty(ANCHORS, np.int32)

    for request in range(len(clocks)):
        first = memory_starts[request]
        count = min(ANCHORS, memory_starts[request + 1] - first)
        for anchor in range(count):
            for axis in range(3):
                anchors[axis, anchor] = points[remembered[first + anchor], axis]
            anchors[3, anchor] = math.sqrt(habits[first + anchor, Habit.LAST_100_VISITS])
            anchors[4, anchor] = math.sqrt(habits[first + anchor, Habit.HOUR_WIDE])
            anchor_category[anchor] = category[remembered[first + anchor]]
        anchors[3, :count] /= 1e-6 + anchors[3, :count].sum()
        anchors[4, :count] /= 0.5 + anchors[4, :count].sum()
        clock, phases = clocks[request], harmonics(local_now[request])
        weekend = is_weekend(local_now[request])

        for index in range(starts[request], starts[request + 1]):
            place, out = places[index], found[index]
            if is_located[request]:
                squared = squared_km(points, place, here[request])
                out[0], out[1], out[2] = math.sqrt(squared), 2 / (1 + squared / 0.01), 2 / (1 + squared / 0.5)
                out[17] = squared / FAR_KM**2
            if count:
                _among_own(points[place], category[place], anchors, anchor_category, count, out[3:9])
                out[9] = category[place] == anchor_category[0]

            start = crowd.place_starts[place]
            stop = end_before(crowd.ticks, start, crowd.place_starts[place + 1], clock)
            if stop > start:
                totals, smoothed = crowd.totals[stop - 1], stop - start + 3
                out[10], out[11] = totals[WEIGHT], totals[VISITORS]
                out[12] = stop - end_before(crowd.ticks, start, stop, clock - clock // 8)
                for harmonic in range(2):
                    cos, sin = totals[HARMONICS + 2 * harmonic], totals[HARMONICS + 2 * harmonic + 1]
                    agreement = (cos * phases[2 * harmonic] + sin * phases[2 * harmonic + 1]) / smoothed
                    out[13 + harmonic] = math.exp(3 * agreement)
                share = (totals[WEEKEND] + 6 / 7) / smoothed
                out[15] = 3.5 * share if weekend else 1.4 * (1 - share)
                out[16] = 4 * totals[REPEATS] / smoothed
            else:
                out[13:16] = 1
    return found


@compiled
def _among_own(point: Floats, kind: int, anchors: Floats, anchor_category: Ints, count: int, out: Floats) -> None:
    """Write how densely the user's places lie around a point, and how many are of its category."""
    block = district = block_now = district_now = taste = taste_now = np.float32(0)
    for anchor in range(count):
        x, y, z = anchors[0, anchor] - point[0], anchors[1, anchor] - point[1], anchors[2, anchor] - point[2]
        squared = x * x + y * y + z * z
        narrow, wide = np.float32(1) / (np.float32(0.04) + squared), np.float32(1) / (np.float32(2) + squared)
        same = np.float32(anchor_category[anchor] == kind)
        block += narrow * anchors[3, anchor]
        district += wide * anchors[3, anchor]
        block_now += narrow * anchors[4, anchor]
        district_now += wide * anchors[4, anchor]
        taste += same * anchors[3, anchor]
        taste_now += same * anchors[4, anchor]
    out[0], out[1], out[2], out[3] = 4 * block, 100 * district, 4 * block_now, 100 * district_now
    out[4], out[5] = 10 * taste, 10 * taste_now
