"""An inverted index from character n-grams to places, in which neighbouring places lie together."""

from typing import NamedTuple, Self

import numpy as np

from wherenext.arrays import Floats, Ints, compiled, offsets
from wherenext.data.places import Places
from wherenext.describe.grams import BUCKETS, count_grams

FIELDS = (("name", "brand"), ("category",), ("address", "city"), ("description",))
NAMED_FIELDS = 3
"""The first fields also get measures of their own."""
LARGEST_TILE = 4096


class Postings(NamedTuple):
    """Places are known here by their position in `order`, which cuts the map into tiles."""

    order: Ints
    tile_starts: Ints
    tile_boxes: Floats
    """[tiles, 2, 3] The lowest and the highest corner."""
    starts: Ints
    """The postings of gram `g` are `starts[g]:starts[g + 1]`."""
    holders: Ints
    """Ascending for each gram."""
    fields: Ints
    """A bit for each field that holds the gram."""
    weights: Floats
    """The square of each gram's rarity."""
    totals: Floats
    """For each place, the weight of all its grams, that of each named field, and how many grams its name has."""

    @classmethod
    def of(cls, places: Places) -> Self:
        tiles = _tiles(places.points, np.arange(len(places)))
        order, tile_starts = np.concatenate(tiles), offsets(np.array([len(tile) for tile in tiles]))
        boxes = np.array([(points.min(axis=0), points.max(axis=0)) for points in map(places.points.__getitem__, tiles)])
        # Most texts repeat, so each distinct one is counted once.
        number_of: dict[str, int] = {}
        texts = np.empty((len(places), len(FIELDS)), np.int32)
        for field, columns in enumerate(FIELDS):
            rows = zip(*map(places.text, columns), strict=True)
            texts[:, field] = [number_of.setdefault(" ".join(parts), len(number_of)) for parts in rows]
        grams = count_grams(list(number_of))
        counts = _count_holders(texts, grams.indptr, grams.indices)
        starts, weights = offsets(counts), np.log((len(places) + 2) / (counts + 1)).astype(np.float32) ** 2
        holders, fields, totals = _post(texts[order], grams.indptr, grams.indices, starts, weights)
        return cls(order, tile_starts, boxes, starts, holders, fields, weights, totals)


def _tiles(points: Floats, rows: Ints) -> list[Ints]:
    """Halve the rows across their longest side until they are few enough."""
    if len(rows) <= LARGEST_TILE:
        return [rows]
    own = points[rows]
    ranked = rows[np.argpartition(own[:, np.ptp(own, axis=0).argmax()], len(rows) // 2)]
    return _tiles(points, ranked[: len(rows) // 2]) + _tiles(points, ranked[len(rows) // 2 :])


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
    """Return the `holders`, `fields` and `totals` of `Postings`."""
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
