"""What is known about each node of the trie: how popular its places are, and where they lie."""

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, compiled
from wherenext.generators.compact.likeness import FAR_KM, REMOTE_HANDICAP
from wherenext.generators.compact.situation import Situations
from wherenext.generators.seam import Frontier
from wherenext.sid.trie import Trie

# The inputs are logarithms of these. Before any training, a branch is as likely as it is popular, unless it is remote.
POPULARITY, DISTANCE, SPREAD, REMOTENESS, NODE_INPUTS = range(5)
PRIOR_SLOPES = [1.0, 0.0, 0.0, -REMOTE_HANDICAP]
# The columns of the table, after the three of a node's centre.
_VARIANCE, _WEIGHT = 3, 4


class Nodes:
    def __init__(self, trie: Trie, points: Floats, visitors: Floats) -> None:
        nodes, places = trie.paths.ravel(), np.repeat(np.arange(len(points)), trie.depth)
        # The 1 keeps a place that nobody has visited within reach.
        weights = (1 + visitors[places].astype(np.float64)) ** 0.75
        mass = np.maximum(np.bincount(nodes, weights), 1)
        centres = np.column_stack([np.bincount(nodes, weights * axis[places]) for axis in points.T]) / mass[:, None]
        variance = np.bincount(nodes, weights * ((points[places] - centres[nodes]) ** 2).sum(axis=1)) / mass
        self._table = np.column_stack([centres, variance + 0.1, mass**2]).astype(np.float32)

    def inputs(self, frontier: Frontier, now: Situations) -> Floats:
        """Return the inputs [NODE_INPUTS, branches]."""
        requests = frontier.request[frontier.beam]
        return np.log(_squares(self._table, frontier.child, requests, now.here, now.is_located)) / 2


@compiled
def _squares(table: Floats, nodes: Ints, requests: Ints, here: Floats, is_located: Bools) -> Floats:
    squares = np.ones((NODE_INPUTS, len(nodes)), np.float32)
    for branch in range(len(nodes)):
        node, request = nodes[branch], requests[branch]
        squares[POPULARITY, branch] = table[node, _WEIGHT]
        if is_located[request]:
            squared, variance = np.float32(0), table[node, _VARIANCE]
            for axis in range(3):
                squared += (table[node, axis] - here[request, axis]) ** 2
            squares[DISTANCE, branch], squares[SPREAD, branch] = squared + variance, variance
            squares[REMOTENESS, branch] = 1 + squared / (FAR_KM**2 / 4 + variance)
    return squares
