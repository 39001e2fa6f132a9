"""The places of a fitted model, with what the stages before the generator made of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.data.places import Places
from wherenext.data.visits import Visits
from wherenext.describe.embedder import Embedder
from wherenext.generators.seam import Corpus, Meaning
from wherenext.sid.tokenizer import Tokenizer
from wherenext.sid.trie import Trie


@dataclass(frozen=True, eq=False)
class Catalogue:
    places: Places
    profiles: list[str]
    vectors: Floats
    """float16 [N, M]"""
    codes: Ints
    """Each place's whole ID [N, levels], with the suffix last."""
    embedder: Embedder
    tokenizer: Tokenizer

    @cached_property
    def trie(self) -> Trie:
        return Trie(self.codes)

    def corpus(self, visits: Visits) -> Corpus:
        """Return what a generator needs of these places and their log."""
        sizes = self.tokenizer.sizes
        if self.tokenizer.settings.collisions in ("suffix", "opq"):
            sizes = (*sizes, int(self.codes[:, -1].max()) + 1)
        meaning = None
        if self.embedder.semantic:
            meaning = Meaning(self.embedder.embed_queries, self.vectors.astype(np.float32))
        return Corpus(self.places, visits, self.trie, sizes, self.profiles, meaning)
