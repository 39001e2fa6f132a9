"""Texts to vectors: an encoder, then a stored projection."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from wherenext.arrays import Floats, Ints
from wherenext.config.encoding import NGRAM, Encoding
from wherenext.describe.ngram import NgramEncoder
from wherenext.describe.projection import Projection
from wherenext.errors import InputError
from wherenext.progress import track

SETTINGS_FILE = "encoder.json"
ARRAYS_FILE = "encoder.safetensors"
SAMPLE = 20_000
"""The projection is fitted on at most this many places."""
BLOCK = 8192


@dataclass(frozen=True, eq=False)
class Embedder:
    """Gives new texts vectors in the space of the places that it was fitted on."""

    settings: Encoding
    projection: Projection
    encoder: NgramEncoder | None
    """None when the vectors were the user's own."""

    @classmethod
    def fit(
        cls, texts: Sequence[str], settings: Encoding, input_order: Ints | None = None, seed: int = 0
    ) -> tuple[Self, Floats]:
        """Return the embedder and each text's float32 vector [N, D].

        Row `i` of the user's own vectors belongs to text `input_order[i]`.
        """
        rng = np.random.default_rng(seed)
        sample = np.sort(rng.permutation(len(texts))[:SAMPLE])
        if settings.vectors is not None:
            order = np.arange(len(texts)) if input_order is None else input_order
            own = read_vectors(settings.vectors, len(order))
            _, row_of_text = np.unique(order, return_index=True)
            projection = Projection.fit(np.asarray(own[row_of_text[sample]], np.float32), settings.dimensions, rng)
            vectors = np.empty((len(texts), len(projection.centre)), np.float32)
            for at in range(0, len(texts), BLOCK):
                vectors[at : at + BLOCK] = projection.apply(own[row_of_text[at : at + BLOCK]])
            return cls(settings, projection, None), vectors
        if settings.name != NGRAM:
            raise InputError(f'There is no encoder "{settings.name}".')
        sampled = [texts[row] for row in sample.tolist()]
        encoder = NgramEncoder.fit(sampled)
        embedder = cls(settings, Projection.fit(encoder.encode(sampled), settings.dimensions, rng), encoder)
        return embedder, embedder.embed(texts)

    @property
    def semantic(self) -> bool:
        """Whether the encoder knows what words mean, beyond how they are spelled."""
        return False

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return each place text's vector [N, D]."""
        vectors = np.empty((len(texts), len(self.projection.centre)), np.float32)
        starts = range(0, len(texts), BLOCK)
        for at in track(starts, "Embedding places", len(starts)):
            vectors[at : at + BLOCK] = self.projection.apply(self._text_encoder.encode(texts[at : at + BLOCK]))
        return vectors

    def embed_queries(self, queries: Sequence[str]) -> Floats:
        """Return vectors [Q, D] whose dot products with the place vectors rank the places for each query."""
        return self.embed(queries) + self.projection.centre

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SETTINGS_FILE).write_text(self.settings.model_dump_json(indent=2), "utf-8")
        arrays = {"directions": self.projection.directions, "centre": self.projection.centre}
        if isinstance(self.encoder, NgramEncoder):
            arrays |= {"buckets": self.encoder.buckets, "rarity": self.encoder.rarity}
        save_file(arrays, folder / ARRAYS_FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        settings = Encoding.model_validate_json((folder / SETTINGS_FILE).read_bytes())
        arrays = load_file(folder / ARRAYS_FILE)
        encoder = None if settings.vectors else NgramEncoder(arrays["buckets"], arrays["rarity"])
        return cls(settings, Projection(arrays["directions"], arrays["centre"]), encoder)

    @property
    def _text_encoder(self) -> NgramEncoder:
        if self.encoder is None:
            raise InputError(
                f"This model was fitted on your own vectors ({self.settings.vectors}), so it cannot embed a new text.\n"
                "Fit it again with a vector for every place, or with an encoder."
            )
        return self.encoder


def read_vectors(path: Path, rows: int) -> Floats:
    """Return the user's own vectors, checked, and mapped from the file rather than copied into memory."""
    try:
        vectors = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: cannot read vectors ({error}).\nWrite an array of numbers with numpy.save."
        ) from error
    if vectors.dtype.kind not in "fiu" or vectors.ndim != 2 or len(vectors) != rows or not vectors.size:
        raise InputError(
            f"{path}: holds {vectors.dtype} values of shape {vectors.shape}, but the places table has {rows:,} rows.\n"
            "Give one row of numbers for each place, in the order of the table."
        )
    finite = np.concatenate([np.isfinite(vectors[at : at + BLOCK]).all(axis=1) for at in range(0, rows, BLOCK)])
    if not finite.all():
        raise InputError(
            f"{path}: vectors must be finite, but {np.sum(~finite):,} hold NaN or infinity "
            f"(the first at index {np.argmin(finite)}).\nGive those places a vector, or leave them out of both files."
        )
    return vectors
