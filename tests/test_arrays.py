import numpy as np
import pytest

from wherenext.arrays import even_batches, even_slices


@pytest.mark.parametrize(("count", "size", "lengths"), [(0, 4, []), (3, 4, [3]), (8, 4, [4, 4]), (10, 4, [4, 3, 3])])
def test_batches_hold_every_row_once_and_differ_by_at_most_one(count, size, lengths):
    batches = even_batches(count, size)
    assert [len(batch) for batch in batches] == lengths
    assert np.concatenate([[], *batches]).tolist() == list(range(count))


def test_each_core_gets_as_many_slices():
    assert even_slices(10, 4, multiple=2) == [slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 10)]
