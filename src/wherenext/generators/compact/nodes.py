"""What is known about each node of the trie: how popular its places are, and where they lie."""

import math

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, compiled
from wherenext.generators.compact.likeness import FAR_KM, squared_km
from wherenext.generators.compact.network import NODE_INPUTS
from wherenext.sid.trie import Trie


class Nodes:
    def __init__(self, trie: Trie, points: Floats, visitors: Floats) -> None:
        nodes, places = trie.paths.ravel(), np.repeat(np.arange(len(points)), trie.depth)
        # The 1 keeps a place that nobody has visited within reach.
        weights = (1 + visitors[places].astype(np.float64)) ** 0.75
        mass = np.maximum(np.bincount(nodes, weights), 1)
        centres = np.column_stack([np.bincount(nodes, weights * axis[places]) for axis in points.T]) / mass[:, None]
        spread = np.bincount(nodes, weights * ((points[places] - centres[nodes]) ** 2).sum(axis=1)) / mass
        self._table = np.column_stack([centres, spread + 0.1, np.log(mass), np.log(spread + 0.1)]).astype(np.float32)

    def inputs(self, nodes: Ints, requests: Ints, here: Floats, is_located: Bools) -> Floats:
        """Return the logs of each node's popularity, of its usual distance from the request, and of its spread."""
        return _inputs(self._table, nodes, requests, here, is_located)


@compiled
def _inputs(table: Floats, nodes: Ints, requests: Ints, here: Floats, is_located: Bools) -> Floats:
    inputs = np.zeros((len(nodes), NODE_INPUTS), np.float32)
    for row, node in enumerate(nodes):
        inputs[row, 0] = table[node, 4]
        if is_located[requests[row]]:
            squared = np.float32(squared_km(table, node, here[requests[row]]))
            inputs[row, 1] = math.log(squared + table[node, 3]) / 2
            inputs[row, 3] = math.log1p(4 * squared / (FAR_KM**2 + 4 * table[node, 3])) / 2
            inputs[row, 2] = table[node, 5] / 2
    return inputs
