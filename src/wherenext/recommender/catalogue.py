"""The places of a fitted model, with what the stages before the generator made of them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wherenext.arrays import Floats, Ints
from wherenext.config.describing import Describing
from wherenext.data.places import Places
from wherenext.data.visits import NONE, Visits
from wherenext.describe.embedded import Embedded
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

    @classmethod
    def of(cls, embedded: Embedded, tokenizer: Tokenizer, codes: Ints) -> Self:
        """Return the catalogue of places to which the tokenizer gave these codes, without suffixes."""
        vectors = embedded.vectors.astype(np.float16)
        return cls(embedded.places, embedded.profiles, vectors, add_suffix(codes), embedded.embedder, tokenizer)

    @cached_property
    def trie(self) -> Trie:
        return Trie(self.codes)

    def revised(self, places: Places, profiles: list[str], settings: Describing, own: OwnVectors | None) -> Self:
        """Return the catalogue of `places`, which hold all of these. A changed text moves a vector, but never an ID."""
        before = self.places.rows_of(places)
        is_new = before == NONE
        if own:
            rows = np.sort(own.rows)
            fresh = self.embedder.embed_own(own.path, np.searchsorted(rows, own.rows))
        else:
            rows, texts = self._changed_texts(places, profiles, before, settings)
            fresh = self.embedder.embed(texts) if texts else np.empty((0, self.vectors.shape[1]), np.float32)
        vectors, codes = self.vectors[before], self.codes[before]
        vectors[rows] = fresh
        if is_new.any():
            found = self.tokenizer.encode(fresh[is_new[rows]], places.lat[is_new], places.lon[is_new])
            codes[is_new] = add_suffix(found, self.codes)
        added = np.flatnonzero(is_new | np.isin(before, [] if self.added is None else self.added))
        changes = places, profiles, vectors, codes
        return type(self)(*changes, self.embedder, self.tokenizer, added if len(added) else None)

    def _changed_texts(
        self, places: Places, profiles: list[str], before: Ints, settings: Describing
    ) -> tuple[Ints, list[str]]:
        """Return the rows of the places that need a vector, and their texts."""
        rows = np.flatnonzero(before == NONE)
        if self.embedder.encoder:
            has_new_profile = np.array(profiles, object) != np.array(self.profiles, object)[before]
            rows = np.flatnonzero(places.changed_since(self.places) | has_new_profile)
        texts = _texts(places, profiles, rows, settings)
        old_texts = _texts(self.places, self.profiles, before[rows].clip(0), settings)
        is_stale = (before[rows] == NONE) | (texts != old_texts)
        return rows[is_stale], texts[is_stale].tolist()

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


def _texts(places: Places, profiles: list[str], rows: Ints, settings: Describing) -> NDArray[np.object_]:
    return np.array(
        compose(Places(places.table.take(rows)), [profiles[row] for row in rows.tolist()], settings), object
    )
