"""Everything the network is told about a batch of requests. It is made when needed and never stored."""

from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, spread
from wherenext.config.compact import Compact
from wherenext.data.clock import DAY, HOUR, weekday
from wherenext.data.contexts import Contexts
from wherenext.data.visits import NO_TIME, NONE, Visits
from wherenext.generators.compact.crowd import VISITORS, Crowd
from wherenext.generators.compact.habits import HABITS, SUMMARY, Habit, Memory, recall
from wherenext.generators.compact.leads import EVIDENCE, gather
from wherenext.generators.compact.likeness import REMOTE_HANDICAP
from wherenext.generators.compact.nearby import Nearby
from wherenext.generators.compact.search import FIT, QUERY_SUMMARY, Searches
from wherenext.generators.compact.traits import TRAITS, traits
from wherenext.generators.seam import Corpus
from wherenext.geo import to_points

LEAD_INPUTS = EVIDENCE + TRAITS + FIT
MEMORY_INPUTS = HABITS + LEAD_INPUTS
REQUEST_INPUTS = SUMMARY + 4 + QUERY_SUMMARY + 7

GAP_BUCKETS = 24
MOMENT_SIZES = (1 + 2 * 24, 1 + 7, 1 + GAP_BUCKETS)
"""How many values the hour with its type of day, the weekday and the gap can take. The first of each is "unknown"."""
ANCHORS = 3
MISMATCH_HANDICAP = 10
"""For a place that has nothing of a query that another has all of. Too few rows show a favourite losing to a search."""
FIT_SCALE = 3
"""Brings shares of a query to the range of the other inputs, so that a few hundred searches suffice to learn them."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Places that are scored one by one, ordered by request."""

    request: Ints
    place: Ints
    inputs: Floats
    handicap: Floats
    """Taken from the logit: what is known before any training."""


@dataclass(frozen=True, eq=False)
class Features:
    inputs: Floats
    """[requests, REQUEST_INPUTS]"""
    moments: Ints
    """[requests, len(MOMENT_SIZES)]"""
    recent: Ints
    """The last visits' places, or −1."""
    here: Floats
    """Points in space, or zeros."""
    is_located: Bools
    rest_handicap: Floats
    memory: Candidates
    leads: Candidates


