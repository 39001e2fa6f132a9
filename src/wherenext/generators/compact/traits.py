"""How a candidate place relates to a request: how near it is, how popular, how usual at this hour and for this user."""

import math
from enum import IntEnum, auto

import numpy as np

from wherenext.arrays import Floats, Ints, compiled
from wherenext.generators.compact.crowd import (
    HARMONICS,
    REPEATS,
    VISITORS,
    WEEKEND,
    WEIGHT,
    Crowd,
    harmonics,
)
from wherenext.generators.compact.habits import Habit, Memory
from wherenext.generators.compact.likeness import FAR_KM, is_weekend
from wherenext.generators.compact.situation import Atlas, Situations
from wherenext.topk import end_before

OUTLINE = 48
"""How many of the user's latest places outline their part of town."""


class Trait(IntEnum):
    """Non-negative. The network sees their logarithms."""

    # From where the user stands.
    KM = 0
    NEXT_DOOR = auto()
    WALKABLE = auto()
    REMOTENESS = auto()
    # How densely the user's places lie around it and how many share its category, overall and at this hour.
    OWN_BLOCK = auto()
    OWN_DISTRICT = auto()
    TASTE = auto()
    OWN_BLOCK_NOW = auto()
    OWN_DISTRICT_NOW = auto()
    TASTE_NOW = auto()
    LIKE_LAST = auto()
    # Everybody's visits to it.
    VISITS = auto()
    VISITORS = auto()
    LATE_VISITS = auto()
    DAILY_RHYTHM = auto()
    HALF_DAILY_RHYTHM = auto()
    DAY_TYPE = auto()
    REPEATS = auto()


TRAITS = len(Trait)


@compiled
def write_traits(
    out: Floats, starts: Ints, places: Ints, now: Situations, memory: Memory, crowd: Crowd, atlas: Atlas
) -> None:
    """Fill the zeros `out` [candidates, TRAITS]. Request `i` has the candidates `places[starts[i]:starts[i + 1]]`."""
    for request in range(len(now.clock)):
        rows = slice(starts[request], starts[request + 1])
        if now.is_located[request]:
            _from_here(out[rows], places[rows], now.here[request], atlas.points)
        own = slice(memory.starts[request], min(memory.starts[request] + OUTLINE, memory.starts[request + 1]))
        if own.stop > own.start:
            _among_own(out[rows], places[rows], memory.place[own], memory.habits[own], atlas.points, atlas.category)
        _in_the_crowd(out[rows], places[rows], now.clock[request], now.local[request], crowd)


@compiled
def _from_here(out: Floats, places: Ints, here: Floats, points: Floats) -> None:
    for row in range(len(places)):
        squared = np.float32(0)
        for axis in range(3):
            squared += (points[places[row], axis] - here[axis]) ** 2
        out[row, Trait.KM], out[row, Trait.REMOTENESS] = math.sqrt(squared), squared / FAR_KM**2
        out[row, Trait.NEXT_DOOR], out[row, Trait.WALKABLE] = 2 / (1 + squared / 0.01), 2 / (1 + squared / 0.5)


@compiled
def _among_own(out: Floats, places: Ints, own: Ints, habits: Floats, points: Floats, category: Ints) -> None:
    usual, now = np.sqrt(habits[:, Habit.LAST_100_VISITS]), np.sqrt(habits[:, Habit.HOUR_WIDE])
    usual /= np.float32(1e-6) + usual.sum()
    now /= np.float32(0.5) + now.sum()
    # A column for each candidate lets the inner loop take many at once.
    xs, ys, zs, kinds = points[places, 0], points[places, 1], points[places, 2], category[places]
    sums = np.zeros((Trait.LIKE_LAST - Trait.OWN_BLOCK, len(places)), np.float32)
    block, district, taste, block_now, district_now, taste_now = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    for index, place in enumerate(own):
        x, y, z, kind = points[place, 0], points[place, 1], points[place, 2], category[place]
        weight, weight_now = usual[index], now[index]
        for row in range(len(places)):
            squared = (xs[row] - x) ** 2 + (ys[row] - y) ** 2 + (zs[row] - z) ** 2
            narrow, wide = np.float32(4) / (np.float32(0.04) + squared), np.float32(100) / (np.float32(2) + squared)
            same = np.float32(10) if kinds[row] == kind else np.float32(0)
            block[row] += narrow * weight
            district[row] += wide * weight
            taste[row] += same * weight
            block_now[row] += narrow * weight_now
            district_now[row] += wide * weight_now
            taste_now[row] += same * weight_now
    for row in range(len(places)):
        for offset in range(len(sums)):
            out[row, Trait.OWN_BLOCK + offset] = sums[offset, row]
        out[row, Trait.LIKE_LAST] = kinds[row] == category[own[0]]


@compiled
def _in_the_crowd(out: Floats, places: Ints, clock: int, local: int, crowd: Crowd) -> None:
    ticks, totals, place_starts = crowd.ticks, crowd.totals, crowd.place_starts
    phases, weekend = harmonics(local), is_weekend(local)
    for row in range(len(places)):
        start = place_starts[places[row]]
        stop = end_before(ticks, start, place_starts[places[row] + 1], clock)
        if stop == start:
            out[row, Trait.DAILY_RHYTHM] = out[row, Trait.HALF_DAILY_RHYTHM] = out[row, Trait.DAY_TYPE] = 1
            continue
        last, smoothed = stop - 1, stop - start + 3
        out[row, Trait.VISITS], out[row, Trait.VISITORS] = totals[last, WEIGHT], totals[last, VISITORS]
        out[row, Trait.LATE_VISITS] = stop - end_before(ticks, start, stop, clock - clock // 8)
        for harmonic in range(2):
            cos, sin = totals[last, HARMONICS + 2 * harmonic], totals[last, HARMONICS + 2 * harmonic + 1]
            agreement = (cos * phases[2 * harmonic] + sin * phases[2 * harmonic + 1]) / smoothed
            out[row, Trait.DAILY_RHYTHM + harmonic] = (1 + agreement) ** 3
        share = (totals[last, WEEKEND] + 6 / 7) / smoothed
        out[row, Trait.DAY_TYPE] = 3.5 * share if weekend else 1.4 * (1 - share)
        out[row, Trait.REPEATS] = 4 * totals[last, REPEATS] / smoothed
