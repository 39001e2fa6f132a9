"""From finished IDs to places, where several places may share an ID (Pro-GEO, Table 3)."""

import numpy as np

from wherenext.arrays import Ints, positions, spread
from wherenext.data.contexts import Contexts
from wherenext.decode.beam import Ids
from wherenext.decode.eligible import Eligible
from wherenext.decode.ranking import Ranking
from wherenext.generators.seam import Corpus
from wherenext.geo import distance_km

PLACES_PER_ID = 10
"""Pro-GEO takes this many places from each ID."""
OVERFLOW_PENALTY = 30.0
"""Taken from the log score of an ID's further places, which only fill a list that would otherwise be short."""


def resolve(corpus: Corpus, ids: Ids, eligible: Eligible, k: Ints, contexts: Contexts, closest: bool) -> Ranking:
    """Return each request's `k` best places. Those of one ID go by distance if `closest`, else in a random order."""
    trie = corpus.trie
    if corpus.levels == trie.depth:
        return Ranking.best(ids.request, trie.first_place(ids.node), ids.log_prob, k, ids.node)

    owner, leaves = spread(trie.first_child[ids.node], trie.first_child[ids.node + 1])
    allowed = eligible.under(ids.request[owner], leaves) > 0
    owner, place = owner[allowed], trie.first_place(leaves[allowed])
    request, (lat, lon) = ids.request[owner], contexts.here(corpus.places)
    if closest:
        remoteness = distance_km(lat[request], lon[request], corpus.places.lat[place], corpus.places.lon[place])
    else:
        # A hash of the place and the location, so that the same request gets the same reply in any batch.
        remoteness = np.modf((place + 1) * (np.pi + 1e3 * np.nan_to_num(np.hypot(lat, lon))[request]))[0]
    order = np.lexsort((remoteness, owner))
    log_score = ids.log_prob[owner] - OVERFLOW_PENALTY * (positions(owner) >= PLACES_PER_ID)
    return Ranking.best(request, place[order], log_score, k, np.arange(len(order)))
