"""Free sampling: IDs drawn code by code with no constraint, so that a sample can leave the trie."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wherenext.arrays import Bools, Ints
from wherenext.data.contexts import Contexts
from wherenext.generators.seam import Frontier, Generator

INVALID = -1
LEAST_LEFTOVER = 1e-7
"""Below this, what the branches leave of 1 is rounding error."""

Choose = Callable[[Frontier, Tensor, Ints, Ints], Ints]
"""Given a frontier, its scores, the samples still in the trie and their beams, returns each one's branch or INVALID."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Drawn IDs, ordered by request. A sample ends at its first token that continues no ID."""

    request: Ints
    """[samples]"""
    nodes: Ints
    """[samples, levels] The trie node after each code, or INVALID."""
    log_probs: Tensor
    """[samples, levels] Of each code; of "any other token" where the sample left the trie; 0 after that."""

    @property
    def ids(self) -> Ints:
        """Each sample's ID as a trie node, or INVALID."""
        return self.nodes[:, -1]

    @property
    def drawn(self) -> Bools:
        """Where a token was drawn [samples, levels]."""
        return np.column_stack([np.ones(len(self.nodes), bool), self.nodes[:, :-1] != INVALID])


def sample(generator: Generator, contexts: Contexts, count: int, rng: np.random.Generator) -> Samples:
    """Draw `count` IDs for each request. Their log-probabilities have gradients, so learning needs no new pass."""

    def draw(frontier: Frontier, scores: Tensor, _: Ints, beams: Ints) -> Ints:
        below = np.append(0, np.cumsum(scores.detach().to("cpu", torch.float64).exp().numpy()))
        first, end = np.searchsorted(frontier.beam, [beams, beams + 1])
        branches = np.searchsorted(below, below[first] + rng.random(len(beams)), side="right") - 1
        return np.where(branches < end, branches, INVALID)

    return _follow(generator, contexts, np.repeat(np.arange(len(contexts)), count), draw)


def replay(generator: Generator, contexts: Contexts, samples: Samples) -> Tensor:
    """Return the log-probabilities of earlier samples under the generator's present weights."""
    trie = generator.corpus.trie

    def repeat(frontier: Frontier, _: Tensor, alive: Ints, beams: Ints) -> Ints:
        nodes = samples.nodes[alive, frontier.level]
        return np.where(nodes == INVALID, INVALID, frontier.branch_to(trie, beams, trie.first_place(nodes)))

    return _follow(generator, contexts, samples.request, repeat).log_probs


def _follow(generator: Generator, contexts: Contexts, request: Ints, choose: Choose) -> Samples:
    """Walk all samples down the trie together. Those with a common prefix share its beam."""
    trie, levels = generator.corpus.trie, generator.corpus.levels
    state, frontier = generator.start(contexts), Frontier.at_root(trie, len(contexts))
    alive, beams = np.arange(len(request)), request
    nodes = np.full((len(request), levels), INVALID)
    columns = []
    while len(alive) and frontier.level < levels:
        state, scores = generator.step(state, frontier)
        branches = choose(frontier, scores, alive, beams)
        valid = branches != INVALID

        covered = scores.new_zeros(len(frontier.node)).index_add(0, _index(frontier.beam, scores), scores.exp())
        outcomes = torch.cat([scores, (1 - covered).clamp(min=LEAST_LEFTOVER).log()])
        chosen = outcomes[_index(np.where(valid, branches, len(scores) + beams), scores)]
        columns.append(scores.new_zeros(len(request)).index_copy(0, _index(alive, scores), chosen))

        alive, branches = alive[valid], branches[valid]
        nodes[alive, frontier.level] = frontier.child[branches]
        taken, beams = np.unique(branches, return_inverse=True)
        frontier = frontier.follow(trie, taken)
    return Samples(request, nodes, torch.nn.functional.pad(torch.stack(columns, dim=1), (0, levels - len(columns))))


def _index(values: Ints, beside: Tensor) -> Tensor:
    return torch.as_tensor(values, dtype=torch.int64, device=beside.device)
