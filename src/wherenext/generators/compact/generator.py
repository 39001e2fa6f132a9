"""The compact generator behind the seam.

A request's probability has two parts. Some is given to places by name: the remembered ones and a shortlist of leads.
The rest is spelled out over the whole trie, code by code. A prefix's probability is the sum of both parts under it.
"""

import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from wherenext.arrays import Bools, Floats, Ints
from wherenext.config.compact import Compact
from wherenext.data.contexts import Contexts
from wherenext.devices import best_device
from wherenext.generators.compact.facts import Facts
from wherenext.generators.compact.features import Candidates, FeatureMaker, Features
from wherenext.generators.compact.lessons import Lesson, plan, stage
from wherenext.generators.compact.named import Named
from wherenext.generators.compact.network import Network, Scored, sum_by
from wherenext.generators.compact.newcomers import Newcomers
from wherenext.generators.compact.nodes import Nodes
from wherenext.generators.compact.situation import Situations
from wherenext.generators.queries import QueryWriter
from wherenext.generators.seam import Corpus, Frontier, Wanted, walk
from wherenext.topk import kth_largest_by

FACTS_FILE = "compact.json"
WEIGHTS_FILE = "compact.safetensors"
MOST_CATEGORIES = 2000
FOR_MATCHES = 0.999
"""Of the rest, when a query has more good matches than seats."""
LEAST_MASS = 1e-200
"""No branch is impossible, however sure the network is."""
NO_SHARE = 1e-13
"""A probability that counts for nothing and keeps every gradient finite."""


class State(NamedTuple):
    """The branches of the last step. Before the first, each request is a branch."""

    now: Situations
    mass: Tensor
    """[branches]"""
    spelled: Tensor
    """[branches] The part of the mass that is spelled out."""
    named: Named
    """The other part, for the places that are still in the search."""
    prefix: Tensor
    """[beams, hidden] The network's state for each beam that the branches grew from."""
    beam: Ints
    """[branches]"""


