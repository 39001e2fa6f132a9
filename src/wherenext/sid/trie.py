"""The tree of all IDs in use, in flat arrays."""

import numpy as np

from wherenext.arrays import Ints, offsets

ROOT = 0


class Trie:
    """Nodes are numbered level by level in the order of their codes, so siblings are consecutive.

    Sorted by ID, the places under a node are consecutive too: `order[first_leaf[node]:][:size[node]]`.
    """

    def __init__(self, codes: Ints) -> None:
        """Index the distinct IDs `codes` [N, levels], one for each place."""
        count, self.depth = codes.shape
        self.codes = codes
        self.order: Ints = np.lexsort(codes.T[::-1])
        ordered = codes[self.order]
        opens_node = np.ones(codes.shape, bool)
        opens_node[1:] = np.logical_or.accumulate(ordered[1:] != ordered[:-1], axis=1)
        if not opens_node[:, -1].all():
            raise ValueError("two places have the same ID")

        ordered_paths = np.cumsum(opens_node.T).reshape(self.depth, count).T
        self.paths: Ints = np.empty_like(ordered_paths, order="C")
        """The node of each place at each level [N, levels]."""
        self.paths[self.order] = ordered_paths

        levels, first_leaf = np.nonzero(opens_node.T)
        self.code: Ints = np.append(0, ordered[first_leaf, levels])
        """The last code of each node."""
        self.first_leaf: Ints = np.append(0, first_leaf)
        self.size: Ints = np.bincount(self.paths.ravel())
        self.size[ROOT] = count

        parents = np.where(levels == 0, ROOT, ordered_paths[first_leaf, levels - 1])
        self.first_child: Ints = 1 + offsets(np.bincount(parents, minlength=len(self.code)))
        """The children of a node are `first_child[node]:first_child[node + 1]`."""

    def __len__(self) -> int:
        return len(self.code)

    def first_place(self, nodes: Ints) -> Ints:
        """Return the first place under each node: for a leaf, its place."""
        return self.order[self.first_leaf[nodes]]
