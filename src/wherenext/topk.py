"""Selecting and searching, for compiled loops. They avoid branches that a processor cannot predict."""

import numpy as np

from wherenext.arrays import Floats, Ints, compiled


@compiled
def top_k(scores: Floats, k: int) -> Ints:
    """Return the indices of the `k` largest scores, ascending, in linear time. The earlier of equal scores wins."""
    if k >= len(scores) or k == 0:
        return np.arange(min(k, len(scores)))
    bar = _kth_largest(scores.copy(), k - 1)
    ties = k
    for score in scores:
        ties -= score > bar
    chosen, count = np.empty(k + 1, np.int64), 0
    for index, score in enumerate(scores):
        takes_a_tie = (score == bar) & (ties > 0)
        chosen[count] = index
        count += (score > bar) | takes_a_tie
        ties -= takes_a_tie
    return chosen[:count]


@compiled
def kth_largest_by(groups: Ints, keys: Ints, values: Floats, k: Ints) -> Floats:
    """Return a value that `k[group]` distinct keys of each group reach, or 0. Without repeats, it is the highest."""
    best, holders = np.zeros((len(k), k.max())), np.full((len(k), k.max()), -1)
    for index, group in enumerate(groups):
        rank, value = k[group] - 1, values[index]
        if value > best[group, rank] and keys[index] not in holders[group]:
            while rank > 0 and best[group, rank - 1] < value:
                best[group, rank], holders[group, rank] = best[group, rank - 1], holders[group, rank - 1]
                rank -= 1
            best[group, rank], holders[group, rank] = value, keys[index]
    return np.array([best[group, k[group] - 1] for group in range(len(k))])


@compiled
def _kth_largest(values: Floats, k: int) -> float:
    # Quickselect without a branch on any comparison, which makes it several times as fast as np.partition.
    count = len(values)
    while True:
        pivot, above, below, kept = values[count // 2], 0, 0, 0
        for index in range(count):
            above += values[index] > pivot
            below += values[index] < pivot
        if above <= k < count - below:
            return float(pivot)
        side = 1 if k < above else -1
        for index in range(count):
            value = values[kept] = values[index]
            kept += side * value > side * pivot
        k, count = k if k < above else k - (count - below), kept


@compiled
def end_before(values: Ints, start: int, stop: int, bound: int) -> int:
    """Return where the sorted `values[start:stop]` reach `bound`."""
    if stop == start or values[stop - 1] < bound:
        return stop
    count = stop - start
    while count > 1:
        half = count // 2
        start += half * (values[start + half - 1] < bound)
        count -= half
    return start
