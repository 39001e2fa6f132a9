"""How well a query's characters match each place's text. Case, accents, small typos and spacing hardly matter."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wherenext.arrays import Floats, Ints, compiled
from wherenext.data.places import Places
from wherenext.describe.grams import count_grams, fold

FIELDS = (("name", "brand"), ("category",), ("address", "city"), ("description",))
NAMED_FIELDS = 3
"""The first fields also get measures of their own."""

# The columns of `Matches.measures`. For each named field there follow the share of the query that it holds, and the
# share of the field that the query holds.
COVERAGE, COSINE, BY_FIELD = range(3)
MEASURES = BY_FIELD + 2 * NAMED_FIELDS

MOST_MATCHES = 50_000
WEAKEST_MATCH = 0.35
"""As a share of the query's best match."""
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
        held = [
            count_grams([" ".join(parts) for parts in zip(*map(places.text, columns), strict=True)]).sign()
            for columns in FIELDS
        ]
        # Bit f of a posting says that field f holds the gram.
        postings = sum((grams * (1 << field) for field, grams in enumerate(held[1:], 1)), held[0]).tocsc()
        weights = np.log((len(places) + 2) / (np.diff(postings.indptr) + 1)).astype(np.float32) ** 2
        totals = np.column_stack([grams @ weights for grams in (postings.sign(), *held[:NAMED_FIELDS])])
        self._arrays = postings.indptr, postings.indices, postings.data.astype(np.uint8), weights, totals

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
def _match(
    query_starts: Ints, grams: Ints, starts: Ints, holders: Ints, fields: Ints, weights: Floats, totals: Floats
) -> tuple[Ints, Ints, Floats]:
    shared = np.zeros((len(totals), 1 + NAMED_FIELDS), np.float32)
    touched = np.empty(len(totals) + 1, np.int32)
    bounds = np.zeros(len(query_starts), np.int64)
    places, measures = np.empty(1024, np.int32), np.empty((1024, MEASURES), np.float32)

    for query in range(len(query_starts) - 1):
        own = grams[query_starts[query] : query_starts[query + 1]]
        rarest = asked = best = 0.0
        for gram in own:
            rarest = max(rarest, weights[gram] * (starts[gram + 1] > starts[gram]))
        count = 0
        for gram in own:
            weight = weights[gram]
            if weight < LIGHTEST_GRAM * rarest:
                continue
            # A gram that no place holds is often a typo, and counts against a match no more than a rare one does.
            asked += min(weight, rarest)
            for posting in range(starts[gram], starts[gram + 1]):
                place = holders[posting]
                touched[count] = place
                count += shared[place, 0] == 0
                shared[place, 0] += weight
                for field in range(NAMED_FIELDS):
                    shared[place, 1 + field] += weight * ((fields[posting] >> field) & 1)
                best = max(best, shared[place, 0])

        kept = touched[:count][shared[touched[:count], 0] >= WEAKEST_MATCH * best]
        if len(kept) > MOST_MATCHES:
            kept = kept[np.argsort(-shared[kept, 0])[:MOST_MATCHES]]
        row = bounds[query]
        bounds[query + 1] = row + len(kept)
        while bounds[query + 1] > len(places):
            places, measures = np.concatenate((places, places)), np.concatenate((measures, measures))
        for place in np.sort(kept):
            places[row] = place
            measures[row, COVERAGE] = shared[place, 0] / asked
            measures[row, COSINE] = shared[place, 0] / np.sqrt(asked * totals[place, 0])
            for field in range(NAMED_FIELDS):
                measures[row, BY_FIELD + 2 * field] = shared[place, 1 + field] / asked
                measures[row, BY_FIELD + 2 * field + 1] = shared[place, 1 + field] / max(totals[place, 1 + field], 1e-6)
            row += 1
        for place in touched[:count]:
            shared[place] = 0
    return bounds, places[: bounds[-1]], measures[: bounds[-1]]
