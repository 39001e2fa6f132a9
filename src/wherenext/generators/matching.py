"""How well a query's characters match each place's text. Case, accents, small typos and spacing hardly matter."""

import re
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wherenext.arrays import Floats, Ints, compiled
from wherenext.data.places import Places
from wherenext.describe.grams import count_grams, fold
from wherenext.generators.postings import LARGEST_TILE, NAMED_FIELDS, Postings
from wherenext.topk import end_before, top_k

# The columns of `Matches.measures`. For each named field there follow the share of the query that it holds, and the
# share of the field that the query holds.
COVERAGE, COSINE, NAME_IN_ENDING, NAME_GRAMS, BY_FIELD = range(5)
MEASURES = BY_FIELD + 2 * NAMED_FIELDS
# The weight that a place shares with a query: in any field, in each named one, and in its name with the query's ending.
_ANY, _FIELD, _LATE, _GRAMS, _SUMS = 0, 1, *range(1 + NAMED_FIELDS, 4 + NAMED_FIELDS)

MOST_MATCHES = 50_000
ENOUGH_NEARBY = 2048
"""A search from a known spot spreads over the map until even its rarest gram has been met in so many places."""
CORNER_TILES = 4
WEAKEST_MATCH = 0.4
"""As a share of a perfect best match. The poorer the best one is, the more of the weak ones are kept."""
LIGHTEST_GRAM = 0.1
"""As a share of the query's rarest gram. Commoner ones say little and would touch most of the catalogue."""

# Every request is about here, so these words ask for nothing.
NEAR_HERE = re.compile(r"\b(near|around|close to) (me|here)\b|\bnear ?by$|^(nearest|closest|nearby)\b")


class Matches(NamedTuple):
    """The places that match query `i` are `place[starts[i]:starts[i + 1]]`, in ascending order."""

    starts: Ints
    place: Ints
    measures: Floats


def tidy(query: str) -> str:
    """Return the query as it is matched and remembered."""
    folded = fold(query)
    return " ".join(NEAR_HERE.sub("", folded).split())


class TextIndex:
    def __init__(self, places: Places) -> None:
        self._postings = Postings.of(places)

    def match(self, queries: Sequence[str]) -> Matches:
        """Return each query's matches in the whole catalogue."""
        return self.match_near(queries, np.arange(len(queries)), np.full((len(queries), 3), np.nan))[0]

    def match_near(self, queries: Sequence[str], asked: Ints, points: Floats) -> tuple[Matches, Ints]:
        """Match `queries[asked[i]]` around `points[i]`, or everywhere if that is NaN. Nothing is asked by −1.

        Also return where each one's matches are. Those who search the whole catalogue for one query share them.
        """
        grams = count_grams(queries)
        return _match(grams.indptr, grams.indices, asked, points.astype(np.float64), self._postings)


_indexes: WeakKeyDictionary[Places, TextIndex] = WeakKeyDictionary()
_building = Lock()


def text_index(places: Places) -> TextIndex:
    """Return the catalogue's index, built on first use."""
    if places not in _indexes:
        with _building:
            if places not in _indexes:
                _indexes[places] = TextIndex(places)
    return _indexes[places]


@compiled
def _match(query_starts: Ints, grams: Ints, asked: Ints, points: Floats, index: Postings) -> tuple[Matches, Ints]:
    shared, found_at = np.full(len(query_starts) - 1, -1), np.full(len(asked), -1)
    bounds, count = np.zeros(len(asked) + 1, np.int64), 0
    places, measures = np.empty(1024, np.int32), np.empty((1024, MEASURES), np.float32)
    for request, query in enumerate(asked):
        if query < 0:
            continue
        own = grams[query_starts[query] : query_starts[query + 1]]
        rarest, fewest = -1, len(index.order) + 1
        for gram in own:
            if 0 < index.starts[gram + 1] - index.starts[gram] < fewest:
                rarest, fewest = gram, index.starts[gram + 1] - index.starts[gram]
        if rarest >= 0 and fewest > ENOUGH_NEARBY and not np.isnan(points[request, 0]):
            tiles = _nearest_tiles(index, points[request], rarest)
        elif shared[query] < 0:
            tiles, shared[query] = np.arange(len(index.tile_boxes)), count
        else:
            found_at[request] = shared[query]
            continue
        matched, measured = _measure(index, own, index.weights[rarest] * (rarest >= 0), tiles)
        bounds[count + 1], found_at[request] = bounds[count] + len(matched), count
        while bounds[count + 1] > len(places):
            places, measures = np.concatenate((places, places)), np.concatenate((measures, measures))
        for row, at in enumerate(np.argsort(matched), bounds[count]):
            places[row] = matched[at]
            for measure in range(MEASURES):
                measures[row, measure] = measured[at, measure]
        count += 1
    return Matches(bounds[: count + 1], places[: bounds[count]], measures[: bounds[count]]), found_at


