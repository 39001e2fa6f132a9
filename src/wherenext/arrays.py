"""Array types, and helpers for ragged data kept in flat arrays."""

import math
from collections.abc import Callable
from itertools import pairwise, starmap
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a loop with Numba, cached on disk. Sums may be reordered, but NaN and infinity keep their meaning."""
    import numba

    relaxed = {"reassoc", "contract", "arcp", "nsz", "afn"}
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=relaxed)(function))


def offsets(counts: Ints) -> Ints:
    """Return where each of N consecutive runs starts, and where the last ends [N + 1]."""
    bounds = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=bounds[1:])
    return bounds


def even_slices(count: int, size: int, multiple: int = 1) -> list[slice]:
    """Cut `count` rows into as few parts of at most `size` as will do, a `multiple` of them, all about equal."""
    parts = multiple * math.ceil(count / (size * multiple))
    least, longer = divmod(count, max(parts, 1))
    return list(starmap(slice, pairwise(part * least + min(part, longer) for part in range(parts + 1))))


def even_batches(count: int, size: int) -> list[Ints]:
    """Return the row numbers in each of `even_slices`."""
    return [np.arange(part.start, part.stop) for part in even_slices(count, size)]


def positions(groups: Ints) -> Ints:
    """Return each item's position within its group, from 0. `groups` is sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def unit_rows(vectors: Floats) -> Floats:
    """Return the rows in float32, scaled to length 1. A row of zeros stays so."""
    vectors = np.asarray(vectors, np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))


def spread(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Join the ranges `starts[i]:stops[i]`. Return each value's range number `i`, and the values."""
    counts = stops - starts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (stops - counts.cumsum())[owners]


def ties(*columns: Ints) -> Ints:
    """Return the rows that equal a neighbour in every column."""
    as_before = np.all([column[1:] == column[:-1] for column in columns], axis=0)
    return np.flatnonzero(np.append(as_before, False) | np.append(False, as_before))


def renumbered(numbers: Ints, count: int) -> tuple[Ints, Bools]:
    """Close the gaps among `numbers` below `count`, leaving −1 as it is. Return them, and which were in use."""
    is_used = np.zeros(count + 1, bool)
    is_used[numbers] = True
    is_used = is_used[:-1]
    return numbers if is_used.all() else np.append(np.cumsum(is_used) - 1, -1).astype(np.int32)[numbers], is_used
