"""What every generator offers. Beam search, sampling, training and GRPO are written once on top of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from wherenext.arrays import Bools, Floats, Ints, compiled
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.visits import Visits
from wherenext.generators.matching import tidy
from wherenext.generators.meaning import Meaning
from wherenext.sid.trie import ROOT, Trie

Wanted = Callable[[Ints, Ints], Bools]
"""Says, for pairs of a request and a place, whether the place may be in the reply."""


@dataclass(frozen=True, eq=False)
class Added:
    """The places that joined the catalogue after training, and every place's vector [N, M] to compare them by."""

    rows: Ints
    vectors: Floats


@dataclass(frozen=True, eq=False)
class Corpus:
    """What a generator learns from and draws on."""

    places: Places
    visits: Visits
    trie: Trie
    codebook_sizes: tuple[int, ...]
    """How many codes each generated level has, the suffix among them. When closeness or chance tells colliding places
    apart, the trie's last level is not generated and is left out here."""
    profiles: Sequence[str]
    """What the training visits say about each place."""
    meaning: Meaning | None = None
    added: Added | None = None

    @property
    def levels(self) -> int:
        return len(self.codebook_sizes)

    @cached_property
    def logged_queries(self) -> dict[str, int]:
        """The log's queries, tidied, each with a number."""
        return {text: number for number, text in enumerate(dict.fromkeys(map(tidy, self.visits.queries)))}


@dataclass(frozen=True, eq=False)
class Frontier:
    """The distinct prefixes (beams) being extended at one level, and every way to extend them (branches).

    Beams are ordered by request, and a beam's branches are consecutive.
    """

    level: int
    """The level whose code comes next, from 0."""
    request: Ints
    """[beams]"""
    node: Ints
    """[beams]"""
    source: Ints
    """[beams] The branch of the previous frontier that each beam took. At level 0, its request."""
    beam: Ints
    """[branches] The beam that each branch extends."""
    child: Ints
    """[branches] The node that each branch reaches."""
    shift: Ints
    """[beams] From the number of a child to that of the branch that reaches it."""

    @classmethod
    def at_root(cls, trie: Trie, requests: int) -> Self:
        each = np.arange(requests)
        return cls._under(trie, 0, each, np.full(requests, ROOT), each)

    def follow(self, trie: Trie, branches: Ints) -> Self:
        """Return the next frontier, whose beams are these distinct branches."""
        return self._under(trie, self.level + 1, self.request[self.beam[branches]], self.child[branches], branches)

    def branch_to(self, trie: Trie, beams: Ints, places: Ints) -> Ints:
        """Return the branch of each beam that leads to the place beside it, which must lie under that beam."""
        return np.asarray(self.shift[beams] + trie.paths[places, self.level])

    @classmethod
    def _under(cls, trie: Trie, level: int, request: Ints, node: Ints, source: Ints) -> Self:
        return cls(level, request, node, source, *_branch_out(trie.first_child, node))


@compiled
def _branch_out(first_child: Ints, nodes: Ints) -> tuple[Ints, Ints, Ints]:
    shift, count = np.empty(len(nodes), np.int64), 0
    for beam, node in enumerate(nodes):
        shift[beam] = count - first_child[node]
        count += first_child[node + 1] - first_child[node]
    beams, children = np.empty(count, np.int64), np.empty(count, np.int64)
    for beam, node in enumerate(nodes):
        for child in range(first_child[node], first_child[node + 1]):
            beams[child + shift[beam]], children[child + shift[beam]] = beam, child
    return beams, children, shift


class Generator(Protocol):
    """A distribution over IDs, one code at a time. State belongs to the call, never to the generator."""

    corpus: Corpus
    requests_per_batch: int
    """How many requests to decode together."""
    beams: int
    """The default width of the search."""

    @property
    def network(self) -> nn.Module: ...

    def start(self, contexts: Contexts, wanted: Wanted | None = None) -> Any:
        """Return the state before the first code.

        `wanted` is a hint. A generator may withhold the probability of unwanted places from their prefixes, so that
        they draw no beams. The probability of a wanted place must not change.
        """

    def floor(self, state: Any, k: Ints) -> Floats:
        """Return, from the start state, a probability that `k` wanted places of each request reach, or 0.

        It is a hint too: the search spends no beams on prefixes below it.
        """

    def step(self, state: Any, frontier: Frontier) -> tuple[Any, Tensor]:
        """Return the next state and the log-probability of each branch given its beam, differentiably.

        What a beam's branches leave of 1 belongs to "any other token": that is how free sampling goes invalid.
        """

    def lessons(self, rng: np.random.Generator) -> Sequence[Any]:
        """Return one shuffled pass over the corpus, as light descriptions of its batches."""

    def loss(self, lesson: Any) -> Tensor:
        """Return the mean supervised loss of one batch."""

    def over(self, corpus: Corpus, to_learn: bool = False) -> Self:
        """Return a generator that shares these weights and draws on another catalogue or log.

        It keeps to the kinds of input that the weights were trained on, unless it is `to_learn` from the new log.
        """

    def save(self, folder: Path) -> None:
        """Write the weights into a new folder, as JSON and safetensors."""


def walk(generator: Generator, state: Any, count: int, requests: Ints, places: Ints) -> Tensor:
    """From the start state of `count` requests, follow each pair of a request and a place down the trie.

    Return the log-probability of each code on the way [pairs, levels]. Pairs share the work on common prefixes.
    """
    trie = generator.corpus.trie
    frontier, beams = Frontier.at_root(trie, count), requests
    columns = []
    for _ in range(generator.corpus.levels):
        state, scores = generator.step(state, frontier)
        branches = frontier.branch_to(trie, beams, places)
        columns.append(scores[torch.as_tensor(branches, device=scores.device)])
        taken, beams = np.unique(branches, return_inverse=True)
        frontier = frontier.follow(trie, taken)
    return torch.stack(columns, dim=1)
