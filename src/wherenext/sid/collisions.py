"""Places that share an ID, and the suffix that tells them apart."""

import numpy as np

from wherenext.arrays import Ints, offsets


def group(codes: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows of `codes` [N, levels]. Return each row's number [N], and how many rows have each."""
    keys = np.zeros(len(codes), np.int64)
    for column in codes.T:
        base = int(column.max(initial=0)) + 1
        if (int(keys.max(initial=0)) + 1) * base >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return groups, counts


def add_suffix(codes: Ints, taken: Ints | None = None) -> Ints:
    """Return distinct IDs [N, levels + 1]: rows with equal codes are numbered in their order.

    The numbers continue after those of `taken` [T, levels + 1], the IDs already in use, so none of them is given again.
    """
    if taken is None:
        taken = np.empty((0, codes.shape[1] + 1), codes.dtype)
    all_groups, counts = group(np.concatenate([codes, taken[:, :-1]]))
    groups, taken_groups = np.split(all_groups, [len(codes)])
    first_free = np.zeros(len(counts), np.int64)
    np.maximum.at(first_free, taken_groups, taken[:, -1].astype(np.int64) + 1)

    ranks = np.empty(len(codes), np.int64)
    ranks[np.argsort(groups, kind="stable")] = np.arange(len(codes))
    starts = offsets(np.bincount(groups, minlength=len(counts)))
    return np.column_stack([codes, ranks - starts[groups] + first_free[groups]]).astype(np.int32)
