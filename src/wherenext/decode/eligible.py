"""Which places each request of a batch may be given, in a form that the search can ask about any trie node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Bools, Ints, compiled, offsets
from wherenext.sid.trie import ROOT, Trie
from wherenext.topk import end_before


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
        keys = np.sort((requests * len(leaves.position) + leaves.position[places])[~leaves.closed[places]])
        self._starts = keys.searchsorted(np.arange(len(selections) + 1) * len(leaves.position))
        self._listed = keys % len(leaves.position)
        self.counts = self.under(np.arange(len(selections)), np.full(len(selections), ROOT))

    def under(self, requests: Ints, nodes: Ints) -> Ints:
        """Return how many eligible places each request has under the node beside it."""
        trie = self._leaves.trie
        listed = _listed_under(self._starts, self._listed, requests, nodes, trie.first_leaf, trie.size)
        return np.where(self._inverted[requests], self._leaves.open_under[nodes] - listed, listed)

    def allows(self, requests: Ints, places: Ints) -> Bools:
        return self.under(requests, self._leaves.trie.paths[places, -1]) > 0


@compiled
def _listed_under(starts: Ints, listed: Ints, requests: Ints, nodes: Ints, first_leaf: Ints, size: Ints) -> Ints:
    counts = np.empty(len(nodes), np.int64)
    for row, node in enumerate(nodes):
        stop = starts[requests[row] + 1]
        first = end_before(listed, starts[requests[row]], stop, first_leaf[node])
        counts[row] = end_before(listed, first, min(stop, first + size[node]), first_leaf[node] + size[node]) - first
    return counts
