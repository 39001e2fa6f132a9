"""Whether two models that answered the same cases differ by more than chance."""

import numpy as np

from wherenext.arrays import Floats, Ints

DRAWS = 20_000
SIGNS_AT_ONCE = 2**22


def paired_p_value(differences: Floats, groups: Ints) -> float:
    """Return the two-sided p-value of a paired permutation test on the cases' differences in score.

    The cases of one group, such as a user, rise and fall together, so the two models swap places for a whole group.
    """
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], differences)
    totals = totals[totals != 0]
    rng, observed, as_extreme = np.random.default_rng(0), abs(totals.sum()) - 1e-9, 0
    block = max(SIGNS_AT_ONCE // max(len(totals), 1), 1)
    for start in range(0, DRAWS, block):
        swapped = rng.integers(2, size=(min(block, DRAWS - start), len(totals)), dtype=np.int8)
        as_extreme += int((np.abs(totals.sum() - 2 * (swapped @ totals)) >= observed).sum())
    return (as_extreme + 1) / (DRAWS + 1)


def holm(p_values: Floats) -> Floats:
    """Adjust p-values for being several, so that the chance of any false finding stays below the level read off."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)
