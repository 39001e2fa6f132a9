"""The compact generator behind the seam.

A request's probability has two parts. Some is given to places by name: the remembered ones and a shortlist of leads.
The rest is spelled out over the whole trie, code by code. A prefix's probability is the sum of both parts under it.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from wherenext.arrays import Bools, Floats, Ints
from wherenext.config.compact import Compact
from wherenext.data.contexts import Contexts
from wherenext.generators.compact.features import Candidates, FeatureMaker, Features, longest_usual_gap
from wherenext.generators.compact.lessons import Lesson, plan, stage
from wherenext.generators.compact.network import Network, Scored, sum_by
from wherenext.generators.compact.newcomers import Newcomers
from wherenext.generators.compact.nodes import Nodes
from wherenext.generators.queries import QueryWriter
from wherenext.generators.seam import Corpus, Frontier, Wanted, walk

FACTS_FILE = "compact.json"
WEIGHTS_FILE = "compact.safetensors"
MOST_CATEGORIES = 2000
FOR_MATCHES = 0.999


@dataclass(frozen=True, eq=False)
class State:
    """The branches of the last step. Before the first, each request is a branch."""

    features: Features
    log_mass: Tensor
    """[branches]"""
    log_spelled: Tensor
    """[branches] The part of the mass that is spelled out."""
    prefix: Tensor
    """[beams, hidden] The network's state for each beam that the branches grew from."""
    beam: Ints
    """[branches]"""
    named_branch: Ints
    """The branch above each named place that is still in the search."""
    named_place: Ints
    named_mass: Tensor


