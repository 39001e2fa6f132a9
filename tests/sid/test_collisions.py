from collections import Counter

import numpy as np

from wherenext.sid import add_suffix, spell
from wherenext.sid.collisions import group


def test_places_that_share_codes_are_numbered_in_their_order():
    codes = np.random.default_rng(0).integers(3, size=(200, 3))
    seen, expected = Counter(), []
    for row in map(tuple, codes.tolist()):
        expected.append([*row, seen[row]])
        seen[row] += 1
    assert add_suffix(codes).tolist() == expected


def test_a_suffix_in_use_is_never_given_again():
    taken = np.array([[1, 2, 0], [1, 2, 4], [3, 3, 0]])
    assert add_suffix(np.array([[1, 2], [0, 0], [1, 2]]), taken).tolist() == [[1, 2, 5], [0, 0, 0], [1, 2, 6]]
    assert add_suffix(np.empty((0, 2), int), taken).shape == (0, 3)


def test_ids_too_long_for_one_integer_stay_apart():
    codes = np.full((3, 7), 2**14 - 1)
    codes[0, 0] = 0
    assert group(codes)[0].tolist() == [0, 1, 1]


def test_an_id_is_spelled_with_a_letter_for_each_level():
    assert spell(np.array([[6, 7, 14, 0]])) == ["<a_6><b_7><c_14><d_0>"]
