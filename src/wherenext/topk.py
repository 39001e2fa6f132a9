"""The largest few of many scores, for compiled loops."""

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
    chosen, count = np.empty(k, np.int64), 0
    for index, score in enumerate(scores):
        if score > bar or (score == bar and ties > 0):
            ties -= score == bar
            chosen[count] = index
            count += 1
    return chosen[:count]


@compiled
def _kth_largest(values: Floats, k: int) -> float:
    # Quickselect. Numba's np.partition would do, but adds three seconds to the first run for each type it meets.
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[k], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < k else low, right if k < left else high
    return float(values[k])