class CompactGenerator:
    requests_per_batch = 256
    beams = 48

    def __init__(
        self, corpus: Corpus, settings: Compact, network: Network, categories: list[str], longest_gap: float
    ) -> None:
        self.corpus, self.settings, self.network = corpus, settings, network
        self._categories, self._longest_gap = categories, longest_gap

    @classmethod
    def create(cls, corpus: Corpus, settings: Compact, seed: int) -> Self:
        """Return an untrained generator, on the GPU if there is one."""
        numbers, names = corpus.places.labels("category")
        commonest = np.argsort(-np.bincount(numbers), kind="stable")[:MOST_CATEGORIES]
        categories = [names[number] for number in commonest]
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            network = _new_network(corpus, settings, categories)
        return cls(corpus, settings, network, categories, longest_usual_gap(corpus.visits))

    @classmethod
    def load(cls, folder: Path, corpus: Corpus, settings: Compact) -> Self:
        facts = json.loads((folder / FACTS_FILE).read_bytes())
        with torch.random.fork_rng():
            network = _new_network(corpus, settings, facts["categories"])
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        return cls(corpus, settings, network.eval(), facts["categories"], facts["longest_gap"])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        facts = {"categories": self._categories, "longest_gap": self._longest_gap}
        (folder / FACTS_FILE).write_text(json.dumps(facts), "utf-8")
        save_file({name: weight.float() for name, weight in self.network.state_dict().items()}, folder / WEIGHTS_FILE)

    def over(self, corpus: Corpus) -> Self:
        return type(self)(corpus, self.settings, self.network, self._categories, self._longest_gap)

    def lessons(self, rng: np.random.Generator) -> list[Lesson]:
        return plan(self.corpus, self.settings.training.batch_size, rng)

    def loss(self, lesson: Lesson) -> Tensor:
        logged, shown, answers = stage(lesson, self.corpus, self._writer)
        state = self._read(self._maker.make(shown, self._maker.clocks(logged), answers))
        return -walk(self, state, len(shown), np.arange(len(shown)), answers).sum(dim=1).mean()

    def start(self, contexts: Contexts, wanted: Wanted | None = None) -> State:
        state = self._read(self._maker.make(contexts, self._maker.clocks(contexts)))
        state = self._name_every_match(state, contexts) if any(contexts.query) else state
        state = self._lend(state, self._newcomers) if self._newcomers else state
        return self._keep_named(state, wanted(state.named_branch, state.named_place)) if wanted else state

    def step(self, state: State, frontier: Frontier) -> tuple[State, Tensor]:
        trie, network, level = self.corpus.trie, self.network, frontier.level
        source, beam = self._index(frontier.source), self._index(frontier.beam)
        prefix = state.prefix.index_select(0, self._index(state.beam[frontier.source]))
        if level:
            prefix = network.extend(level - 1, prefix, self._index(trie.code[frontier.node]))
        request = frontier.request[frontier.beam]
        node_inputs = self._nodes.inputs(frontier.child, request, state.features.here, state.features.is_located)
        spelled = network.spell(level, prefix, beam, self._index(trie.code[frontier.child]), self._real(node_inputs))
        spelled = spelled + state.log_spelled.index_select(0, source).index_select(0, beam)

        beam_of_branch = np.full(len(state.beam), -1)
        beam_of_branch[frontier.source] = np.arange(len(frontier.source))
        state = self._keep_named(state, beam_of_branch[state.named_branch] >= 0)
        named_branch = frontier.branch_to(trie, beam_of_branch[state.named_branch], state.named_place)
        named = sum_by(state.named_mass, self._index(named_branch), len(beam))
        log_mass = torch.logaddexp(spelled, (named + torch.finfo(named.dtype).tiny).log())

        scores = log_mass - state.log_mass.index_select(0, source).index_select(0, beam)
        state = replace(state, log_mass=log_mass, log_spelled=spelled, named_branch=named_branch)
        return replace(state, prefix=prefix, beam=frontier.beam), scores

    def _read(self, features: Features) -> State:
        count = len(features.inputs)
        named_place = np.concatenate([features.memory.place, features.leads.place])
        sizes = [features.recent.size, len(features.memory.place), len(features.leads.place)]
        recent, remembered, shortlisted = self._embed(np.append(features.recent, named_place)).split(sizes)
        recent = recent * self._real(features.recent.reshape(-1, 1) >= 0)
        memory, leads = self._scored(features.memory, remembered), self._scored(features.leads, shortlisted)
        inputs, moments = self._real(features.inputs), self._index(features.moments)
        state, returns, new = self.network.read(inputs, moments, recent.view(count, -1), memory)
        led, rest = self.network.weigh_leads(state, leads, self._real(features.rest_handicap))
        return State(
            features,
            log_mass=torch.zeros_like(new),
            log_spelled=new + rest,
            prefix=self.network.request_to_prefix(state),
            beam=np.arange(count),
            named_branch=np.concatenate([features.memory.request, features.leads.request]),
            named_place=named_place,
            named_mass=torch.cat([returns, led + new.index_select(0, leads.request)]).exp(),
        )

    def _name_every_match(self, state: State, contexts: Contexts) -> State:
        """Give most of the rest to the matches. A filter may leave none of those on the shortlist."""
        request, place, share = self._maker.crowded_matches(contexts, state.features)
        given = self._real(FOR_MATCHES * np.bincount(request, share, len(contexts)))
        mass = state.log_spelled.exp()[self._index(request)] * self._real(FOR_MATCHES * share)
        return self._with_named(replace(state, log_spelled=state.log_spelled + (-given).log1p()), request, place, mass)

    def _lend(self, state: State, newcomers: Newcomers) -> State:
        """Name the newcomers beside the named places that they resemble. The whole grows by what they are given."""
        lender, place, share = newcomers.drawing_on(state.named_place)
        request, mass = state.named_branch[lender], state.named_mass[self._index(lender)] * self._real(share)
        state = replace(state, log_mass=sum_by(mass, self._index(request), len(state.beam)).log1p())
        return self._with_named(state, request, place, mass)

    def _with_named(self, state: State, request: Ints, place: Ints, mass: Tensor) -> State:
        return replace(
            state,
            named_branch=np.append(state.named_branch, request),
            named_place=np.append(state.named_place, place),
            named_mass=torch.cat([state.named_mass, mass]),
        )

    def _keep_named(self, state: State, keep: Bools) -> State:
        rows = np.flatnonzero(keep)
        mass = state.named_mass.index_select(0, self._index(rows))
        return replace(
            state, named_branch=state.named_branch[rows], named_place=state.named_place[rows], named_mass=mass
        )

    def _scored(self, candidates: Candidates, embedding: Tensor) -> Scored:
        inputs, handicap = self._real(candidates.inputs), self._real(candidates.handicap)
        return Scored(self._index(candidates.request), inputs, handicap, embedding)

    def _embed(self, places: Ints) -> Tensor:
        distinct = pa.array(places).dictionary_encode()
        embeddings = self.network.embed(self._index(self._embedding_rows[distinct.dictionary.to_numpy()]))
        return embeddings.index_select(0, self._index(distinct.indices.to_numpy().astype(np.int64)))

    def _index(self, values: Ints) -> Tensor:
        return torch.from_numpy(values).to(self.network.embeddings.device, torch.int64)

    def _real(self, values: Floats | Bools) -> Tensor:
        return torch.from_numpy(values).to(self.network.embeddings)

    @cached_property
    def _maker(self) -> FeatureMaker:
        return FeatureMaker(self.corpus, self.settings, self._longest_gap)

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
        numbers, names = self.corpus.places.labels("category")
        known = {name: row for row, name in enumerate(self._categories)}
        category = np.array([known.get(name, len(known)) for name in names])[numbers]
        return np.column_stack([self.corpus.trie.codes[:, :-1], category]).astype(np.int64) + self.network.first_rows


def _new_network(corpus: Corpus, settings: Compact, categories: list[str]) -> Network:
    # A suffix means nothing by itself, so it has no embedding, and a catalogue can grow without the network changing.
    network = Network(settings.width, list(corpus.codebook_sizes[: corpus.trie.depth - 1]), len(categories) + 1)
    return network.to("cuda" if torch.cuda.is_available() else "cpu")
