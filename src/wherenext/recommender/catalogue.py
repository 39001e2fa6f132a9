"""The places of a fitted model, with what the stages before the generator made of them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.config.describing import Describing
from wherenext.data.places import Places
from wherenext.data.visits import NONE, Visits
from wherenext.describe.embedder import Embedder
from wherenext.describe.stages import compose
from wherenext.generators.meaning import Meaning
from wherenext.generators.seam import Added, Corpus
from wherenext.sid.collisions import add_suffix
from wherenext.sid.tokenizer import Tokenizer
from wherenext.sid.trie import Trie


class OwnVectors(NamedTuple):
    """A .npy file, and the place that each of its rows belongs to."""

    path: Path
    rows: Ints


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
    added: Ints | None = None
    """The rows of the places that joined after training."""

    @cached_property
    def trie(self) -> Trie:
        return Trie(self.codes)

    def revised(self, places: Places, profiles: list[str], settings: Describing, own: OwnVectors | None) -> Self:
        """Return the catalogue of `places`, which hold all of these. A changed text moves a vector, but never an ID."""
        before = self.places.rows(places.ids)
        is_new = before == NONE
        vectors, codes = self.vectors[before].astype(np.float32), self.codes[before]
        is_stale = is_new.copy()
        if own:
            vectors[own.rows] = self.embedder.embed_own(own.path, np.arange(len(own.rows)))
        elif is_new.any() or profiles != self.profiles or not places.table.equals(self.places.table):
            texts, old_texts = compose(places, profiles, settings), compose(self.places, self.profiles, settings)
            if self.embedder.encoder:
                is_stale |= [text != old_texts[row] for text, row in zip(texts, before.tolist(), strict=True)]
            if is_stale.any():
                vectors[is_stale] = self.embedder.embed([texts[row] for row in np.flatnonzero(is_stale)])
        if is_new.any():
            found = self.tokenizer.encode(vectors[is_new], places.lat[is_new], places.lon[is_new])
            codes[is_new] = add_suffix(found, self.codes)
        added = np.flatnonzero(is_new | np.isin(before, [] if self.added is None else self.added))
        changes = places, profiles, vectors.astype(np.float16), codes
        return type(self)(*changes, self.embedder, self.tokenizer, added if len(added) else None)

    def corpus(self, visits: Visits) -> Corpus:
        """Return what a generator needs of these places and their log."""
        sizes = self.tokenizer.sizes
        if self.tokenizer.settings.collisions in ("suffix", "opq"):
            sizes = (*sizes, int(self.codes[:, -1].max()) + 1)
        meaning = None
        if self.embedder.semantic:
            meaning = Meaning(self.embedder.embed_queries, self.vectors.astype(np.float32))
        added = None if self.added is None else Added(self.added, self.vectors)
        return Corpus(self.places, visits, self.trie, sizes, self.profiles, meaning, added)
