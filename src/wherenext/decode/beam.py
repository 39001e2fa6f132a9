"""One batched beam search over the trie, for every generator."""

from typing import NamedTuple

import numpy as np
import torch

from wherenext.arrays import Bools, Floats, Ints
from wherenext.data.contexts import Contexts
from wherenext.decode.eligible import Eligible
from wherenext.decode.ranking import strongest
from wherenext.generators.seam import Frontier, Generator

EXHAUSTIVE_UP_TO = 4
"""With no more eligible places than this many beam widths, all of them are scored."""
ROUNDING = 1e-9
TINY = np.finfo(float).tiny


class Ids(NamedTuple):
    """Finished IDs, as trie nodes, ordered by request."""

    request: Ints
    node: Ints
    log_prob: Floats


@torch.inference_mode()
def beam_search(generator: Generator, contexts: Contexts, eligible: Eligible, k: Ints, beams: int) -> Ids:
    """Return each request's `k` likeliest IDs that have an eligible place, or all of them if they are fewer.

    Every beam has an eligible place under it, so the search never runs dry. Scores are not renormalised after masking.
    """
    trie, levels = generator.corpus.trie, generator.corpus.levels
    widths = np.maximum(beams, 2 * k)
    widths = np.where(eligible.counts <= EXHAUSTIVE_UP_TO * widths, eligible.counts, widths)

    def wanted(requests: Ints, places: Ints) -> Bools:
        # Places that share an ID share its probability, so one that is eligible makes all of them wanted.
        return eligible.under(requests, trie.paths[places, levels - 1]) > 0

    is_filtered = bool((eligible.counts < len(trie.order)).any())
    state = generator.start(contexts, wanted if is_filtered else None)
    # The floor counts places, so it does not hold for IDs that stand for several.
    floor = np.log(generator.floor(state, k) * (levels == trie.depth) + TINY) - ROUNDING
    frontier = Frontier.at_root(trie, len(contexts))
    totals: Floats = np.zeros(len(contexts))
    while True:
        state, scores = generator.step(state, frontier)
        request = frontier.request[frontier.beam]
        totals = totals[frontier.beam] + scores.to("cpu", torch.float64).numpy()
        finished = frontier.level + 1 == levels
        places = eligible.under(request, frontier.child) if is_filtered else trie.size[frontier.child]
        kept = strongest(request, totals, places, floor, k, k if finished else widths)
        totals = totals[kept]
        if finished or len(kept) == 0:
            return Ids(request[kept], frontier.child[kept], totals)
        frontier = frontier.follow(trie, kept)
