"""The probability of given places under a generator."""

import numpy as np
import torch
from torch import Tensor

from wherenext.arrays import Ints
from wherenext.data.contexts import Contexts
from wherenext.generators.seam import Frontier, Generator


def log_probs(generator: Generator, contexts: Contexts, requests: Ints, places: Ints) -> Tensor:
    """Return, for each pair of a request and a place, the log-probability of each code of its ID [pairs, levels].

    It is differentiable, and pairs share the work on their common prefixes.
    """
    trie = generator.corpus.trie
    state, frontier, beams = generator.start(contexts), Frontier.at_root(trie, len(contexts)), requests
    columns = []
    for _ in range(generator.corpus.levels):
        state, scores = generator.step(state, frontier)
        branches = frontier.branch_to(trie, beams, places)
        columns.append(scores[torch.as_tensor(branches, device=scores.device)])
        taken, beams = np.unique(branches, return_inverse=True)
        frontier = frontier.follow(trie, taken)
    return torch.stack(columns, dim=1)
