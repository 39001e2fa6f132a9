"""The fitted model."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from wherenext.arrays import Ints, even_slices, offsets
from wherenext.config.settings import COMPACT, Settings
from wherenext.data.contexts import Contexts
from wherenext.data.histories import Histories
from wherenext.data.places import Places
from wherenext.data.request import Reply, Request
from wherenext.data.request_table import as_request_table, read_rows
from wherenext.data.visits import Visits
from wherenext.decode.beam import beam_search
from wherenext.decode.eligible import Eligible, Leaves, Selection
from wherenext.decode.ranking import Ranking
from wherenext.decode.resolve import resolve
from wherenext.errors import InputError
from wherenext.generators.seam import Generator
from wherenext.geo import distance_km, to_points
from wherenext.recommender import contents, folder
from wherenext.recommender.batching import Cores, short_runs
from wherenext.recommender.caps import Caps
from wherenext.recommender.catalogue import Catalogue
from wherenext.recommender.filters import Filters
from wherenext.recommender.queries import Queries
from wherenext.recommender.reach import Reach
from wherenext.recommender.reasons import Reasons
from wherenext.recommender.replies import REPLY, Answers, Replies
from wherenext.recommender.situate import situate
from wherenext.recommender.strays import FAR_KM, note_stray
from wherenext.train.supervised import Check

Item = TypeVar("Item")


class Recommender:
    """Answers requests. It never changes once made, so threads may share it."""

    def __init__(self, settings: Settings, catalogue: Catalogue, generator: Generator, curve: Sequence[Check]) -> None:
        self.settings, self.catalogue, self.generator, self.curve = settings, catalogue, generator, curve
        generator.network.eval()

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
        # In a row of a frame NaN is a missing value. Given by name, it is more likely a sum gone wrong.
        for key in ("lat", "lon", "radius_km"):
            if isinstance(keys.get(key), float | np.floating) and math.isnan(keys[key]):
                raise InputError(f'Bad request: "{key}" is NaN. Give a number, or leave it out.')
        return self.recommend_many([Request.checked(keys)])[0]

    def recommend_many(self, requests: Iterable[Request | dict[str, Any]]) -> list[Reply]:
        """Answer requests in batches, which is many times faster than one by one and gives the same replies."""
        checked: list[Request] = []
        for request in requests:
            try:
                checked.append(Request.checked(request))
            except InputError as error:
                raise InputError(f"requests[{len(checked)}]: {error}") from None
        parts = self._in_batches(lambda rows: self._replies.objects(self._answer(checked[rows])), len(checked))
        return [reply for part in parts for reply in part]

    def recommend_table(self, requests: Any) -> pa.Table:
        """Answer a pandas, Polars or Arrow table whose columns are keys of a request. This is the fastest way.

        The reply to each row is a row of `places`, `notes` and `error`. A bad row spoils no other.
        """
        table = as_request_table(requests)

        def answer(rows: slice) -> pa.Table:
            accepted, histories, errors = read_rows(table[rows])
            return self._replies.table(self._answer(accepted, histories) if accepted else None, errors)

        return pa.concat_tables([REPLY.empty_table(), *self._in_batches(answer, len(table))])

    def rank(self, contexts: Contexts, eligible: Eligible, k: Ints, beams: int | None = None) -> Ranking:
        """Return the best eligible places for each context."""
        ids = beam_search(self.generator, contexts, eligible, k, beams or self.generator.beams)
        closest = self.settings.tokenizer.collisions == "closest"
        return resolve(self.generator.corpus, ids, eligible, k, contexts, closest)

    def eligible(self, contexts: Contexts, selections: Sequence[Selection]) -> Eligible:
        """Return the selected places that are in business, open at each context's time, and in range of it."""
        return self._reach.eligible(selections, contexts)

    @cached_property
    def leaves(self) -> Leaves:
        return Leaves(self.catalogue.trie, self.places.closed)

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.generator.corpus)

    def _in_batches(self, answer: Callable[[slice], Item], count: int) -> list[Item]:
        size = self.generator.requests_per_batch
        if self.settings.generator == COMPACT:
            return self._cores.map(answer, count, size)
        return [answer(rows) for rows in even_slices(count, size)]

    def _answer(self, requests: Sequence[Request], histories: Histories | None = None) -> Answers:
        notes: list[list[str]] = [[] for _ in requests]
        contexts = situate(requests, self.places, self.visits, notes, histories)
        contexts = replace(contexts, query=self.queries.vet(contexts.query, notes))
        lat, lon = contexts.here(self.places)
        visited = (contexts.trails.place[start:stop] for start, stop in zip(contexts.start, contexts.stop, strict=True))
        situations = zip(requests, visited, to_points(lat, lon), notes, strict=True)
        ranking = self._search(requests, contexts, starmap(self._filters.select, situations))
        for lost in np.flatnonzero(np.isnan(lat)).tolist() if self._reach.has_ranges else ():
            notes[lost].append("Without a location, the places' delivery ranges were not checked.")

        owner, place = ranking.request, ranking.place
        bounds = offsets(np.bincount(owner, minlength=len(requests)))
        km = distance_km(lat[owner], lon[owner], self.places.lat[place], self.places.lon[place])
        if len(far := (km > FAR_KM).nonzero()[0]):
            for best in far[far == bounds[owner[far]]].tolist():
                note_stray(requests[owner[best]], km[best], self.places, notes[owner[best]])
        reasons: list[str | None] = [None] * len(place)
        for number, (request, (start, stop)) in enumerate(zip(requests, pairwise(bounds.tolist()), strict=True)):
            if stop - start < request.k:
                limits = "within reach and the caps" if request.has_caps else "within reach"
                notes[number].append(f"Fewer than {request.k} places are {limits}: {stop - start}.")
                if stop == start:
                    note_stray(request, None, self.places, notes[number])
            if request.reasons:
                reasons[start:stop] = self._reasons.of(contexts, number, place[start:stop], km[start:stop])
        return Answers(bounds, place, ranking.log_score, km, reasons, notes)

    def _search(self, requests: Sequence[Request], contexts: Contexts, selections: Iterable[Selection]) -> Ranking:
        parts, first = [], 0
        for run in short_runs(selections):
            some = contexts if len(run) == len(requests) else contexts.take(first + np.arange(len(run)))
            parts.append((first, self._search_together(requests[first : first + len(run)], some, run)))
            first += len(run)
        return Ranking.joined(parts)

    def _search_together(self, requests: Sequence[Request], contexts: Contexts, selections: list[Selection]) -> Ranking:
        def search(numbers: Ints, selections: list[Selection], k: Ints) -> Ranking:
            some = contexts.take(numbers)
            return self.rank(some, self.eligible(some, selections), k)

        if any(request.has_caps for request in requests):
            return self._caps.rank(requests, selections, search)
        return self.rank(contexts, self.eligible(contexts, selections), np.array([request.k for request in requests]))

    @cached_property
    def _cores(self) -> Cores:
        return Cores()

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