@compiled
def _nearest_tiles(index: Postings, point: Floats, gram: int) -> Ints:
    """Return the nearest tiles that hold the gram often enough."""
    squared = np.zeros(len(index.tile_boxes))
    for tile, box in enumerate(index.tile_boxes):
        for axis in range(3):
            squared[tile] += max(box[0, axis] - point[axis], point[axis] - box[1, axis], 0) ** 2
    tiles, met, last = np.argsort(squared), 0, index.starts[gram + 1]
    for count, tile in enumerate(tiles):
        # Whoever stands at a corner of their tile has their neighbours in the tiles that meet there.
        if met >= ENOUGH_NEARBY and count >= CORNER_TILES:
            return tiles[:count]
        first = end_before(index.holders, index.starts[gram], last, index.tile_starts[tile])
        met += end_before(index.holders, first, last, index.tile_starts[tile + 1]) - first
    return tiles


@compiled
def _measure(index: Postings, grams: Ints, rarest: float, tiles: Ints) -> tuple[Ints, Floats]:
    """Return the places in these tiles that match a query's grams, and their measures."""
    # Which end of a long query names the place, and which a landmark, is for the network to learn.
    weights, lateness = index.weights[grams], (np.arange(1, len(grams) + 1) / len(grams)) ** 3
    heavy = np.flatnonzero(weights >= LIGHTEST_GRAM * rarest)
    asked = asked_late = best = 0.0
    for at in heavy:
        # A gram that no place holds is often a typo, and counts against a match no more than a rare one does.
        asked += min(weights[at], rarest)
        asked_late += min(weights[at], rarest) * lateness[at]

    holders, fields = index.holders, index.fields
    tally, touched = np.zeros((LARGEST_TILE, _SUMS), np.float32), np.empty(LARGEST_TILE + 1, np.int64)
    found, sums, count = np.empty(LARGEST_TILE, np.int64), np.empty((LARGEST_TILE, _SUMS), np.float32), 0
    for tile in tiles:
        first, met = index.tile_starts[tile], 0
        for at in heavy:
            weight, late, last = weights[at], np.float32(weights[at] * lateness[at]), index.starts[grams[at] + 1]
            start = end_before(holders, index.starts[grams[at]], last, first)
            for posting in range(start, end_before(holders, start, last, index.tile_starts[tile + 1])):
                slot = touched[met] = holders[posting] - first
                met += tally[slot, _ANY] == 0
                tally[slot, _ANY] += weight
                for field in range(NAMED_FIELDS):
                    tally[slot, _FIELD + field] += weight * np.float32((fields[posting] >> field) & 1)
                tally[slot, _LATE] += late * np.float32(fields[posting] & 1)
                tally[slot, _GRAMS] += np.float32(fields[posting] & 1)
        for slot in touched[:met]:
            best = max(best, tally[slot, _ANY])
        if count + met > len(found):
            found, sums = np.concatenate((found, found)), np.concatenate((sums, sums))
        for slot in touched[:met]:
            is_kept = tally[slot, _ANY] >= WEAKEST_MATCH * best * best / asked
            found[count] = first + slot
            for column in range(_SUMS):
                sums[count, column], tally[slot, column] = tally[slot, column], 0
            count += is_kept

    kept = np.flatnonzero(sums[:count, _ANY] >= WEAKEST_MATCH * best * best / asked)
    kept = kept[top_k(sums[kept, _ANY], MOST_MATCHES)]
    measures, totals = np.empty((len(kept), MEASURES), np.float32), index.totals
    for row, at in enumerate(kept):
        position = found[at]
        measures[row, COVERAGE] = sums[at, _ANY] / asked
        measures[row, COSINE] = sums[at, _ANY] / np.sqrt(asked * totals[position, 0])
        measures[row, NAME_IN_ENDING] = sums[at, _LATE] / asked_late
        measures[row, NAME_GRAMS] = sums[at, _GRAMS] / max(totals[position, -1], 1)
        for field in range(NAMED_FIELDS):
            measures[row, BY_FIELD + 2 * field] = sums[at, _FIELD + field] / asked
            measures[row, BY_FIELD + 2 * field + 1] = sums[at, _FIELD + field] / max(totals[position, 1 + field], 1e-6)
    return index.order[found[kept]], measures
