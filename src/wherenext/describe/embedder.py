"""Texts to vectors: an encoder, then a stored projection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save
from scipy.sparse import csr_array

from wherenext.arrays import Floats, Ints
from wherenext.config.encoding import NGRAM, Encoding
from wherenext.describe.neural import NeuralEncoder, neural_encoder
from wherenext.describe.ngram import NgramEncoder
from wherenext.describe.projection import Projection
from wherenext.errors import InputError, ModelError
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
    encoder: NgramEncoder | NeuralEncoder | None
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
            own = read_vectors(settings.vectors, len(order))[np.argsort(order)[sample]]
            embedder = cls(settings, Projection.fit(np.asarray(own, np.float32), settings.dimensions, rng), None)
            return embedder, embedder.embed_own(settings.vectors, order)

        sampled = [texts[row] for row in sample.tolist()]
        if settings.name == NGRAM:
            ngrams = NgramEncoder.fit(sampled)
            embedder = cls(settings, Projection.fit(ngrams.encode(sampled), settings.dimensions, rng), ngrams)
            return embedder, embedder.embed(texts)

        if not settings.endpoint and Path(settings.name).is_dir():
            settings = settings.model_copy(update={"name": str(Path(settings.name).absolute())})
        model = neural_encoder(settings)
        model.prepare(texts)
        rows = model.encode(sampled)
        projection = Projection.keep(rows.shape[1]) if model.cut else Projection.fit(rows, settings.dimensions, rng)
        embedder = cls(settings, projection, model)
        return embedder, embedder.embed(texts)

    @property
    def semantic(self) -> bool:
        """Whether the encoder knows what words mean, beyond how they are spelled."""
        return isinstance(self.encoder, NeuralEncoder)

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return each place text's vector [N, D]."""
        encoder = self._text_encoder
        if isinstance(encoder, NeuralEncoder):
            encoder.prepare(texts)
        vectors = self._turn(len(texts), lambda rows: encoder.encode(texts[rows]))
        vectors -= self.projection.centre
        return vectors

    def embed_own(self, path: Path, input_order: Ints) -> Floats:
        """Return more of the user's own vectors in the fitted space. The file's row `i` becomes `input_order[i]`."""
        own, row_of = read_vectors(path, len(input_order)), np.argsort(input_order)
        if self.encoder is not None:
            raise InputError(f'{path}: the other places have vectors from "{self.settings.name}". Leave this file out.')
        if own.shape[1] != (width := len(self.projection.directions)):
            raise InputError(f"{path}: holds {own.shape[1]} numbers a row. Give {width}, as for the other places.")
        vectors = self._turn(len(row_of), lambda rows: own[row_of[rows]])
        vectors -= self.projection.centre
        return vectors

    def embed_queries(self, queries: Sequence[str]) -> Floats:
        """Return vectors [Q, D] whose dot products with the place vectors rank the places for each query."""
        encoder = self._text_encoder
        encode = encoder.encode_queries if isinstance(encoder, NeuralEncoder) else encoder.encode
        # Centring the places shifts all of a query's cosines alike. Centring the query too would reorder them.
        return self._turn(len(queries), lambda rows: encode(queries[rows]))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SETTINGS_FILE).write_text(self.settings.model_dump_json(indent=2), "utf-8")
        arrays: dict[str, Floats | Ints] = {"directions": self.projection.directions, "centre": self.projection.centre}
        if isinstance(self.encoder, NgramEncoder):
            arrays |= {"buckets": self.encoder.buckets, "rarity": self.encoder.rarity}
        (folder / ARRAYS_FILE).write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        settings = Encoding.model_validate_json((folder / SETTINGS_FILE).read_bytes())
        arrays = load_file(folder / ARRAYS_FILE)
        projection = Projection(arrays["directions"], arrays["centre"])
        if settings.vectors is not None:
            return cls(settings, projection, None)
        if settings.name == NGRAM:
            return cls(settings, projection, NgramEncoder(arrays["buckets"], arrays["rarity"]))
        return cls(settings, projection, neural_encoder(settings))

    @property
    def _text_encoder(self) -> NgramEncoder | NeuralEncoder:
        if self.encoder is None:
            raise InputError(
                f"This model was fitted on your own vectors ({self.settings.vectors}), so it cannot embed a new text.\n"
                "Give vectors for the new places too, or fit again with an encoder."
            )
        return self.encoder

    def _turn(self, count: int, features: Callable[[slice], Floats | csr_array]) -> Floats:
        """Return `count` rows along the projection's directions. Only one block of wide features exists at a time."""
        width, dimensions = self.projection.directions.shape
        vectors = np.empty((count, dimensions), np.float32)
        blocks = [slice(at, at + BLOCK) for at in range(0, count, BLOCK)]
        for rows in track(blocks, "Embedding places", len(blocks)) if len(blocks) > 1 else blocks:
            block = features(rows)
            if block.shape[1] != width:
                raise ModelError(
                    f'"{self.settings.name}" now gives {block.shape[1]} dimensions, but gave {width} when the model '
                    "was fitted.\nRestore that encoder, or fit again."
                )
            vectors[rows] = block @ self.projection.directions
        return vectors


def read_vectors(path: Path, rows: int) -> Floats:
    """Return the user's own vectors, checked, and mapped from the file rather than copied into memory."""
    try:
        vectors: Floats = np.lib.format.open_memmap(path, "r")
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
