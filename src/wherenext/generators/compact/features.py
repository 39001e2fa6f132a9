"""Everything the network is told about a batch of requests. It is made when needed and never stored."""

from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, offsets, spread
from wherenext.config.compact import Compact
from wherenext.data.clock import DAY, HOUR, weekday
from wherenext.data.contexts import Contexts
from wherenext.data.visits import NO_TIME, NONE
from wherenext.generators.compact.crowd import VISITORS, Crowd
from wherenext.generators.compact.facts import Facts
from wherenext.generators.compact.habits import HABITS, SUMMARY, Habit, Memory, Trail, recall
from wherenext.generators.compact.leads import EVIDENCE, gather
from wherenext.generators.compact.likeness import REMOTE_HANDICAP, squash
from wherenext.generators.compact.nearby import Nearby
from wherenext.generators.compact.search import FIT, QUERY_SUMMARY, Hits, Searches
from wherenext.generators.compact.situation import Atlas, Situations
from wherenext.generators.compact.traits import TRAITS, Trait, write_traits
from wherenext.generators.seam import Corpus
from wherenext.geo import to_points

LEAD_INPUTS = EVIDENCE + TRAITS + FIT
MEMORY_INPUTS = HABITS + LEAD_INPUTS
CIRCUMSTANCES = 10
REQUEST_INPUTS = SUMMARY + QUERY_SUMMARY + CIRCUMSTANCES

GAP_BUCKETS = 24
MOMENT_SIZES = (1 + 2 * 24, 1 + 7, 1 + GAP_BUCKETS)
"""How many values the hour with its type of day, the weekday and the gap can take. The first of each is "unknown"."""
FIRST_MOMENT_ROWS = np.cumsum([0, *MOMENT_SIZES[:-1]])
HAUNTS = 3
"""Leads are sought around this many of the places where the user usually is at this hour."""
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
    """The last `FIT` columns are left out of a batch without queries."""
    handicap: Floats
    """Taken from the logit: what is known before any training."""


@dataclass(frozen=True, eq=False)
class Features:
    now: Situations
    inputs: Floats
    """[requests, REQUEST_INPUTS]"""
    moments: Ints
    """[requests, len(MOMENT_SIZES)] Rows of one table."""
    recent: Ints
    """The last visits' places, or −1."""
    hits: Hits
    rest_handicap: Floats
    memory: Candidates
    leads: Candidates
    """The same number for each request that has any. An empty seat holds place 0, with an infinite handicap."""
    has_leads: Bools


