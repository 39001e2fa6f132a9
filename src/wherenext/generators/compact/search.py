"""The places that a query points to: by their text, by what it means, and by what earlier searchers chose."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, compiled, offsets
from wherenext.data.visits import NO_TIME, NONE
from wherenext.generators.compact.crowd import Crowd
from wherenext.generators.compact.habits import Memory
from wherenext.generators.compact.likeness import SAME_HOUR, minutes_apart, squared_km
from wherenext.generators.compact.situation import Situations
from wherenext.generators.compact.slots import TABLE, slot_of
from wherenext.generators.matching import COSINE, COVERAGE, MEASURES, NAME_IN_ENDING, Matches, text_index, tidy
from wherenext.generators.seam import Corpus
from wherenext.geo import to_points
from wherenext.topk import top_k

# The columns of `Hits.fit` after the text measures.
OF_BEST_COVERAGE, OF_BEST_COSINE, NEAR_BEST, MEANING, OF_BEST_MEANING, VOTES = range(MEASURES, MEASURES + 6)
VOTE_RANGES_KM = (0.25, 0.7, 2.5, 1e6)
DISTRICT_VOTES = VOTES + 2
FIT = VOTES + len(VOTE_RANGES_KM) + 1
# The columns of `Hits.summary`.
HAS_QUERY, NEARBY_VOTES, BEST_REMEMBERED, BEST_NEW, BEST_COVERAGE, BEST_COSINE, QUERY_SUMMARY = range(7)

BEST_MATCHES = 128
SIMILAR_PLACES, BEST_SIMILAR = 256, 48
VOTERS = 768
GOOD_MATCH = 0.85
"""As a share of the best match's coverage."""


class Hits(NamedTuple):
    """The places that request `i`'s query points to, and its remembered ones: `place[starts[i]:starts[i + 1]]`."""

    starts: Ints
    place: Ints
    fit: Floats
    """[hits + 1, FIT]. The last row is zeros, for every other place."""
    summary: Floats
    """[requests, QUERY_SUMMARY]"""
    best: Floats
    """How good each request's best match is: the share of the query that it holds, or 1 if it matches by meaning."""
    strength: Floats
    """For each hit, from 0 to 1, for making the shortlist."""
    found_at: Ints
    """Each request's number in `matches`, or −1."""
    matches: Matches

    def mismatch(self, requests: Ints, hits: Ints) -> Floats:
        """Return how far each hit falls short of the best match, unless its meaning or votes make up for that."""
        shortfall = self.best[requests] - self.fit[hits, COVERAGE]
        excuse = np.maximum(self.fit[:, OF_BEST_MEANING], np.minimum(self.fit[:, DISTRICT_VOTES], 1))
        return np.asarray(np.minimum(shortfall, 1 - excuse[hits]))


class SearchLog(NamedTuple):
    """Logged searches, grouped by query and sorted by latitude so that those near a point are a window."""

    starts: Ints
    heights: Floats
    origins: Floats
    answers: Ints
    ticks: Ints
    local: Ints


