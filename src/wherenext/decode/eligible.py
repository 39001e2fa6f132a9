"""Which places each request of a batch may be given, in a form that the search can ask about any trie node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Bools, Ints, offsets
from wherenext.sid.trie import ROOT, Trie


@dataclass(frozen=True)
class Selection:
    """Some distinct places or, if `inverted`, all the others. Its size is that of the filter, not the catalogue."""

    places: Ints
    inverted: bool


EVERYWHERE = Selection(np.empty(0, np.int64), inverted=True)


class Leaves:
    """The places in the trie's order, and which of them are in business."""

    def __init__(self, trie: Trie, closed: Bools) -> None:
        self.trie, self.closed = trie, closed
        self.position = trie.first_leaf[trie.paths[:, -1]]
        open_before = offsets((~closed[trie.order]).astype(np.int64))
        self.open_under = open_before[trie.first_leaf + trie.size] - open_before[trie.first_leaf]


class Eligible:
    """The selections of a batch. Closed places are left out here, so no filter can let one back in."""

    def __init__(self, leaves: Leaves, selections: Sequence[Selection]) -> None:
        self._leaves = leaves
        self._inverted = np.array([selection.inverted for selection in selections])
        places = np.concatenate([selection.places for selection in selections])
        requests = np.repeat(np.arange(len(selections)), [len(selection.places) for selection in selections])
        self._keys = np.sort((requests * len(leaves.position) + leaves.position[places])[~leaves.closed[places]])
        self.counts = self.under(np.arange(len(selections)), np.full(len(selections), ROOT))

    def under(self, requests: Ints, nodes: Ints) -> Ints:
        """Return how many eligible places each request has under the node beside it."""
        trie, in_business = self._leaves.trie, self._leaves.open_under[nodes]
        if len(self._keys) == 0:
            return np.asarray(self._inverted[requests] * in_business)
        first = requests * len(trie.order) + trie.first_leaf[nodes]
        listed = np.searchsorted(self._keys, first + trie.size[nodes]) - np.searchsorted(self._keys, first)
        return np.where(self._inverted[requests], in_business - listed, listed)

    def allows(self, requests: Ints, places: Ints) -> Bools:
        return self.under(requests, self._leaves.trie.paths[places, -1]) > 0
