"""How well a query's characters match each place's text. Case, accents, small typos and spacing hardly matter."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wherenext.arrays import Floats, Ints, compiled, offsets
from wherenext.data.places import Places
from wherenext.describe.grams import BUCKETS, count_grams, fold
from wherenext.topk import top_k

FIELDS = (("name", "brand"), ("category",), ("address", "city"), ("description",))
NAMED_FIELDS = 3
"""The first fields also get measures of their own."""

# The columns of `Matches.measures`. For each named field there follow the share of the query that it holds, and the
# share of the field that the query holds.
COVERAGE, COSINE, NAME_IN_ENDING, NAME_GRAMS, BY_FIELD = range(5)
MEASURES = BY_FIELD + 2 * NAMED_FIELDS

MOST_MATCHES = 50_000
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
    """An inverted index from character n-grams to places, weighted by the square of each gram's rarity."""

    def __init__(self, places: Places) -> None:
        # Most texts repeat, so each distinct one is counted once.
        number_of: dict[str, int] = {}
        texts = np.empty((len(places), len(FIELDS)), np.int32)
        for field, columns in enumerate(FIELDS):
            rows = zip(*map(places.text, columns), strict=True)
            texts[:, field] = [number_of.setdefault(" ".join(parts), len(number_of)) for parts in rows]
        grams = count_grams(list(number_of))
        holders = _count_holders(texts, grams.indptr, grams.indices)
        starts, weights = offsets(holders), np.log((len(places) + 2) / (holders + 1)).astype(np.float32) ** 2
        places_by_gram, fields, totals = _post(texts, grams.indptr, grams.indices, starts, weights)
        self._arrays = starts, places_by_gram, fields, weights, totals

    def match(self, queries: Sequence[str]) -> Matches:
        grams = count_grams(queries)
        return Matches(*_match(grams.indptr, grams.indices, *self._arrays))


_indexes: WeakKeyDictionary[Places, TextIndex] = WeakKeyDictionary()


def text_index(places: Places) -> TextIndex:
    """Return the catalogue's index, built on first use."""
    if places not in _indexes:
        _indexes[places] = TextIndex(places)
    return _indexes[places]


@compiled
def _count_holders(texts: Ints, text_starts: Ints, grams: Ints) -> Ints:
    """Return how many places hold each gram, given each place's texts [places, fields]."""
    counts, last_holder = np.zeros(BUCKETS, np.int32), np.full(BUCKETS, -1, np.int32)
    for place in range(len(texts)):
        for text in texts[place]:
            for gram in grams[text_starts[text] : text_starts[text + 1]]:
                counts[gram] += last_holder[gram] != place
                last_holder[gram] = place
    return counts


@compiled
def _post(texts: Ints, text_starts: Ints, grams: Ints, starts: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Return each posting's place and a bit for each field that holds its gram, and each place's totals.

    Those are the weight of all its grams, that of each named field, and how many grams its name has.
    """
    holders, fields = np.empty(starts[-1], np.int32), np.zeros(starts[-1], np.uint8)
    totals, ends = np.zeros((len(texts), NAMED_FIELDS + 2), np.float32), starts[:-1].copy()
    for place in range(len(texts)):
        for field, text in enumerate(texts[place]):
            for gram in grams[text_starts[text] : text_starts[text + 1]]:
                if ends[gram] == starts[gram] or holders[ends[gram] - 1] != place:
                    holders[ends[gram]] = place
                    ends[gram] += 1
                    totals[place, 0] += weights[gram]
                fields[ends[gram] - 1] |= 1 << field
                if field < NAMED_FIELDS:
                    totals[place, 1 + field] += weights[gram]
                totals[place, -1] += field == 0
    return holders, fields, totals


@compiled
def _match(
    query_starts: Ints, grams: Ints, starts: Ints, holders: Ints, fields: Ints, weights: Floats, totals: Floats
) -> tuple[Ints, Ints, Floats]:
    shared = np.zeros((len(totals), NAMED_FIELDS + 3), np.float32)
    touched = np.empty(len(totals) + 1, np.int32)
    bounds = np.zeros(len(query_starts), np.int64)
    places, measures = np.empty(1024, np.int32), np.empty((1024, MEASURES), np.float32)

    for query in range(len(query_starts) - 1):
        own = grams[query_starts[query] : query_starts[query + 1]]
        rarest = asked = asked_late = best = 0.0
        for gram in own:
            rarest = max(rarest, weights[gram] * (starts[gram + 1] > starts[gram]))
        count = 0
        for position, gram in enumerate(own):
            # Which end of a long query names the place, and which a landmark, is for the network to learn.
            weight, lateness = weights[gram], ((position + 1) / len(own)) ** 3
            if weight < LIGHTEST_GRAM * rarest:
                continue
            # A gram that no place holds is often a typo, and counts against a match no more than a rare one does.
            asked += min(weight, rarest)
            asked_late += min(weight, rarest) * lateness
            for posting in range(starts[gram], starts[gram + 1]):
                place = holders[posting]
                touched[count] = place
                count += shared[place, 0] == 0
                shared[place, 0] += weight
                for field in range(NAMED_FIELDS):
                    shared[place, 1 + field] += weight * ((fields[posting] >> field) & 1)
                shared[place, -2] += weight * lateness * (fields[posting] & 1)
                shared[place, -1] += fields[posting] & 1
                best = max(best, shared[place, 0])

        kept = touched[:count][shared[touched[:count], 0] >= WEAKEST_MATCH * best * best / asked]
        kept = kept[top_k(shared[kept, 0], MOST_MATCHES)]
        row = bounds[query]
        bounds[query + 1] = row + len(kept)
        while bounds[query + 1] > len(places):
            places, measures = np.concatenate((places, places)), np.concatenate((measures, measures))
        for place in np.sort(kept):
            places[row] = place
            measures[row, COVERAGE] = shared[place, 0] / asked
            measures[row, COSINE] = shared[place, 0] / np.sqrt(asked * totals[place, 0])
            measures[row, NAME_IN_ENDING] = shared[place, -2] / asked_late
            measures[row, NAME_GRAMS] = shared[place, -1] / max(totals[place, -1], 1)
            for field in range(NAMED_FIELDS):
                measures[row, BY_FIELD + 2 * field] = shared[place, 1 + field] / asked
                measures[row, BY_FIELD + 2 * field + 1] = shared[place, 1 + field] / max(totals[place, 1 + field], 1e-6)
            row += 1
        for place in touched[:count]:
            shared[place] = 0
    return bounds, places[: bounds[-1]], measures[: bounds[-1]]