class FeatureMaker:
    """The indexes over one catalogue and log."""

    def __init__(self, corpus: Corpus, settings: Compact, facts: Facts) -> None:
        self._corpus, self._settings, self._facts = corpus, settings, facts
        places = corpus.places
        self._crowd = crowd = Crowd.of(corpus.visits, len(places))
        self.visitors: Floats = np.zeros(len(places), np.float32)
        """How many people have been to each place."""
        visited = np.flatnonzero(np.diff(crowd.place_starts))
        self.visitors[visited] = crowd.totals[crowd.place_starts[visited + 1] - 1, VISITORS]
        fame = ((2 + self.visitors) ** 0.7 * ~places.closed).astype(np.float32)
        self._atlas = Atlas(places.points.astype(np.float32), fame, places.categories.numbers)
        self._nearby = Nearby(places, self.visitors)
        self._searches = Searches(corpus, crowd, self._atlas.points)
        # Logged searches add the places that earlier searchers chose to those that want a seat.
        self._seats = settings.leads * (2 if facts.has_searches else 1)

    def clocks(self, contexts: Contexts) -> Ints:
        """Return how much of the log each request may see: all of it, unless it is one of the log's own rows."""
        if contexts.trails is self._corpus.visits:
            return self._crowd.tick[contexts.stop].astype(np.int64)
        return np.full(len(contexts), len(self._corpus.visits), np.int64)

    def make(self, contexts: Contexts, clock: Ints, answers: Ints | None = None) -> Features:
        """Return the features. Given the `answers`, requests whose answer is remembered get no leads, to save time."""
        count, atlas = len(contexts), self._atlas
        lat, lon = contexts.here(self._corpus.places)
        is_located, is_given = ~np.isnan(lat), ~np.isnan(contexts.lat)
        here = np.where(is_located[:, None], to_points(lat, lon), 0).astype(np.float32)
        local = contexts.local if self._facts.has_times else np.full(count, NO_TIME)
        now = Situations(contexts.user.astype(np.int64), clock, local, here, is_located)
        memory = self._recall(contexts, now)
        owner, _ = spread(memory.starts[:-1], memory.starts[1:])

        has_leads = np.ones(count, bool)
        if answers is not None:
            has_leads[owner[memory.place == answers[owner]]] = False
        origin = memory.recent[:, 0].copy()
        if is_given.any():
            origin[is_given] = self._corpus.places.tree.query(here[is_given])[1]
        near = self._nearby.around(np.column_stack([origin, _haunts(memory, owner, origin)])).reshape(count, -1)
        hits = self._searches.hits(contexts.query, now, memory)

        # One table holds the remembered places and then the leads.
        seats, remembered = self._seats * has_leads, len(owner)
        request = np.concatenate([owner, np.repeat(np.arange(count), seats)])
        counts = np.zeros((len(request), EVIDENCE + TRAITS), np.float32)
        place, hit = gather(counts, seats, now, origin, near, memory, hits, self._crowd, atlas)
        is_empty, place = place == NONE, np.maximum(place, 0)
        for starts in memory.starts, remembered + offsets(seats):
            write_traits(counts[:, EVIDENCE:], starts, place, now, memory, self._crowd, atlas)
        inputs = squash(counts)
        handicap = np.where(is_empty, np.inf, REMOTE_HANDICAP * inputs[:, EVIDENCE + Trait.REMOTENESS])
        if len(hits.place):
            inputs = np.hstack([inputs, FIT_SCALE * hits.fit[hit]])
            handicap += MISMATCH_HANDICAP * hits.mismatch(request, hit)
        own, led = slice(remembered), slice(remembered, None)

        return Features(
            now,
            np.hstack([squash(memory.summary), hits.summary, _circumstances(now, memory, is_given, atlas.points)]),
            _moments(local, memory),
            memory.recent,
            hits,
            MISMATCH_HANDICAP / 2 * hits.best,
            Candidates(owner, memory.place, np.hstack([squash(memory.habits), inputs[own]]), handicap[own]),
            Candidates(request[led], place[led], inputs[led], handicap[led]),
            has_leads,
        )

    def crowded_matches(self, features: Features) -> tuple[Ints, Ints, Floats]:
        """Return requests, places and shares: all the good matches of each query that has too many for the leads."""
        return self._searches.crowded(features.hits, features.now.here, self._atlas.fame, self._settings.leads // 2)

    def _recall(self, contexts: Contexts, now: Situations) -> Memory:
        trails, longest_gap = contexts.trails, self._facts.longest_gap
        trail = Trail(trails.place, trails.time, trails.local, trails.weight)
        # A model that never saw a history has learned nothing about one.
        start = contexts.start if longest_gap else contexts.stop
        return recall(trail, start, contexts.stop, contexts.time, now, self._atlas, self._settings.memory, longest_gap)


def _haunts(memory: Memory, owner: Ints, origin: Ints) -> Ints:
    """Return the places [requests, HAUNTS] where each user most often is at this hour, filled up with the origin."""
    order = np.argsort(owner + 1 / (2 + memory.habits[:, Habit.HOUR_WIDE]), kind="stable")
    rows = memory.starts[:-1, None] + np.arange(HAUNTS)
    places = np.append(memory.place[order], np.full(HAUNTS, NONE, np.int32))
    return np.where(rows < memory.starts[1:, None], places[rows], origin[:, None])


def _circumstances(now: Situations, memory: Memory, is_given: Bools, points: Floats) -> Floats:
    has_history, has_time = memory.recent[:, 0] != NONE, now.local != NO_TIME
    km_moved = np.linalg.norm(now.here - points[memory.recent[:, 0]], axis=1) * has_history
    angle = 2 * np.pi * (now.local % DAY / DAY)
    waves = [wave(turns * angle) * has_time for wave in (np.cos, np.sin) for turns in (1, 2)]
    columns = [*waves, has_history, has_time, now.is_located, is_given, np.log1p(km_moved), np.log1p(now.clock) / 8]
    return np.array(columns, np.float32).T


def _moments(local: Ints, memory: Memory) -> Ints:
    day, has_time, has_history = weekday(local), local != NO_TIME, memory.recent[:, 0] != NONE
    bucket = np.minimum(1.4 * np.log2(1 + memory.gap / 60), GAP_BUCKETS - 1).astype(np.int64)
    hour = local % DAY // HOUR + 24 * (day >= 5)
    values = (1 + hour) * has_time, (1 + day) * has_time, (1 + bucket) * has_history
    return np.asarray(np.column_stack(values) + FIRST_MOMENT_ROWS)
