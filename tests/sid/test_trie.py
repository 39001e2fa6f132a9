import numpy as np
import pytest

from wherenext.sid.trie import ROOT, Trie


def spelled_out(trie, node=ROOT, prefix=()):
    children = range(trie.first_child[node], trie.first_child[node + 1])
    if not children:
        return {prefix: node}
    return {k: v for child in children for k, v in spelled_out(trie, child, (*prefix, trie.code[child])).items()}


def test_a_code_is_valid_only_after_its_own_prefix():
    assert set(spelled_out(Trie(np.array([[1, 2, 3], [8, 2, 9]])))) == {(1, 2, 3), (8, 2, 9)}


@pytest.mark.parametrize("seed", range(5))
def test_each_node_holds_exactly_the_places_with_its_prefix(seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.unique(rng.integers(4, size=(60, 4)), axis=0))
    trie = Trie(codes)
    assert {tuple(codes[trie.first_place(leaf)]): leaf for leaf in trie.paths[:, -1]} == spelled_out(trie)
    for place, path in enumerate(trie.paths):
        for level, node in enumerate(path):
            same_prefix = (codes[:, : level + 1] == codes[place, : level + 1]).all(axis=1)
            assert sorted(trie.order[trie.first_leaf[node] :][: trie.size[node]]) == list(np.flatnonzero(same_prefix))


def test_two_places_cannot_share_a_whole_id():
    with pytest.raises(ValueError, match="same ID"):
        Trie(np.array([[1, 2], [1, 2]]))