class CompactGenerator:
    requests_per_batch = 256
    beams = 48

    def __init__(
        self, corpus: Corpus, settings: Compact, network: Network, categories: list[str], facts: Facts
    ) -> None:
        self.corpus, self.settings, self.network = corpus, settings, network
        self._categories, self._facts, self._device = categories, facts, network.embeddings.device

    @classmethod
    def create(cls, corpus: Corpus, settings: Compact, seed: int) -> Self:
        """Return an untrained generator, on the GPU if there is one."""
        numbers, names = corpus.places.categories
        commonest = np.argsort(-np.bincount(numbers), kind="stable")[:MOST_CATEGORIES]
        categories = [names[number] for number in commonest]
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            network = _new_network(corpus, settings, categories)
        return cls(corpus, settings, network, categories, Facts.of(corpus.visits))

    @classmethod
    def load(cls, folder: Path, corpus: Corpus, settings: Compact) -> Self:
        facts = json.loads((folder / FACTS_FILE).read_bytes())
        categories = facts.pop("categories")
        with torch.random.fork_rng():
            network = _new_network(corpus, settings, categories)
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        return cls(corpus, settings, network.eval(), categories, Facts(**facts))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        facts = {"categories": self._categories, **asdict(self._facts)}
        (folder / FACTS_FILE).write_text(json.dumps(facts), "utf-8")
        save_file(self.network.state_dict(), folder / WEIGHTS_FILE)

    def over(self, corpus: Corpus, to_learn: bool = False) -> Self:
        facts = Facts.of(corpus.visits) if to_learn else self._facts
        return type(self)(corpus, self.settings, self.network, self._categories, facts)

    def lessons(self, rng: np.random.Generator) -> list[Lesson]:
        return plan(self.corpus, self.settings.training.batch_size, rng)

    def loss(self, lesson: Lesson) -> Tensor:
        logged, shown, answers = stage(lesson, self.corpus, self._writer)
        state = self._read(self._maker.make(shown, self._maker.clocks(logged), answers))
        return -walk(self, state, len(shown), np.arange(len(shown)), answers).sum(dim=1).mean()

    def start(self, contexts: Contexts, wanted: Wanted | None = None) -> State:
        features = self._maker.make(contexts, self._maker.clocks(contexts))
        state = self._read(features)
        state = self._name_every_match(state, features) if any(contexts.query) else state
        state = self._lend(state, self._newcomers) if self._newcomers else state
        if wanted is None or (is_wanted := wanted(state.named.branch, state.named.place)).all():
            return state
        return state._replace(named=state.named.take(is_wanted.nonzero()[0]))

    def floor(self, state: State, k: Ints) -> Floats:
        mass = kth_largest_by(state.named.branch, state.named.place, state.named.mass.numpy(force=True), k)
        return np.asarray(mass / state.mass.numpy(force=True))

    def step(self, state: State, frontier: Frontier) -> tuple[State, Tensor]:
        trie, network, level = self.corpus.trie, self.network, frontier.level
        source, beam = self._index(frontier.source), self._index(frontier.beam)
        prefix = state.prefix.index_select(0, self._index(state.beam[frontier.source]))
        if level:
            prefix = network.extend(prefix, self._index(network.first_rows[level - 1] + trie.code[frontier.node]))
        node_inputs = self._real(self._nodes.inputs(frontier, state.now))
        odds = network.spell(level, prefix, beam, self._index(trie.code[frontier.child]), node_inputs)
        each = state.spelled.index_select(0, source) / sum_by(odds, beam, len(frontier.source))
        spelled = (odds * each.index_select(0, beam)).clamp(min=LEAST_MASS)

        named = state.named.below(frontier, trie, len(state.beam))
        mass = spelled.index_add(0, self._index(named.branch), named.mass)
        scores = (mass / state.mass.index_select(0, self._index(frontier.source[frontier.beam]))).log()
        return State(state.now, mass, spelled, named, prefix, frontier.beam), scores

    def _read(self, features: Features) -> State:
        network, count = self.network, len(features.inputs)
        place = np.concatenate([features.memory.place, features.leads.place])
        rows = self._index(self._embedding_rows.take(np.concatenate([features.recent.ravel(), place]), axis=0))
        sizes = [features.recent.size, len(features.memory.place), len(features.leads.place)]
        recent, remembered, shortlisted = network.embed(rows).split_with_sizes(sizes)
        recent = (recent * self._real(features.recent.reshape(-1, 1) >= 0)).view(count, -1)
        memory, leads = self._scored(features.memory, remembered), self._scored(features.leads, shortlisted)
        state, returns, new = network.read(self._real(features.inputs), self._index(features.moments), recent, memory)

        with_leads = self._index(features.has_leads.nonzero()[0])
        rest_handicap = self._real(features.rest_handicap[features.has_leads])
        led, rest = network.weigh_leads(state.index_select(0, with_leads), leads, rest_handicap)
        # Without its leads, the rest would seem to hold all that is new, and take the credit for a return.
        rest = torch.full_like(new, NO_SHARE).index_copy(0, with_leads, rest)
        request = np.concatenate([features.memory.request, features.leads.request])
        named = Named(request, place, torch.cat([returns, led * new.index_select(0, leads.request)]))
        prefix = network.request_to_prefix(state)
        return State(features.now, torch.ones_like(new), new * rest, named, prefix, np.arange(count))

    def _name_every_match(self, state: State, features: Features) -> State:
        """Give most of the rest to the matches. A filter may leave none of those on the shortlist."""
        request, place, share = self._maker.crowded_matches(features)
        named, given = self._shared(state.spelled, request, request, place, FOR_MATCHES * share, len(state.beam))
        return state._replace(spelled=state.spelled - given, named=state.named.joined(named))

    def _lend(self, state: State, newcomers: Newcomers) -> State:
        """Name the newcomers beside the named places that they resemble. The whole grows by what they are given."""
        lender, place, share = newcomers.drawing_on(state.named.place)
        named, given = self._shared(state.named.mass, lender, state.named.branch[lender], place, share, len(state.beam))
        return state._replace(mass=state.mass + given, named=state.named.joined(named))

    def _shared(
        self, whole: Tensor, source: Ints, request: Ints, place: Ints, share: Floats, count: int
    ) -> tuple[Named, Tensor]:
        """Name each place with a share of `whole[source]`. Also return the sum for each of `count` requests."""
        mass = whole.index_select(0, self._index(source)) * self._real(share)
        return Named(request, place, mass), sum_by(mass, self._index(request), count)

    def _scored(self, candidates: Candidates, embedding: Tensor) -> Scored:
        inputs, handicap = self._real(candidates.inputs), self._real(candidates.handicap)
        return Scored(self._index(candidates.request), inputs, handicap, embedding)

    def _index(self, values: Ints) -> Tensor:
        return torch.from_numpy(values.astype(np.int64, copy=False)).to(self._device)

    def _real(self, values: Floats | Bools) -> Tensor:
        return torch.from_numpy(values.astype(np.float32, copy=False)).to(self._device)

    @cached_property
    def _maker(self) -> FeatureMaker:
        return FeatureMaker(self.corpus, self.settings, self._facts)

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes(self.corpus.trie, self.corpus.places.points, self._maker.visitors)

    @cached_property
    def _newcomers(self) -> Newcomers | None:
        added = self.corpus.added
        return Newcomers(self.corpus.places, added, self._maker.visitors) if added else None

    @cached_property
    def _writer(self) -> QueryWriter:
        return QueryWriter(self.corpus.places)

    @cached_property
    def _embedding_rows(self) -> Ints:
        """Each place's codes and category, as rows of the network's table. Rare and new categories share the last."""
        numbers, names = self.corpus.places.categories
        known = {name: row for row, name in enumerate(self._categories)}
        category = np.array([known.get(name, len(known)) for name in names])[numbers]
        return np.column_stack([self.corpus.trie.codes[:, :-1], category]).astype(np.int64) + self.network.first_rows


def _new_network(corpus: Corpus, settings: Compact, categories: list[str]) -> Network:
    # A suffix means nothing by itself, so it has no embedding, and a catalogue can grow without the network changing.
    network = Network(settings.width, list(corpus.codebook_sizes[: corpus.trie.depth - 1]), len(categories) + 1)
    return network.to(best_device())