class Searches:
    def __init__(self, corpus: Corpus, crowd: Crowd, points: Floats) -> None:
        self._corpus, self._points = corpus, points
        visits = corpus.visits
        merged = np.array([corpus.logged_queries[tidy(text)] for text in visits.queries], np.int64)
        rows = np.flatnonzero(visits.query != NONE)
        lat = np.where(np.isnan(visits.lat[rows]), corpus.places.lat[visits.place[rows]], visits.lat[rows])
        lon = np.where(np.isnan(visits.lon[rows]), corpus.places.lon[visits.place[rows]], visits.lon[rows])
        order = np.lexsort((lat, merged[visits.query[rows]]))
        rows, origins = rows[order], to_points(lat[order], lon[order]).astype(np.float32)
        starts = offsets(np.bincount(merged[visits.query[rows]], minlength=len(corpus.logged_queries)))
        heights = origins[:, 2].copy()
        self._log = SearchLog(starts, heights, origins, visits.place[rows], crowd.tick[rows], visits.local[rows])

    def hits(self, queries: list[str], now: Situations, memory: Memory) -> Hits:
        distinct = {query: number for number, query in enumerate(dict.fromkeys(filter(None, queries)))}
        asked = np.array([distinct.get(query, NONE) for query in queries])
        if not distinct:
            return _no_hits(asked)
        texts, meaning = [tidy(query) for query in distinct], self._corpus.meaning
        logged = np.array([self._corpus.logged_queries.get(text, NONE) for text in texts])
        vectors, similar, similarity = self._similar(texts)
        points = np.where(now.is_located[:, None], now.here, np.nan)
        matches, found_at = text_index(self._corpus.places).match_near(texts, asked, points)
        starts, place, fit, summary = _hits(
            asked, logged, now, memory, matches, found_at, similar, similarity, self._log, self._points
        )
        if meaning:
            query = np.repeat(asked, np.diff(starts))
            likeness = np.einsum("nm,nm->n", vectors[query], meaning.vectors[place])
            fit[:-1, MEANING] = 4 * likeness
            fit[:-1, OF_BEST_MEANING] = np.clip(likeness / np.maximum(similarity.max(axis=1), 1e-3)[query], 0, 1)
        best = summary[:, HAS_QUERY if meaning else BEST_COVERAGE].copy()
        return Hits(starts, place, fit, summary, best, _strength(fit), found_at, matches)

    def crowded(self, hits: Hits, here: Floats, fame: Floats, more_than: int) -> tuple[Ints, Ints, Floats]:
        """For each query with very many good matches, return its request, all of them, and shares that sum to 1."""
        matches, good = hits.matches, {NONE: hits.place[:0]}
        for query, (start, stop) in enumerate(pairwise(matches.starts)):
            coverage = matches.measures[start:stop, COVERAGE]
            places = matches.place[start:stop][coverage >= GOOD_MATCH * coverage.max(initial=0)]
            good[query] = places if len(places) > more_than else good[NONE]
        found = [good[query] for query in hits.found_at.tolist()]
        request, place = np.repeat(np.arange(len(found)), [len(each) for each in found]), np.concatenate(found)
        # Gently, so that even the last of them stays ahead of the places that do not match.
        merit = (fame[place] + 1.0) / np.sqrt(0.1 + ((self._points[place] - here[request]) ** 2).sum(axis=1))
        return request, place, merit / np.bincount(request, merit)[request]

    def _similar(self, texts: list[str]) -> tuple[Floats, Ints, Floats]:
        """Return each query's vector, the places closest in meaning, and how close they are."""
        meaning = self._corpus.meaning
        count = min(SIMILAR_PLACES, len(self._points)) if meaning else 0
        similar, similarity = np.empty((len(texts), count), np.int32), np.empty((len(texts), count), np.float32)
        if meaning is None:
            return similarity, similar, similarity
        vectors = meaning.embed_queries(texts)
        for query, vector in enumerate(vectors):
            scores = meaning.vectors @ vector
            similar[query] = np.argpartition(-scores, count - 1)[:count]
            similarity[query] = scores[similar[query]]
        return vectors, similar, similarity


def _no_hits(asked: Ints) -> Hits:
    starts, place, zeros = np.zeros(len(asked) + 1, np.int64), np.empty(0, np.int32), np.zeros(len(asked), np.float32)
    fit, summary = np.zeros((1, FIT), np.float32), np.zeros((len(asked), QUERY_SUMMARY), np.float32)
    return Hits(starts, place, fit, summary, zeros, zeros[:0], asked, Matches(starts[:1], place, fit[:0]))


def _strength(fit: Floats) -> Floats:
    by_text = (np.sqrt(fit[:, OF_BEST_COVERAGE]) + fit[:, COVERAGE]) / 2
    by_text = np.maximum(by_text, 0.9 * fit[:, OF_BEST_MEANING])
    return np.asarray(np.maximum(by_text, np.minimum(fit[:, DISTRICT_VOTES], 1)))


