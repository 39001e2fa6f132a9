"""What a sampled ID earns (BLCSRec, §3.3). A reward is a function of the samples and the right answers."""

from collections.abc import Callable

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.decode.sampling import INVALID

Reward = Callable[[Ints, Ints], Floats]
"""Takes each sample's ID and the right ID, both as trie nodes, and returns what each sample earns."""


def accuracy(ids: Ints, answers: Ints) -> Floats:
    """Return 1 for the right ID."""
    return np.asarray(ids == answers, np.float64)


def validity(worth: float) -> Reward:
    """Return the reward that gives `worth` to any ID that names a place."""
    return lambda ids, _: worth * (ids != INVALID)
