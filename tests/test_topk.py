import numpy as np
import pytest

from wherenext.topk import end_before, kth_largest_by, top_k


@pytest.mark.parametrize("seed", range(20))
def test_the_top_k_are_those_of_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(rng.integers(1, 50), size=rng.integers(200)).astype(float)
    for k in (0, 1, int(rng.integers(220)), len(scores)):
        assert top_k(scores, k).tolist() == sorted(np.argsort(-scores, kind="stable")[:k])


@pytest.mark.parametrize("seed", range(10))
def test_the_kth_largest_of_a_group_counts_a_repeated_key_once(seed):
    rng = np.random.default_rng(seed)
    groups, keys, values, k = (
        rng.integers(5, size=80),
        rng.integers(12, size=80),
        rng.random(12),
        rng.integers(1, 13, 5),
    )
    expected = [
        [*np.sort(values[np.unique(keys[groups == group])])[::-1], *[0] * 12][k[group] - 1] for group in range(5)
    ]
    assert kth_largest_by(groups, keys, values[keys], k).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_binary_search_agrees_with_numpys(seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.integers(20, size=40))
    for start, stop, bound in np.sort(rng.integers(41, size=(200, 3)))[:, [0, 2, 1]].tolist():
        assert end_before(values, start, stop, bound // 2) == start + np.searchsorted(values[start:stop], bound // 2)
