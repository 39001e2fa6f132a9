import numpy as np
import pytest

from wherenext.topk import top_k


@pytest.mark.parametrize("seed", range(20))
def test_the_top_k_are_those_of_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(rng.integers(1, 50), size=rng.integers(200)).astype(float)
    for k in (0, 1, int(rng.integers(220)), len(scores)):
        assert top_k(scores, k).tolist() == sorted(np.argsort(-scores, kind="stable")[:k])