class FeatureMaker:
    """The indexes over one catalogue and log."""

    def __init__(self, corpus: Corpus, settings: Compact, longest_gap: float) -> None:
        self._corpus, self._settings, self._longest_gap = corpus, settings, longest_gap
        places, visits = corpus.places, corpus.visits
        self._points = places.points.astype(np.float32)
        self._category = places.labels("category")[0]
        self._crowd = crowd = Crowd.of(visits, len(places))
        self.visitors: Floats = np.zeros(len(places), np.float32)
        """How many people have been to each place."""
        visited = np.flatnonzero(np.diff(crowd.place_starts))
        self.visitors[visited] = crowd.totals[crowd.place_starts[visited + 1] - 1, VISITORS]
        self._fame = ((2 + self.visitors) ** 0.7 * ~places.closed).astype(np.float32)
        self._nearby = Nearby(places, self.visitors)
        self._searches = Searches(corpus, crowd, self._points)
        # Logged searches add the places that earlier searchers chose to those that want a seat.
        self._leads = settings.leads * (2 if visits.queries else 1)
        self._knows_time = bool((visits.time != NO_TIME).any())

    def clocks(self, contexts: Contexts) -> Ints:
        """Return how much of the log each request may see: all of it, unless it is one of the log's own rows."""
        if contexts.trails is self._corpus.visits:
            return self._crowd.tick[contexts.stop].astype(np.int64)
        return np.full(len(contexts), len(self._corpus.visits), np.int64)

    def make(self, contexts: Contexts, clock: Ints, answers: Ints | None = None) -> Features:
        """Return the features. Given the `answers`, requests whose answer is remembered get no leads, to save time."""
        count = len(contexts)
        lat, lon = contexts.here(self._corpus.places)
        is_located = ~np.isnan(lat)
        here = np.where(is_located[:, None], to_points(lat, lon), 0).astype(np.float32)
        local = contexts.local if self._knows_time else np.full(count, NO_TIME)
        memory = self._recall(contexts, local, here)
        owner, _ = spread(memory.starts[:-1], memory.starts[1:])

        has_leads = np.ones(count, bool)
        if answers is not None:
            has_leads[owner[memory.place == answers[owner]]] = False
        is_given = ~np.isnan(contexts.lat)
        origin = memory.recent[:, 0].copy()
        if is_given.any():
            origin[is_given] = self._corpus.places.tree.query(here[is_given])[1]
        near = self._nearby.around(np.column_stack([origin, _anchors(memory, owner, origin)]))
        hits = self._searches.hits(contexts.query, clock, local, here, memory)

        lead_starts, leads, evidence, hit = gather(
            self._crowd,
            (contexts.user.astype(np.int64), clock, origin, local, memory.gap, here, has_leads),
            (memory.starts, memory.place),
            (hits.starts, hits.place, hits.strength),
            near.reshape(count, -1),
            self._points,
            self._fame,
            self._leads,
        )

        def candidates(starts: Ints, places: Ints, counts: list[Floats], hit: Ints) -> Candidates:
            situation, own = (clock, local, here, is_located), (memory.starts, memory.place, memory.habits)
            counts.append(traits(self._crowd, situation, own, (starts, places), self._points, self._category))
            inputs = np.hstack([FIT_SCALE * hits.fit[hit], *map(_squash, counts)])
            request = np.repeat(np.arange(count), np.diff(starts))
            handicap = REMOTE_HANDICAP * inputs[:, -1] + MISMATCH_HANDICAP * hits.mismatch(request, hit)
            return Candidates(request, places, inputs, handicap)

        remembered = len(memory.place)
        has_history, has_time = memory.recent[:, 0] != NONE, local != NO_TIME
        km_moved = np.linalg.norm(here - self._points[memory.recent[:, 0]], axis=1) * has_history
        angles = 2 * np.pi * (local % DAY / DAY)[:, None] * [1, 2]
        flags = np.column_stack([has_history, has_time, is_located, is_given, np.log1p(km_moved), np.log1p(clock) / 8])
        waves = np.hstack([np.cos(angles), np.sin(angles)]) * has_time[:, None]
        inputs = np.hstack([_squash(memory.summary), waves, hits.summary, flags, np.ones((count, 1))], dtype=np.float32)
        return Features(
            inputs,
            _moments(local, memory.gap, has_history),
            memory.recent,
            here,
            is_located,
            # Without its leads, the rest would seem to hold all that is new, and take the credit for a return.
            30 * ~has_leads + MISMATCH_HANDICAP / 2 * hits.best,
            candidates(memory.starts, memory.place, [memory.habits, evidence[:remembered]], hit[:remembered]),
            candidates(lead_starts, leads, [evidence[remembered:]], hit[remembered:]),
        )

    def crowded_matches(self, contexts: Contexts, features: Features) -> tuple[Ints, Ints, Floats]:
        """Return requests, places and shares: all the good matches of each query that has too many for the leads."""
        return self._searches.crowded(contexts.query, features.here, self._fame, self._settings.leads // 2)

    def _recall(self, contexts: Contexts, local: Ints, here: Floats) -> Memory:
        trail = contexts.trails.place, contexts.trails.time, contexts.trails.local, contexts.trails.weight
        # A model that never saw a history has learned nothing about one.
        start = contexts.start if self._longest_gap else contexts.stop
        requests = start, contexts.stop, contexts.time, local, here
        return Memory(*recall(trail, requests, self._points, self._category, self._settings.memory, self._longest_gap))


def longest_usual_gap(visits: Visits) -> float:
    """Return the longest wait between a user's visits that training sees often enough to learn from, or 0."""
    follows = (visits.user[1:] == visits.user[:-1]) & (visits.user[1:] != NONE)
    return max(float(np.quantile(np.diff(visits.time)[follows], 0.998)), HOUR) if follows.any() else 0.0


def _squash(counts: Floats) -> Floats:
    return np.log1p(4 * counts) / 2


def _anchors(memory: Memory, owner: Ints, origin: Ints) -> Ints:
    """Return the places [requests, ANCHORS] where each user most often is at this hour, filled up with the origin."""
    order = np.argsort(owner + 1 / (2 + memory.habits[:, Habit.HOUR_WIDE]))
    rows = memory.starts[:-1, None] + np.arange(ANCHORS)
    places = np.append(memory.place[order], np.full(ANCHORS, NONE, np.int32))
    return np.where(rows < memory.starts[1:, None], places[rows], origin[:, None])


def _moments(local: Ints, gap: Floats, has_history: Bools) -> Ints:
    day, has_time = weekday(local), local != NO_TIME
    bucket = np.minimum(1.4 * np.log2(1 + gap / 60), GAP_BUCKETS - 1).astype(np.int64)
    hour = local % DAY // HOUR + 24 * (day >= 5)
    return np.column_stack([(1 + hour) * has_time, (1 + day) * has_time, (1 + bucket) * has_history])
