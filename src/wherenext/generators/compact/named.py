"""The probabilities that are given to places by name, carried down the trie with the search."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wherenext.arrays import Ints, compiled
from wherenext.generators.seam import Frontier
from wherenext.sid.trie import Trie


class Named(NamedTuple):
    """A place may be named more than once."""

    branch: Ints
    """The branch above each place."""
    place: Ints
    mass: Tensor

    def take(self, rows: Ints) -> "Named":
        return Named(self.branch[rows], self.place[rows], self._mass_of(rows))

    def joined(self, other: "Named") -> "Named":
        mass = torch.cat([self.mass, other.mass])
        return Named(np.append(self.branch, other.branch), np.append(self.place, other.place), mass)

    def below(self, frontier: Frontier, trie: Trie, branches: int) -> "Named":
        """Return those under the frontier's beams, one level down. The level above has so many `branches`."""
        rows, branch = _descend(
            self.branch, self.place, branches, frontier.source, frontier.shift, trie.paths, frontier.level
        )
        return Named(branch, self.place[rows], self._mass_of(rows))

    def _mass_of(self, rows: Ints) -> Tensor:
        return self.mass.index_select(0, torch.from_numpy(rows).to(self.mass.device))


@compiled
def _descend(
    above: Ints, places: Ints, branches: int, source: Ints, shift: Ints, paths: Ints, level: int
) -> tuple[Ints, Ints]:
    beam_of = np.full(branches, -1)
    for beam, branch in enumerate(source):
        beam_of[branch] = beam
    rows, count = np.empty(len(places), np.int64), 0
    for row, branch in enumerate(above):
        rows[count] = row
        count += beam_of[branch] >= 0
    rows = rows[:count]
    return rows, np.array([shift[beam_of[above[row]]] + paths[places[row], level] for row in rows])
