"""The fitted model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from wherenext.arrays import Ints
from wherenext.config.settings import COMPACT, Settings
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.request import Reply, Request
from wherenext.data.visits import Visits
from wherenext.decode.beam import beam_search
from wherenext.decode.eligible import Eligible, Leaves, Selection
from wherenext.decode.ranking import Ranking
from wherenext.decode.resolve import resolve
from wherenext.errors import InputError
from wherenext.generators.seam import Generator
from wherenext.recommender import contents, folder
from wherenext.recommender.caps import Caps
from wherenext.recommender.catalogue import Catalogue
from wherenext.recommender.filters import Filters
from wherenext.recommender.queries import Queries
from wherenext.recommender.reach import Reach
from wherenext.recommender.reasons import Reasons
from wherenext.recommender.replies import Replies
from wherenext.recommender.situate import situate
from wherenext.train.supervised import Check

Item = TypeVar("Item")


class Recommender:
    """Answers requests. It never changes once made, so threads may share it."""

    def __init__(self, settings: Settings, catalogue: Catalogue, generator: Generator, curve: Sequence[Check]) -> None:
        self.settings, self.catalogue, self.generator, self.curve = settings, catalogue, generator, curve
        generator.network.eval()
        if settings.generator == COMPACT:
            # A matrix product rounds differently in batches of different sizes. In float64 no reply shows it.
            generator.network.double()

    def __repr__(self) -> str:
        sizes = f"{len(self.places):,} places, {len(self.visits):,} visits, {len(self.visits.users):,} users"
        return f"Recommender({self.settings.generator}, {self.settings.tokenizer.name}, {sizes})"

    @property
    def places(self) -> Places:
        return self.catalogue.places

    @property
    def visits(self) -> Visits:
        return self.generator.corpus.visits

    def save(self, path: str | Path) -> None:
        """Write the model to a folder, atomically. It may replace another model, but nothing else."""
        folder.write(
            Path(path), lambda draft: contents.write(draft, self.settings, self.catalogue, self.generator, self.curve)
        )

    def recommend(
        self,
        user: str | None = None,
        *,
        near: tuple[float, float] | None = None,
        radius_km: float | None = None,
        time: datetime | str | float | None = None,
        query: str | None = None,
        k: int = 10,
        **keys: Any,
    ) -> Reply:
        """Answer one request. `near` is a latitude and a longitude, and `keys` are any other keys of a `Request`."""
        if near is not None:
            if np.shape(near) != (2,):
                raise InputError(f'"near" must be a latitude and a longitude, such as (40.73, -73.99), not {near!r}.')
            keys |= {"lat": near[0], "lon": near[1]}
        keys |= {"user": user, "radius_km": radius_km, "time": time, "query": query, "k": k}
        return self.recommend_many([keys])[0]

    def recommend_many(self, requests: Iterable[Request | dict[str, Any]]) -> list[Reply]:
        """Answer requests in batches, which is many times faster than one by one and gives the same replies."""
        checked = map(Request.checked, requests)
        return [reply for batch in batches(checked, self.generator.requests_per_batch) for reply in self._answer(batch)]

    def rank(self, contexts: Contexts, eligible: Eligible, k: Ints, beams: int | None = None) -> Ranking:
        """Return the best eligible places for each context."""
        ids = beam_search(self.generator, contexts, eligible, k, beams or self.generator.beams)
        closest = self.settings.tokenizer.collisions == "closest"
        return resolve(self.generator.corpus, ids, eligible, k, *contexts.here(self.places), closest)

    def eligible(self, contexts: Contexts, selections: Sequence[Selection]) -> Eligible:
        """Return the selected places that are in business, open at each context's time, and in range of it."""
        return self._reach.eligible(selections, contexts)

    @cached_property
    def leaves(self) -> Leaves:
        return Leaves(self.catalogue.trie, self.places.closed)

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.generator.corpus)

    def _answer(self, requests: Sequence[Request]) -> list[Reply]:
        notes: list[list[str]] = [[] for _ in requests]
        contexts = situate(requests, self.places, self.visits, notes)
        contexts = replace(contexts, query=self.queries.vet(contexts.query, notes))
        lat, lon = contexts.here(self.places)
        visited = (contexts.trails.place[start:stop] for start, stop in zip(contexts.start, contexts.stop, strict=True))
        situations = zip(requests, visited, lat.tolist(), lon.tolist(), notes, strict=True)
        selections = [self._filters.select(*situation) for situation in situations]
        for lost in np.flatnonzero(np.isnan(lat)).tolist() if self._reach.has_ranges else ():
            notes[lost].append("Without a location, the places' delivery ranges were not checked.")

        ranking = self._search(requests, contexts, selections)
        replies = self._replies.of(ranking, lat, lon, notes)
        for number, (request, reply) in enumerate(zip(requests, replies, strict=True)):
            if len(reply.places) < request.k:
                limits = "within reach and the caps" if request.has_caps else "within reach"
                reply.notes.append(f"Fewer than {request.k} places are {limits}: {len(reply.places)}.")
            if request.reasons:
                self._reasons.add(reply, contexts, number)
        return replies

    def _search(self, requests: Sequence[Request], contexts: Contexts, selections: list[Selection]) -> Ranking:
        def search(numbers: Ints, selections: list[Selection], k: Ints) -> Ranking:
            some = contexts.take(numbers)
            return self.rank(some, self.eligible(some, selections), k)

        if any(request.has_caps for request in requests):
            return self._caps.rank(requests, selections, search)
        return self.rank(contexts, self.eligible(contexts, selections), np.array([request.k for request in requests]))

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self.places, self.leaves)

    @cached_property
    def _caps(self) -> Caps:
        return Caps(self.places)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.places, self.visits)

    @cached_property
    def _filters(self) -> Filters:
        return Filters(self.places)

    @cached_property
    def _replies(self) -> Replies:
        return Replies(self.catalogue)


def load(path: str | Path) -> Recommender:
    """Open a saved model, checking every file."""
    return Recommender(*folder.read(Path(path), contents.read))


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
