"""Encoders that know what words mean: a sentence-transformers model, or a model behind an endpoint."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from wherenext.arrays import Floats, unit_rows
from wherenext.config.encoding import NGRAM, Encoding
from wherenext.describe.cache import ANYONE, key_of, open_cache
from wherenext.describe.hub import fingerprint, loading
from wherenext.errors import ServiceError, needs_extra
from wherenext.progress import log, track

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

    from wherenext.describe.endpoint import Endpoint

KEY_VARIABLE = "WHERENEXT_ENCODER_KEY"
QWEN = "qwen3-embedding"
QWEN_INSTRUCTION = "Instruct: Given a search for a local place, retrieve the places that answer it\nQuery:"
TRAINED_TO_BE_CUT = (QWEN, "text-embedding-3")
BATCHES_PER_SAVE = 16


class NeuralEncoder(ABC):
    """Gives vectors of unit length. Those of places are cached; queries are users' own words, and never are."""

    def __init__(self, settings: Encoding) -> None:
        self.settings = settings
        name = settings.name.lower()
        self.cut = any(family in name for family in TRAINED_TO_BE_CUT) if settings.cut is None else settings.cut
        self.query_prefix = (
            QWEN_INSTRUCTION if settings.query_prefix is None and QWEN in name else settings.query_prefix
        )

    def prepare(self, texts: Sequence[str]) -> None:
        """Work out and cache the vector of each text that has none yet."""
        keys = self._keys(texts)
        with open_cache(self.settings.cache) as cache:
            if not (missing := cache.missing(keys)):
                return
            starts = range(0, len(missing), self._texts_per_step)
            steps = [missing[at : at + self._texts_per_step] for at in starts]
            for rows, vectors in track(self._encode_steps(texts, steps), "Encoding texts", len(steps)):
                finished = zip(rows, self._finish(vectors), strict=True)
                # A text holds a profile, and nothing here says whose visits made it.
                cache.put(((keys[row], vector.tobytes()) for row, vector in finished), [ANYONE])

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return the vectors of place texts [N, F]."""
        while True:
            self.prepare(texts)
            with open_cache(self.settings.cache) as cache:
                found = [vector for key in self._keys(texts) if (vector := cache.get(key))]
            # Another process may have emptied the cache in between, to forget a user.
            if len(found) == len(texts):
                break
        if len({len(vector) for vector in found}) > 1:
            raise ServiceError(f'"{self.settings.name}" changed the width of its vectors. Use a fresh "cache" folder.')
        return np.frombuffer(b"".join(found), "<f4").reshape(len(texts), -1)

    def encode_queries(self, queries: Sequence[str]) -> Floats:
        return self._finish(self._encode_queries(queries))

    def _keys(self, texts: Sequence[str]) -> list[bytes]:
        recipe = self._identity, self.settings.text_prefix, self.cut and self.settings.dimensions
        return [key_of("vector", recipe, text) for text in texts]

    def _finish(self, vectors: Floats) -> Floats:
        if not np.isfinite(vectors).all():
            raise ServiceError(f'"{self.settings.name}" gave a vector that holds NaN or infinity. Try another encoder.')
        # Cut first and scale after, or the vectors would differ in length.
        vectors = vectors[:, : self.settings.dimensions] if self.cut else vectors
        return np.asarray(unit_rows(vectors), "<f4")

    @property
    @abstractmethod
    def _identity(self) -> object:
        """What tells this model's answers from any other's."""

    @property
    @abstractmethod
    def _texts_per_step(self) -> int: ...

    @abstractmethod
    def _encode_steps(self, texts: Sequence[str], steps: list[list[int]]) -> Iterator[tuple[list[int], Floats]]:
        """Yield each step's rows of `texts` with their raw vectors, in any order."""

    @abstractmethod
    def _encode_queries(self, queries: Sequence[str]) -> Floats: ...


class LocalEncoder(NeuralEncoder):
    """A sentence-transformers model, on the GPU if there is one. It is loaded when first used."""

    def __init__(self, settings: Encoding) -> None:
        super().__init__(settings)
        # A tokenizer changes its own state as it pads, so a server's threads take turns.
        self._turn = threading.Lock()

    @cached_property
    def _model(self) -> "SentenceTransformer":
        with needs_extra("embed", f'The encoder "{self.settings.name}"'):
            from sentence_transformers import SentenceTransformer
        with loading(self.settings.name, NGRAM):
            model: SentenceTransformer = SentenceTransformer(self.settings.name, model_kwargs={"use_safetensors": True})
        # In half precision a vector would depend on its batch, and most CPUs would be slower too.
        return model.float() if model.device.type == "cpu" else model

    @cached_property
    def _identity(self) -> object:
        return self.settings.name, fingerprint(self._model)

    @property
    def _texts_per_step(self) -> int:
        # The model sorts a step's texts by length, which saves padding.
        return BATCHES_PER_SAVE * self.settings.batch_size

    def _encode_steps(self, texts: Sequence[str], steps: list[list[int]]) -> Iterator[tuple[list[int], Floats]]:
        for rows in steps:
            yield rows, self._run([texts[row] for row in rows], are_queries=False)

    def _encode_queries(self, queries: Sequence[str]) -> Floats:
        return self._run(list(queries), are_queries=True)

    def _run(self, texts: list[str], are_queries: bool) -> Floats:
        with self._turn:
            encode = self._model.encode_query if are_queries else self._model.encode_document
            prompt = self.query_prefix if are_queries else self.settings.text_prefix
            vectors = encode(texts, prompt=prompt, batch_size=self.settings.batch_size, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


class RemoteEncoder(NeuralEncoder):
    """A model behind an OpenAI-compatible endpoint, which is sent the places' texts and every query."""

    @cached_property
    def _endpoint(self) -> "Endpoint":
        from wherenext.describe.endpoint import Endpoint

        return Endpoint(str(self.settings.endpoint), self.settings.name, KEY_VARIABLE)

    @property
    def _identity(self) -> object:
        return self.settings.endpoint, self.settings.name

    @property
    def _texts_per_step(self) -> int:
        return self.settings.batch_size

    def _encode_steps(self, texts: Sequence[str], steps: list[list[int]]) -> Iterator[tuple[list[int], Floats]]:
        from wherenext.describe.endpoint import in_parallel

        endpoint, prefix = self._endpoint, self.settings.text_prefix or ""
        log.warning(f"Encoding {sum(map(len, steps)):,} texts takes {len(steps):,} calls to {endpoint.url}.")
        return in_parallel(
            lambda rows: endpoint.embed([prefix + texts[row] for row in rows]), steps, self.settings.parallel
        )

    def _encode_queries(self, queries: Sequence[str]) -> Floats:
        asked, step = [(self.query_prefix or "") + query for query in queries], self.settings.batch_size
        return np.concatenate([self._endpoint.embed(asked[at : at + step]) for at in range(0, len(asked), step)])


def neural_encoder(settings: Encoding) -> NeuralEncoder:
    return RemoteEncoder(settings) if settings.endpoint else LocalEncoder(settings)