@compiled
def _hits(
    asked: Ints,
    logged: Ints,
    now: Situations,
    memory: Memory,
    matches: Matches,
    found_at: Ints,
    similar: Ints,
    similarity: Floats,
    log: SearchLog,
    points: Floats,
) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the first four fields of `Hits`. `logged` is each distinct query's number in the log."""
    here, memory_starts, remembered = now.here, memory.starts, memory.place
    room = len(remembered) + (asked >= 0).sum() * (BEST_MATCHES + BEST_SIMILAR + VOTERS)
    bounds, places = np.zeros(len(asked) + 1, np.int64), np.empty(room, np.int32)
    fit, summary = np.empty((room + 1, FIT), np.float32), np.zeros((len(asked), QUERY_SUMMARY), np.float32)
    table, found = np.empty(TABLE, np.int16), np.empty(TABLE + 1, np.int32)
    votes = np.zeros((TABLE, FIT - VOTES), np.float32)

    for request, query in enumerate(asked):
        first = bounds[request + 1] = bounds[request]
        if query < 0:
            continue
        table[:], found[-1] = -1, 0
        for place in remembered[memory_starts[request] : memory_starts[request + 1]]:
            slot_of(table, found, place, True)
        own_count = found[-1]
        rows = slice(matches.starts[found_at[request]], matches.starts[found_at[request] + 1])
        matched, measures = matches.place[rows], matches.measures[rows]
        best_coverage = measures[:, COVERAGE].max() if len(matched) else 0.0
        best_cosine = measures[:, COSINE].max() if len(matched) else 0.0
        strength = 12 * measures[:, COVERAGE] + 4 * measures[:, COSINE] + 4 * measures[:, NAME_IN_ENDING]
        for place in _strong_and_near(matched, strength.astype(np.float32), here[request], points, BEST_MATCHES):
            slot_of(table, found, place, True)
        for place in _strong_and_near(
            similar[query], similarity[query] * np.float32(20), here[request], points, BEST_SIMILAR
        ):
            slot_of(table, found, place, True)
        if logged[query] >= 0:
            _count_votes(log, logged[query], now.clock[request], now.local[request], here[request], table, found, votes)

        bounds[request + 1] = first + found[-1]
        for slot in range(found[-1]):
            out, row = fit[first + slot], np.searchsorted(matched, found[slot])
            places[first + slot], out[:] = found[slot], 0
            if row < len(matched) and matched[row] == found[slot]:
                for measure in range(MEASURES):
                    out[measure] = measures[row, measure]
                out[OF_BEST_COVERAGE] = out[COVERAGE] / best_coverage
                out[OF_BEST_COSINE] = out[COSINE] / best_cosine
                out[NEAR_BEST] = out[OF_BEST_COVERAGE] ** 8
            if votes[slot, len(VOTE_RANGES_KM) - 1] > 0:
                for kind in range(FIT - VOTES):
                    out[VOTES + kind] = math.log1p(4 * votes[slot, kind]) / 2
                summary[request, NEARBY_VOTES] += votes[slot, 1]
                votes[slot] = 0
            side = BEST_REMEMBERED if slot < own_count else BEST_NEW
            summary[request, side] = max(summary[request, side], out[OF_BEST_COVERAGE] ** 4)
        summary[request, HAS_QUERY] = 1
        summary[request, BEST_COVERAGE], summary[request, BEST_COSINE] = best_coverage, best_cosine
        summary[request, NEARBY_VOTES] = math.log1p(summary[request, NEARBY_VOTES])
    fit[bounds[-1]] = 0
    return bounds, places[: bounds[-1]], fit[: bounds[-1] + 1], summary


@compiled
def _strong_and_near(places: Ints, strength: Floats, here: Floats, points: Floats, most: int) -> Ints:
    promise = np.empty(len(places), np.float32)
    for index, place in enumerate(places):
        promise[index] = strength[index] - 0.5 * math.log(0.1 + squared_km(points, place, here))
    return places[top_k(promise, most)]


@compiled
def _count_votes(
    log: SearchLog,
    query: int,
    clock: int,
    local: int,
    here: Floats,
    table: Ints,
    found: Ints,
    votes: Floats,
) -> None:
    """Let each earlier search for this query vote for its answer, by how near to here it was made."""
    starts, heights, origins, answers, ticks, times = log
    middle = starts[query] + np.searchsorted(heights[starts[query] : starts[query + 1]], here[2])
    first = max(starts[query], min(middle - VOTERS // 2, starts[query + 1] - VOTERS))
    for row in range(first, min(first + VOTERS, starts[query + 1])):
        if ticks[row] >= clock:
            continue
        tally, squared = votes[slot_of(table, found, answers[row], True)], squared_km(origins, row, here)
        freshness = 0.25 + (ticks[row] / clock) ** 4
        for kind, reach in enumerate(VOTE_RANGES_KM):
            tally[kind] += freshness / (1 + squared / (reach * reach)) ** 2
        if local != NO_TIME:
            tally[-1] += freshness * SAME_HOUR[minutes_apart(times[row], local), 2] / (1 + squared / 0.25)
